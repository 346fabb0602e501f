"""Finds a trial by whatever a user calls it: a file's name, an id in a collection, or an id in the registry."""

import dataclasses
import os
import pathlib
import re
from collections.abc import Sequence

from nli4ct_jax.core.claim import Claim, check_evidence_range
from nli4ct_jax.core.errors import UserError, map_checked
from nli4ct_jax.core.trial import Trial
from nli4ct_jax.sources.fields import normal_id
from nli4ct_jax.sources.manuscript import Manuscript
from nli4ct_jax.sources.release import Release
from nli4ct_jax.sources.trial_files import read_trial
lazy from nli4ct_jax.sources.registry import fetch  # Local files need no network stack.

AUTO = "auto"
_NCT_ID = re.compile(r"NCT[0-9]{8}")


class Library:
    def __init__(self, collection: str | None, fetches: bool, refresh: bool = False):
        """`collection` is what --trials takes. If it `fetches`, an NCT id that that lacks is asked of the registry."""
        self._release = Release(collection) if collection else None
        self._fetches, self._refresh = fetches, refresh

    def named(self, name: str | os.PathLike[str]) -> Trial:
        """The trial in a file, or the one with an id."""
        path, trial_id = pathlib.Path(os.path.expanduser(name)), normal_id(os.fspath(name))
        if os.path.isdir(path):
            raise UserError(f"{path} is a folder. Name one trial in it, as in --trials={path} --trial=ID.")
        if os.path.exists(path) or not (self._release or re.fullmatch(r"NCT[0-9]+", trial_id)):
            return read_trial(path)
        return self.by_id(trial_id, place=f"--trial={name}")

    def of_manuscript(self, manuscript: Manuscript, name: str | os.PathLike[str]) -> Trial:
        """The trial with that name, or for `auto` the one whose number is in the text."""
        return self.by_id(manuscript.trial_id(), "The text") if name == AUTO else self.named(name)

    def by_id(self, trial_id: str, place: str) -> Trial:
        if trial := self._at_hand(trial_id, place):
            return trial
        try:
            return fetch.fetch_trial(trial_id, self._refresh)
        except UserError as error:
            raise UserError(f"{place}: {error}") from error

    def with_trials(self, claims: Sequence[Claim], source: str) -> list[Claim]:
        """A mistake in the last claim is found before any record is fetched."""
        wanted = [(trial_id, f"{source}, claim {claim.id}") for claim in claims for trial_id in claim.trial_ids]
        map_checked(lambda each: self._at_hand(*each), wanted)

        trials = dict(wanted[::-1])  # Each is fetched once, and reported at the first claim that names it.
        found = dict(zip(trials, map_checked(lambda each: self.by_id(*each), trials.items()), strict=True))

        def joined(written: Claim) -> Claim:
            place = f"{source}, claim {written.id}"
            claim = dataclasses.replace(written, trials=tuple(found[each] for each in written.trial_ids))
            check_evidence_range(claim.evidence, list(map(len, claim.texts)), place)
            return claim

        return map_checked(joined, claims)

    def _at_hand(self, trial_id: str, place: str) -> Trial | None:
        """None where it is to be fetched. Refuses one that cannot be, and sends nothing."""
        is_nct_id = bool(_NCT_ID.fullmatch(trial_id))
        trial = self._release.find_trial(trial_id) if self._release else None
        if trial or (self._fetches and is_nct_id):
            return trial
        if not self._release:
            raise UserError(f"{place}: {trial_id} is not an NCT id, which is NCT and 8 digits. Check the id.")
        cure = f"Add {trial_id}.json there" + ", or pass --fetch to get it from the registry" * is_nct_id
        raise UserError(f"{place}: trial {trial_id} is not in {self._release.location}. {cure}.")
