"""The one way from claims to findings, which the command line, the Python API and `evaluate` all take."""

import dataclasses
import functools
import pathlib
from collections.abc import Sequence

from nli4ct_jax.checking.mentions import unmentioned
from nli4ct_jax.core.claim import Claim
from nli4ct_jax.core.errors import UserError
from nli4ct_jax.core.finding import Finding, Prediction, Status
from nli4ct_jax.engine import ensemble
from nli4ct_jax.engine.config import RunOptions

# No model, and so not JAX, is loaded until a claim needs it.
lazy from nli4ct_jax.checking.by_parts import check_parts
lazy from nli4ct_jax.checking.retrieval import Retriever
lazy from nli4ct_jax.checking.whole_section import check_whole
lazy from nli4ct_jax.engine.runs import Ensemble, Run

SHIPPED = pathlib.Path(__file__).parent.parent / "shipped"


class System:
    """Some runs, ensembled by `weights`. Without any, the shipped models: one for whole sections and one for parts."""

    def __init__(
        self, runs: Sequence[str] = (), weights: Sequence[float] | None = None, options: RunOptions = RunOptions()
    ):
        self._runs, self._options = runs, options
        self._weights = [1.0] * max(len(runs), 1) if weights is None else weights
        ensemble.check_weights(self._weights, max(len(runs), 1))

    def prepare(self) -> None:
        """Loads and compiles now what the first claim would wait for."""
        for run in self._reader.runs:
            run.prepare()
        self.retriever.encoder.prepare()

    def check(self, claims: Sequence[Claim], max_evidence: int | None = None, read_all: bool = False) -> list[Finding]:
        """A claim that names one of NLI4CT's sections is judged on all of it, and any other part by part.

        With `read_all` every claim is judged on a whole section: its own, or that of the best line for it.
        """
        if max_evidence is not None and max_evidence < 1:
            raise UserError(f"--max_evidence={max_evidence} is out of range. Use a number 1 or more.")
        asked = [self._with_section(claim) for claim in claims] if read_all else claims
        found = {number: empty for number, claim in enumerate(asked) if (empty := _empty_section(claim))}
        left = [number for number in range(len(asked)) if number not in found]
        whole = [n for n in left if read_all or all(asked[n].section in trial.excerpts for trial in asked[n].trials)]
        if whole:
            found |= zip(whole, check_whole([asked[n] for n in whole], self._joint, max_evidence), strict=True)
        if rest := [number for number in left if number not in found]:
            found |= zip(
                rest, check_parts([asked[n] for n in rest], self.retriever, self._reader, max_evidence), strict=True
            )
        return [
            dataclasses.replace(found[number], claim=claim, unmentioned=unmentioned(claim.text, claim.trials))
            for number, claim in enumerate(claims)
        ]

    @functools.cached_property
    def retriever(self) -> Retriever:
        return Retriever(self._options.precision)

    @functools.cached_property
    def _joint(self) -> Ensemble:
        return self._ensemble(self._runs or [str(SHIPPED / "joint")])

    @functools.cached_property
    def _reader(self) -> Ensemble:
        return self._joint if self._runs else self._ensemble([str(SHIPPED / "reader")])

    def _ensemble(self, locations: Sequence[str]) -> Ensemble:
        return Ensemble([Run(location, self._options) for location in locations], self._weights)

    def _with_section(self, claim: Claim) -> Claim:
        if claim.section:
            return claim
        best = list(self.retriever.retrieve(claim.text, claim.trials[0]).rows)[:1]
        return dataclasses.replace(claim, section=best[0].lines[0].section if best else claim.section)


def _empty_section(claim: Claim) -> Finding | None:
    reasons = [
        f"{trial.id}: {why}" for trial in claim.trials if claim.section and (why := trial.why_empty(claim.section))
    ]
    return (
        Finding(claim, Status.NOT_MENTIONED, Prediction(reason="; ".join(reasons)), claim.section) if reasons else None
    )
