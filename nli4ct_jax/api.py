"""The Python API. `nli4ct_jax` exports these names; importing it does not import JAX."""

import functools
import os
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from nli4ct_jax.config import Precision
from nli4ct_jax.data.claims import typed_claim
from nli4ct_jax.data.records import Trial
from nli4ct_jax.data.sources import Sources
from nli4ct_jax.errors import UserError
from nli4ct_jax.inference import ensemble
from nli4ct_jax.inference.results import Question, Result, answer

if TYPE_CHECKING:
    from nli4ct_jax.models.encoder import Encoder

Path = str | os.PathLike[str]


def load_trial(trial: Path, *, trials: Path | None = None, refresh: bool = False) -> Trial:
    """The trial in a file, or with an NCT id, which is fetched from ClinicalTrials.gov and cached.

    With `trials`, a folder, a zip or a file of several studies, `trial` is an id in it and nothing is fetched.
    """
    return Sources(os.fspath(trials) if trials else None, fetch=not trials, refresh=refresh).named(trial)


def load_encoder(model: Path) -> "Encoder":
    """A pretrained encoder as a Flax NNX module, from an alias, a hub name or a folder.

    `encoder(token_ids, mask)` gives the last hidden states. The ids are those of the checkpoint's own tokenizer.
    """
    from nli4ct_jax.models.pretrained import Pretrained

    return Pretrained(os.fspath(model)).load_encoder()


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
        from nli4ct_jax import runtime

        if precision not in ("auto", "float32", "bfloat16"):
            raise UserError(f"Unknown precision {precision!r}. Use auto, float32 or bfloat16.")
        runtime.configure(rows_at_once=1)
        from nli4ct_jax.inference import runs

        folders = [run] if isinstance(run, str | os.PathLike) else run or []
        self._runs = [runs.Run(os.fspath(each), precision) for each in folders] or [runs.Run(None, precision)]
        self._weights = [1.0] * len(self._runs) if weights is None else list(weights)
        ensemble.check_weights(self._weights, len(self._runs))
        for each in self._runs:
            each.load()

    def check(
        self,
        claim: str,
        trial: Trial | Path,
        secondary_trial: Trial | Path | None = None,
        *,
        section: str | None = None,
        read_all: bool = False,
    ) -> Result:
        """A trial is one from `load_trial`, or what that takes. Without a `section`, one is chosen for the claim."""
        return self.check_many([claim], trial, secondary_trial, section=section, read_all=read_all)[0]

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
        from nli4ct_jax.inference import runs

        if isinstance(claims, str):
            raise UserError("check_many takes a list of claims. Pass a single claim to check.")
        statements = list(claims)
        names = [trial] * len(statements) if isinstance(trial, Trial | str | os.PathLike) else trial
        if len(names) != len(statements):
            raise UserError(f"There are {len(statements)} claims and {len(names)} trials. Give one, or one for each.")
        named = functools.cache(Sources(None, fetch=True).named)
        questions = []
        for number, (statement, name) in enumerate(zip(statements, names, strict=True), start=1):
            given = (name,) if secondary_trial is None else (name, secondary_trial)
            trials = tuple(each if isinstance(each, Trial) else named(os.fspath(each)) for each in given)
            questions.append(Question(typed_claim(str(number), statement, section, trials), trials))
        return answer(questions, lambda cases: runs.predict(self._runs, cases, self._weights, read_all=read_all))
