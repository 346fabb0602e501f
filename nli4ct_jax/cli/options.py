"""The flags of the commands, in groups. Those of a training run itself are in `config.TrainConfig`."""

import dataclasses
from typing import Literal

from nli4ct_jax.cli.flags import flag
from nli4ct_jax.core.trial import SECTIONS
from nli4ct_jax.engine.config import Precision

_DATA_HELP = "An NLI4CT zip or folder, nli4ct to download the 2023 release, or sample for the bundled fictional one."
_REFRESH_HELP = "Fetch a record again, although the cache has a copy that is under a week old."
_JSON_HELP = "Print the scores as JSON, in fractions."


@dataclasses.dataclass(frozen=True)
class Train:
    data: str | None = flag(f"{_DATA_HELP} By default, sample.", None)
    pairs: tuple[str, ...] | None = flag(
        "In place of --data, tables of premise, hypothesis and label: files, folders, or NAME:SPLIT on the hub.", None
    )
    pair_labels: tuple[str, ...] | None = flag("The names of the labels 0, 1, ... where a table has none.", None)
    out: str | None = flag("The run folder. By default, runs/<mode>.", None)


@dataclasses.dataclass(frozen=True)
class Runs:
    run: tuple[str, ...] | None = flag(
        "A run folder, or several with commas, which are ensembled. By default, the shipped checker.", None
    )
    weights: tuple[str, ...] | None = flag("The weight of each run. By default they count equally.", None)
    precision: Precision = flag("The type of matrix products: auto is bfloat16 where the hardware has it.", "auto")


@dataclasses.dataclass(frozen=True)
class Reading:
    max_evidence: int | None = flag("Keep at most this many evidence lines for a claim.", None)
    read_all: bool = flag("Judge each claim on every line of one section, and not on the rows that bear on it.", False)


@dataclasses.dataclass(frozen=True)
class Report:
    html: str | None = flag("Also write a page that shows each claim with its evidence, to this file.", None)


@dataclasses.dataclass(frozen=True)
class OneTrial:
    trial: str = flag("A registry record, an NLI4CT trial, a text file with one statement a line, or an NCT id.")
    trials: str | None = flag("A folder, a zip or a file of several studies, in which --trial is an id.", None)
    refresh: bool = flag(_REFRESH_HELP, False)
    json: bool = flag("Print JSON.", False)


@dataclasses.dataclass(frozen=True)
class Check:
    claim: str = flag("The sentence to check.")
    secondary_trial: str | None = flag("For a claim that compares two trials, the second, given as --trial is.", None)
    section: str | None = flag(f"Search only this section: one of {', '.join(SECTIONS)}.", None)


@dataclasses.dataclass(frozen=True)
class Audit:
    text: str = flag("An abstract or a paper: .txt, .md, .docx or .pdf. With --trial=auto, its NCT number is used.")
    whole: bool = flag("Of a full paper, audit every sentence and not only the abstract.", False)
    html: str | None = flag("Also write a report that can be handed on, to this .html file.", None)
    out: str | None = flag("Also write the findings to this .csv or .xlsx file.", None)


@dataclasses.dataclass(frozen=True)
class Serve:
    port: int = flag("The port on 127.0.0.1. 0 takes any that is free.", 8477)
    trials: str | None = flag("A folder, a zip or a file of records. With it, nothing is fetched.", None)


@dataclasses.dataclass(frozen=True)
class Hosts:
    distributed: bool = flag("Join the other hosts of a TPU slice or a Slurm job, which run the same command.", False)
    coordinator: str | None = flag("HOST:PORT of process 0, to join hosts without a cluster manager.", None)
    processes: int | None = flag("With --coordinator, the number of processes.", None)
    process_id: int | None = flag("With --coordinator, the number of this process, from 0.", None)


@dataclasses.dataclass(frozen=True)
class Predict:
    claims: str = flag("NLI4CT's JSON, or a table (CSV, Excel, JSON Lines, Parquet) of claims and trial ids.")
    trials: str | None = flag("A folder or zip of trials, a file of several studies, or nli4ct or sample.", None)
    fetch: bool = flag("Fetch the NCT ids that are not in --trials from ClinicalTrials.gov.", False)
    refresh: bool = flag(_REFRESH_HELP, False)
    out: str | None = flag(
        "A .json file of predictions, or a .csv or .xlsx for reviewers. By default, standard output.", None
    )


@dataclasses.dataclass(frozen=True)
class Evaluate:
    data: str = flag(_DATA_HELP, "sample")
    split: Literal["train", "dev", "test"] = flag("The claims to score.", "dev")
    gold_evidence: bool = flag("Give a pipeline's verdict stage the gold evidence, not the lines it selected.", False)
    json: bool = flag(_JSON_HELP, False)


@dataclasses.dataclass(frozen=True)
class Score:
    predictions: str = flag("A predictions file, from this or any other system.")
    gold: str = flag("The labelled claims, in any format that predict reads.")
    trials: str | None = flag("The trials, to check evidence indices against and for the every-line baseline.", None)
    json: bool = flag(_JSON_HELP, False)


@dataclasses.dataclass(frozen=True)
class Export:
    run: str = flag("A finished run folder.")
    out: str = flag("The new folder.")
    stage: Literal["evidence", "verdict"] | None = flag("Which of a pipeline's two models. By default, verdict.", None)
    packed: bool = flag("Write an adapter run in 16 bits, as a small run folder that only predicts.", False)
