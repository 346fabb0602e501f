"""Typed access to one record of a user's file."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

from nli4ct_jax.core.claim import ROLES, Evidence
from nli4ct_jax.core.errors import UserError


def canonical(name: str) -> str:
    """A name without the letter case, spaces and underscores in which people's files differ."""
    return re.sub(r"[\s_-]+", "", name).casefold()


def normal_id(trial_id: str) -> str:
    """In capitals, and without the space that people put into "NCT 01933932"."""
    return re.sub(r"^NCT\s+(?=\d)", "NCT", trial_id.strip().upper())


def plain(text: str) -> str:
    """Word processors write no-break spaces and loose accents, which look like the plain ones but tokenize apart."""
    return re.sub("[\u00a0\u202f]", " ", unicodedata.normalize("NFC", text))


class Fields:
    """Reads named fields, and names the file and the record in every complaint."""

    def __init__(self, record: object, place: str):
        self.place = place
        if not isinstance(record, Mapping):
            self.refuse(f"expected an object with named fields, but found {record!r:.60}")
        self._values = {canonical(str(name)): value for name, value in record.items()}
        if len(self._values) < len(record):
            self.refuse("two fields have the same name but for case or spacing. Remove one")

    def refuse(self, problem: str) -> NoReturn:
        raise UserError(f"{self.place}: {problem}.")

    def has(self, name: str) -> bool:
        return canonical(name) in self._values

    def get(self, name: str) -> Any:
        """The field's value; None where it is absent or an empty cell."""
        value = self._values.get(canonical(name))
        return (value.strip() or None) if isinstance(value, str) else value

    def text(self, name: str) -> str:
        value = self.get(name)
        if value is None:
            self.refuse(f"{name} is missing or empty. Add it")
        if type(value) not in (str, int):
            self.refuse(f"{name} must be text, not {value!r:.60}")
        return self.checked_text(name, str(value))

    def checked_text(self, name: str, text: str) -> str:
        if re.search("[\ud800-\udfff]", text):
            self.refuse(f"{name} holds half of a Unicode character. Save the file again as UTF-8")
        return plain(text)

    def choice(self, name: str, options: Sequence[str]) -> str:
        value = self.text(name)
        for option in options:
            if canonical(option) == canonical(value):
                return option
        self.refuse(f"unknown {name} {value!r:.60}. Use one of: {', '.join(options)}")

    def optional_choice(self, name: str, options: Sequence[str]) -> str | None:
        return None if self.get(name) is None else self.choice(name, options)

    def evidence(self) -> Evidence | None:
        """The evidence lists that are there: none, the primary trial's, or both."""
        primary, secondary = (self._indices(f"{role}_evidence_index") for role in ROLES)
        if primary is None:
            if secondary:
                self.refuse("Primary_evidence_index is missing. Add it, as [] if no line is evidence")
            return None
        return (primary,) if secondary is None else (primary, secondary)

    def _indices(self, name: str) -> tuple[int, ...] | None:
        value = self.get(name)
        if value is None:
            return None
        if isinstance(value, str) and re.fullmatch(r"\[?[0-9\s,;]*\]?", value):  # A table's cell.
            value = [int(digits) for digits in re.findall("[0-9]+", value)]
        if not isinstance(value, list) or any(type(index) is not int or index < 0 for index in value):
            self.refuse(f"{name} must list line numbers from 0 up, such as [0, 3], not {value!r:.60}")
        return tuple(sorted(set(value)))
