"""Finds a trial by whatever a user calls it: a file's name, an id in a collection, or an id in the registry."""

import dataclasses
import functools
import os
import pathlib
import re
from typing import TYPE_CHECKING

from nli4ct_jax.data.fields import normal_id
from nli4ct_jax.data.records import Trial
from nli4ct_jax.data.release import Release
from nli4ct_jax.data.trials import read_trial
from nli4ct_jax.errors import UserError

if TYPE_CHECKING:
    from nli4ct_jax.registry.fetch import Registry

_NCT_ID = re.compile(r"NCT[0-9]{8}")


class Sources:
    def __init__(self, collection: str | None, fetch: bool, refresh: bool = False):
        """`collection` is what --trials takes. With `fetch`, an NCT id that it lacks is asked of the registry."""
        self._release = Release(collection) if collection else None
        self._fetches, self._refresh = fetch, refresh
        self._fetched: dict[str, Trial] = {}

    def named(self, name: str | os.PathLike[str]) -> Trial:
        """The trial in a file, or the one with an id."""
        path, trial_id = pathlib.Path(name).expanduser(), normal_id(os.fspath(name))
        if os.path.isdir(path):
            raise UserError(f"{path} is a folder. Name one trial in it, as in --trials={path} --trial=ID.")
        if os.path.exists(path) or not (self._release or re.fullmatch(r"NCT[0-9]+", trial_id)):
            return read_trial(path)
        return self.by_id(trial_id, place=f"--trial={name}")

    def by_id(self, trial_id: str, place: str) -> Trial:
        self.check(trial_id, place)
        if self._release and (trial := self._release.find_trial(trial_id)):
            return trial
        if trial_id not in self._fetched:
            try:
                path, date = self._registry.record(trial_id)
            except UserError as error:
                raise UserError(f"{place}: {error}") from error
            self._fetched[trial_id] = dataclasses.replace(read_trial(path), fetched=date)
        return self._fetched[trial_id]

    def check(self, trial_id: str, place: str) -> None:
        """Refuses an id that is neither at hand nor to be fetched, and sends nothing."""
        is_nct_id = bool(_NCT_ID.fullmatch(trial_id))
        if (self._fetches and is_nct_id) or (self._release and self._release.find_trial(trial_id)):
            return
        if not self._release:
            raise UserError(f"{place}: {trial_id} is not an NCT id, which is NCT and 8 digits. Check the id.")
        cure = f"Add {trial_id}.json there" + ", or pass --fetch to get it from the registry" * is_nct_id
        raise UserError(f"{place}: trial {trial_id} is not in {self._release.location}. {cure}.")

    @functools.cached_property
    def _registry(self) -> "Registry":
        from nli4ct_jax.registry.fetch import Registry  # Loads the network stack, which local files do not need.

        return Registry(self._refresh)
