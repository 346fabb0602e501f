"""The Python API for checking claims. `nli4ct_jax` exports these names; importing it does not import JAX."""

import contextlib
import functools
import logging
import numbers
import os
import pathlib
import random
import typing
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from nli4ct_jax.checking import audit
from nli4ct_jax.checking.system import System
from nli4ct_jax.core.claim import Claim
from nli4ct_jax.core.errors import UserError, map_checked
from nli4ct_jax.core.trial import Trial
from nli4ct_jax.engine.config import Precision, RunOptions
from nli4ct_jax.reporting.result import AuditResult, Result
from nli4ct_jax.sources.claims import typed_claim
from nli4ct_jax.sources.library import AUTO, Library
from nli4ct_jax.sources.manuscript import Manuscript, read_manuscript
lazy from nli4ct_jax.engine import runtime
lazy from nli4ct_jax.models.encoder import Encoder
lazy from nli4ct_jax.models.pretrained import Pretrained

type Path = str | os.PathLike[str]


def load_trial(trial: Path, *, trials: Path | None = None, refresh: bool = False) -> Trial:
    """The trial in a file, or with an NCT id, which is fetched from ClinicalTrials.gov and cached.

    With `trials`, a folder, a zip or a file of several studies, `trial` is an id in it and nothing is fetched.
    """
    return Library(path_of(trials, "trials") if trials else None, not trials, refresh).named(path_of(trial, "trial"))


def load_encoder(model: Path) -> Encoder:
    """A pretrained encoder as a Flax NNX module, from an alias, a hub name or a folder.

    `encoder(token_ids, mask)` gives the last hidden states. The ids are those of the checkpoint's own tokenizer.
    """
    with leaving_host_alone():
        return Pretrained(path_of(model, "model")).load_encoder()


class Checker:
    """Loads a model once, and then checks any number of claims, each on its own."""

    def __init__(
        self,
        run: Path | Sequence[Path] | None = None,
        *,
        weights: Sequence[float] | None = None,
        precision: Precision = "auto",
    ):
        """`run` is a run folder, or several that are ensembled by `weights`. By default, the shipped checker."""
        self._system = open_system(run, weights, RunOptions(precision, stays_loaded=True))
        with leaving_host_alone():
            runtime.configure(rows_at_once=1)
            self._system.prepare()

    def check(
        self,
        claim: str,
        trial: Trial | Path,
        secondary_trial: Trial | Path | None = None,
        *,
        section: str | None = None,
        read_all: bool = False,
    ) -> Result:
        """A trial is one from `load_trial`, or what that takes. A `section` confines the search."""
        return self.check_many([claim], [trial], secondary_trial, section=section, read_all=read_all)[0]

    def check_many(
        self,
        claims: Iterable[str],
        trial: Trial | Path | Sequence[Trial | Path],
        secondary_trial: Trial | Path | None = None,
        *,
        section: str | None = None,
        read_all: bool = False,
    ) -> list[Result]:
        """Results in the order of the claims. `trial` is one for all claims, or a list with one for each."""
        texts = _listed(claims, "check_many takes a list of claims, such as one column of a table")
        is_one = isinstance(trial, Trial | str | os.PathLike)
        names = [trial] * len(texts) if is_one else _listed(trial, "`trial` is one trial, or a list of them")
        if len(names) != len(texts):
            raise UserError(f"There are {len(texts)} claims and {len(names)} trials. Give one, or one for each.")
        named = functools.cache(Library(None, fetches=True).named)

        def typed(number: int) -> Claim:
            given = (names[number], secondary_trial)[: 1 + (secondary_trial is not None)]
            trials = [each if isinstance(each, Trial) else named(path_of(each, "trial")) for each in given]
            return typed_claim(str(number + 1), texts[number], section, trials)

        with leaving_host_alone():
            return list(map(Result, self._system.check(map_checked(typed, range(len(texts))), read_all=read_all)))

    def audit(self, text: str | os.PathLike[str], trial: Trial | Path = AUTO, *, whole: bool = False) -> AuditResult:
        """`text` is the text itself, or the `pathlib.Path` of a file. By default the trial is the one that it names.

        Of a full paper only the abstract is audited, unless `whole` is set.
        """
        is_text = isinstance(text, str)
        manuscript = Manuscript(str(text)) if is_text else read_manuscript(pathlib.Path(path_of(text, "text")))
        span = manuscript.span(whole)
        if not isinstance(trial, Trial):
            trial = Library(None, fetches=True).of_manuscript(manuscript, path_of(trial, "trial"))
        with leaving_host_alone():
            return AuditResult(audit.audit(self._system, manuscript, trial, span))


def open_system(run: Path | Sequence[Path] | None, weights: Sequence[float] | None, options: RunOptions) -> System:
    if options.precision not in typing.get_args(Precision):
        raise UserError(f"Unknown precision {options.precision!r}. Use auto, float32 or bfloat16.")
    folders = (
        [run] if isinstance(run, str | os.PathLike) else _listed(run or [], "`run` is a folder, or a list of them")
    )
    shares = None if weights is None else _listed(weights, "`weights` is a list of numbers")
    if not all(isinstance(share, numbers.Real) for share in shares or ()):
        raise UserError(f"`weights` is a list of numbers, not {weights!r}.")
    return System([path_of(each, "run") for each in folders], shares, options)


def path_of(given: object, name: str) -> str:
    if not isinstance(given, str | os.PathLike):
        raise UserError(f"`{name}` must be a string or a path, not {type(given).__name__}.")
    return os.fspath(given)


@contextlib.contextmanager
def leaving_host_alone() -> Iterator[None]:
    """Libraries that are loaded on the way draw random numbers and add log handlers, which a notebook would notice."""
    states, handlers = (random.getstate(), np.random.get_state()), list(logging.root.handlers)
    try:
        yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])
        logging.root.handlers[:] = handlers


def _listed(given: Any, wanted: str) -> list[Any]:
    """Iterating over a string, a dictionary or a table would give its letters, keys or column names."""
    is_table = hasattr(given, "columns") or hasattr(given, "column_names")
    if is_table or isinstance(given, str | bytes | Mapping) or not isinstance(given, Iterable):
        raise UserError(f"{wanted}, not {type(given).__name__}.")
    return list(given)
