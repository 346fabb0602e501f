"""A folder or zip of NLI4CT files, in any of the official layouts."""

import collections
import importlib.resources
import pathlib
import zipfile
from collections.abc import Iterator, Sequence
from importlib.resources.abc import Traversable

from nli4ct_jax import files
from nli4ct_jax.data.claims import read_claims
from nli4ct_jax.data.records import ROLES, Case, Claim, Evidence, Trial
from nli4ct_jax.data.trials import read_trial
from nli4ct_jax.errors import UserError, some_of

SAMPLE, DOWNLOAD = "sample", "nli4ct"

# The deepest official file is Complete_dataset/CT json/<trial>.json; one more level allows for unpacking into a folder.
_MAX_DEPTH = 4


class Release:
    """Finds files by name wherever they lie, and reads a zip in place, so that nothing in it is ever written out."""

    def __init__(self, location: str):
        """`location` is a folder, a zip, `sample` or `nli4ct`."""
        self.location = location
        self._files: dict[str, list[Traversable]] = collections.defaultdict(list)
        self._trials: dict[str, Trial] = {}
        with files.reading(location):
            for path in _json_files(_open(location), _MAX_DEPTH):
                self._files[path.name.lower().removesuffix(".json")].append(path)

    def split(self, name: str) -> list[Case]:
        path = self._find(f"gold_{name}") or self._find(name)
        if path is None:
            raise UserError(f"{self.location} holds no {name}.json. Pass an NLI4CT zip, or the folder it unpacks to.")
        return self.cases(read_claims(path), source=str(path))

    def cases(self, claims: Sequence[Claim], source: str) -> list[Case]:
        """Joins claims, read from `source`, with their trials."""
        cases = []
        for claim in claims:
            place = f"{source}, claim {claim.id}"
            lines = tuple(self._section(trial_id, claim.section, place) for trial_id in claim.trial_ids)
            check_evidence_range(claim.evidence, [len(section) for section in lines], place)
            cases.append(Case(claim, lines))
        return cases

    def _section(self, trial_id: str, section: str, place: str) -> tuple[str, ...]:
        if trial_id not in self._trials:
            path = self._find(trial_id.lower())
            if path is None:
                raise UserError(f"{place}: trial {trial_id} is not in {self.location}. Add {trial_id}.json there.")
            self._trials[trial_id] = read_trial(path)
        lines = self._trials[trial_id].sections[section]
        if not any(line.strip() for line in lines):
            raise UserError(f"{place}: the {section} section of {trial_id} is empty. Fill it or remove the claim.")
        return lines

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
