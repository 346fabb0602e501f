"""A folder or zip of claims and trials, in any of NLI4CT's official layouts, or one file of trials."""

import collections
import dataclasses
import functools
import importlib.resources
import pathlib
import re
import zipfile
from collections.abc import Callable, Iterator, Sequence
from importlib.resources.abc import Traversable

from nli4ct_jax.core import files
from nli4ct_jax.core.claim import Claim, check_evidence_range
from nli4ct_jax.core.errors import UserError, map_checked, some_of
from nli4ct_jax.core.trial import Trial
from nli4ct_jax.sources.claims import read_claims
from nli4ct_jax.sources.trial_files import Entry, newest, read_entries
lazy from nli4ct_jax.sources import download  # Local files need no network stack.

SAMPLE, DOWNLOAD = "sample", "nli4ct"

# The deepest official file is Complete_dataset/CT json/<trial>.json; one more level allows for unpacking into a folder.
_MAX_DEPTH = 4
_SUFFIXES = (".json", ".txt")
_OWN_IDS = re.compile(rb'"nctId(?:Aliases)?"\s*:\s*(\[[^]]*|"[^"]*)')


class Release:
    """Finds files by name wherever they lie, and reads a zip in place, so that nothing in it is ever written out."""

    def __init__(self, location: str):
        """`location` is a folder, a zip, a JSON file, `sample` or `nli4ct`."""
        self.location = location
        self._files: dict[str, list[Traversable]] = collections.defaultdict(list)
        self._trials: dict[str, Trial | None] = {}
        self._entries: Callable[..., list[Entry]] = functools.lru_cache(maxsize=4)(read_entries)
        with files.reading(location):
            for path in _listed(location):
                self._files[path.name.lower()].append(path)

    def split(self, name: str) -> list[Claim]:
        path = self._find(f"gold_{name}.json") or self._find(f"{name}.json")
        if path is None:
            raise UserError(f"{self.location} holds no {name}.json. Pass an NLI4CT zip, or the folder it unpacks to.")
        return self.with_trials(read_claims(path), source=str(path))

    def with_trials(self, claims: Sequence[Claim], source: str) -> list[Claim]:
        """Joins labelled claims, read from `source`, with their trials."""

        def joined(written: Claim) -> Claim:
            place = f"{source}, claim {written.id}"
            claim = dataclasses.replace(written, trials=tuple(self.required(each, place) for each in written.trial_ids))
            for trial in claim.trials:
                if claim.section and trial.why_empty(claim.section):
                    raise UserError(
                        f"{place}: the {claim.section} section of {trial.id} is empty. Fill it or remove the claim."
                    )
            check_evidence_range(claim.evidence, list(map(len, claim.texts)), place)
            return claim

        return map_checked(joined, claims)

    def find_trial(self, trial_id: str) -> Trial | None:
        """The registry record with that id or alias in any file, or else the trial in the file of that name."""
        if trial_id not in self._trials:
            held = [entry for path in self._records.get(trial_id, ()) for entry in self._entries(path)]
            copies = [each for each in held if each.id == trial_id] or [
                each for each in held if trial_id in each.aliases
            ]
            named = next(filter(None, (self._find(trial_id.lower() + suffix) for suffix in _SUFFIXES)), None)
            if not copies and named:
                copies = self._entries(named)
                if copies[0].is_registered and re.fullmatch(r"NCT\d+", trial_id):
                    raise UserError(f"{named} holds {copies[0].id}, and not {trial_id}. Download that record again.")
            self._trials[trial_id] = newest(copies) if len({each.id for each in copies}) == 1 else None
        return self._trials[trial_id]

    @functools.cached_property
    def _records(self) -> dict[str, list[Traversable]]:
        """The files that hold each study, found without parsing them."""
        found = collections.defaultdict(list)
        for path in (path for paths in self._files.values() for path in paths):
            ids = b" ".join(_OWN_IDS.findall(files.read_bytes(path).replace(b"\0", b"")))  # UTF-16 has the zeros.
            for nct_id in set(re.findall(rb"NCT\d+", ids.upper())):
                found[nct_id.decode()].append(path)
        if len(self._files) == 1 and not found:  # So that a lone file of another kind is refused for what it is.
            self._entries(path)
        return found

    def required(self, trial_id: str, place: str) -> Trial:
        if trial := self.find_trial(trial_id):
            return trial
        raise UserError(f"{place}: trial {trial_id} is not in {self.location}. Add {trial_id}.json there.")

    def _find(self, name: str) -> Traversable | None:
        paths = self._files.get(name, [])
        if len(paths) > 1 and len({path.read_bytes() for path in paths}) > 1:
            raise UserError(f"{some_of(map(str, paths))} differ. Pass a folder that holds only one of them.")
        return paths[0] if paths else None


def _listed(location: str) -> Iterator[Traversable]:
    path = pathlib.Path(location).expanduser()
    if path.suffix.lower() in _SUFFIXES and path.is_file():
        yield path
    else:
        yield from _walk(_open(location), _MAX_DEPTH)


def _open(location: str) -> Traversable:
    if location == SAMPLE:
        return importlib.resources.files("nli4ct_jax.sources") / "sample"
    if location == DOWNLOAD:
        return zipfile.Path(download.fetch_dataset())
    path = pathlib.Path(location).expanduser()
    return path if path.is_dir() else zipfile.Path(path)


def _walk(folder: Traversable, depth: int) -> Iterator[Traversable]:
    for path in folder.iterdir():
        if path.name.startswith((".", "__MACOSX")):
            continue
        if path.name.lower().endswith(_SUFFIXES):
            yield path
        elif depth > 1 and path.is_dir():
            yield from _walk(path, depth - 1)
