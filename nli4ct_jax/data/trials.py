"""Reads trials in NLI4CT's format."""

from importlib.resources.abc import Traversable

from nli4ct_jax import files
from nli4ct_jax.data.fields import Fields
from nli4ct_jax.data.records import SECTIONS, Trial


def read_trial(path: Traversable) -> Trial:
    fields = Fields(files.read_json(path), str(path))
    if all(fields.get(section) is None for section in SECTIONS):
        fields.refuse(f"this is not an NLI4CT trial, which has the sections {', '.join(SECTIONS)}")
    sections = {section: _lines(fields, section) for section in SECTIONS}
    return Trial(id=path.name.rpartition(".")[0].upper(), sections=sections)


def _lines(fields: Fields, section: str) -> tuple[str, ...]:
    lines = fields.get(section) or []
    if not isinstance(lines, list) or not all(isinstance(line, str) for line in lines):
        fields.refuse(f"{section} must be a list of lines of text")
    # Blank lines stay: evidence indices count them.
    return tuple(fields.checked_text(section, line) for line in lines)
