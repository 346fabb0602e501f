"""A folder or zip of claims and trials, in any of NLI4CT's official layouts, or one file of trials."""

import collections
import functools
import importlib.resources
import pathlib
import zipfile
from collections.abc import Iterator, Sequence
from importlib.resources.abc import Traversable

from nli4ct_jax import files
from nli4ct_jax.data.claims import read_claims
from nli4ct_jax.data.records import ROLES, Case, Claim, Evidence, Trial
from nli4ct_jax.data.trials import Trials, read_trials
from nli4ct_jax.errors import UserError, some_of
from nli4ct_jax.inputs.sections import with_section

SAMPLE, DOWNLOAD = "sample", "nli4ct"

# The deepest official file is Complete_dataset/CT json/<trial>.json; one more level allows for unpacking into a folder.
_MAX_DEPTH = 4


class Release:
    """Finds files by name wherever they lie, and reads a zip in place, so that nothing in it is ever written out."""

    def __init__(self, location: str):
        """`location` is a folder, a zip, a JSON file, `sample` or `nli4ct`."""
        self.location = location
        self._files: dict[str, list[Traversable]] = collections.defaultdict(list)
        self._trials: dict[str, Trial] = {}
        with files.reading(location):
            for path in _listed(location):
                self._files[path.name.lower().removesuffix(".json")].append(path)

    def split(self, name: str) -> list[Case]:
        path = self._find(f"gold_{name}") or self._find(name)
        if path is None:
            raise UserError(f"{self.location} holds no {name}.json. Pass an NLI4CT zip, or the folder it unpacks to.")
        return self.cases(read_claims(path), source=str(path))

    def cases(self, claims: Sequence[Claim], source: str) -> list[Case]:
        """Joins claims, read from `source`, with their trials."""
        cases = []
        for written in claims:
            place = f"{source}, claim {written.id}"
            trials = [self._required(trial_id, place) for trial_id in written.trial_ids]
            claim = with_section(written, trials)
            for trial in trials:
                if trial.why_empty(claim.section):
                    raise UserError(
                        f"{place}: the {claim.section} section of {trial.id} is empty. Fill it or remove the claim."
                    )
            lines = tuple(trial.sections[claim.section] for trial in trials)
            check_evidence_range(claim.evidence, [len(section) for section in lines], place)
            cases.append(Case(claim, lines, all(trial.is_record for trial in trials)))
        return cases

    def find_trial(self, trial_id: str) -> Trial | None:
        """The trial in the file of that name, or else the registry record with that id in any file."""
        if trial_id not in self._trials:
            named = read_trials(path) if (path := self._find(trial_id.lower())) else {}
            makers = (
                list(named.values())
                if len(named) == 1
                else [each[trial_id] for each in self._studies if trial_id in each]
            )
            if not makers:
                return None
            trial, *others = (make() for make in makers)
            if any(other != trial for other in others):
                raise UserError(f"{self.location} holds different records of {trial_id}. Remove all but one.")
            self._trials[trial_id] = trial
        return self._trials[trial_id]

    @functools.cached_property
    def _studies(self) -> list[Trials]:
        paths = (path for paths in self._files.values() for path in paths)
        return [
            read_trials(path)
            for path in paths
            if len(self._files) == 1 or b'"protocolSection"' in files.read_bytes(path)
        ]

    def _required(self, trial_id: str, place: str) -> Trial:
        if trial := self.find_trial(trial_id):
            return trial
        raise UserError(f"{place}: trial {trial_id} is not in {self.location}. Add {trial_id}.json there.")

    def _find(self, stem: str) -> Traversable | None:
        paths = self._files.get(stem, [])
        if len(paths) > 1 and len({path.read_bytes() for path in paths}) > 1:
            raise UserError(f"{some_of(map(str, paths))} differ. Pass a folder that holds only one of them.")
        return paths[0] if paths else None


def check_evidence_range(evidence: Evidence | None, line_counts: Sequence[int], place: str) -> None:
    for role, indices, count in zip(ROLES, evidence or (), line_counts, strict=False):
        if indices and max(indices) >= count:
            raise UserError(
                f"{place}: {role}_evidence_index {max(indices)} is out of range. "
                f"The section has {count} lines, so use 0 to {count - 1}."
            )


def _listed(location: str) -> Iterator[Traversable]:
    path = pathlib.Path(location).expanduser()
    if path.suffix.lower() == ".json" and path.is_file():
        yield path
    else:
        yield from _json_files(_open(location), _MAX_DEPTH)


def _open(location: str) -> Traversable:
    if location == SAMPLE:
        return importlib.resources.files("nli4ct_jax.data") / "sample"
    if location == DOWNLOAD:
        from nli4ct_jax.data import download  # Loads the network stack, which local files do not need.

        return zipfile.Path(download.fetch_dataset())
    path = pathlib.Path(location).expanduser()
    return path if path.is_dir() else zipfile.Path(path)


def _json_files(folder: Traversable, depth: int) -> Iterator[Traversable]:
    for path in folder.iterdir():
        if path.name.startswith((".", "__MACOSX")):
            continue
        if path.name.lower().endswith(".json"):
            yield path
        elif depth > 1 and path.is_dir():
            yield from _json_files(path, depth - 1)
