"""Reads the trials in a file: NLI4CT's format, registry records, or text with one statement a line."""

import dataclasses
import logging
import re
from collections.abc import Callable, Mapping, Sequence
from importlib.resources.abc import Traversable
from typing import Any

from nli4ct_jax.core import files
from nli4ct_jax.core.errors import UserError, some_of
from nli4ct_jax.core.trial import DESIGN, NLI4CT_SECTIONS, NO_SECTION, Trial
from nli4ct_jax.sources.fields import Fields, plain
from nli4ct_jax.sources.nli4ct import trial_of_sections
lazy from nli4ct_jax.sources.registry.render import render  # Other trials need not pay for building its schema.

# The longest real sections have some thousands of lines.
MAX_LINES, MAX_CHARACTERS, MAX_LINE_CHARACTERS = 100_000, 10_000_000, 100_000
_DOCUMENTS = (".pdf", ".doc", ".docx", ".xls", ".xlsx", ".zip", ".xml", ".html", ".htm", ".rtf", ".csv")
_DOCUMENT_START = re.compile(r"\s*(?:%PDF-|\{\\rtf|<(?:!doctype|\?xml|!--|html|head|body|meta|div)\b)", re.IGNORECASE)
_NOT_A_TRIAL = "a trial is read from JSON or plain text. Download the record as JSON, or save as .txt."

log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Entry:
    """A trial in a file. A file may hold a thousand, so each is rendered only when it is asked for."""

    id: str
    source: object
    load: Callable[[], Trial]
    aliases: Sequence[object] = ()
    is_registered: bool = False  # Whether `id` is the trial's own, and not only its file's name.


def read_trial(path: Traversable) -> Trial:
    """The file's only trial."""
    return only_trial(read_entries(path), path)


def only_trial(entries: Sequence[Entry], source: object) -> Trial:
    if len(ids := list(dict.fromkeys(entry.id for entry in entries))) > 1:
        raise UserError(
            f"{source} holds {len(ids)} studies: {some_of(ids, 20)}. Pick one with --trials={source} --trial={ids[0]}."
        )
    return newest(entries)


def newest(copies: Sequence[Entry]) -> Trial:
    """Of one study. Copies that differ must differ in their dates."""
    loaded = sorted(((entry.load(), entry.source) for entry in copies), key=lambda each: each[0].updated or "")
    trial, source = loaded[-1]
    others = [each for each in loaded if each[0] != trial]
    if rivals := [place for other, place in others if other.updated == trial.updated]:
        raise UserError(f"{source} and {rivals[0]} are different copies of {trial.id}. Remove one.")
    if others:
        log.warning("There are several copies of %s. Using the newest, %s, of %s.", trial.id, source, trial.updated)
    return trial


def read_entries(path: Traversable) -> list[Entry]:
    return entries_in(files.read_bytes(path), path.name, path)


def entries_in(content: bytes, file_name: str, source: object) -> list[Entry]:
    name = (file_name.rpartition(".")[0] or file_name).upper()
    if file_name.lower().endswith(_DOCUMENTS) or content.startswith((b"%PDF-", b"PK\3\4")):
        raise UserError(f"{source}: {_NOT_A_TRIAL}")
    text = files.decode(content, source)
    if _DOCUMENT_START.match(text):
        raise UserError(f"{source} is a web page or a document: {_NOT_A_TRIAL}")
    if not file_name.lower().endswith(".json") and not re.match(r"[\s\[]*\{", text):
        return [Entry(name, source, lambda: _text_trial(name, text, source))]
    parsed = files.parse_json(text, source)
    if isinstance(parsed, dict) and {"FullStudiesResponse", "StudyFieldsResponse", "FullStudy"} & parsed.keys():
        raise UserError(f"{source} is in the registry's retired v1 format. Download the record again, from API v2.")
    if isinstance(parsed, dict) and not {"studies", "protocolSection"} & parsed.keys():
        return [Entry(name, source, lambda: _nli4ct_trial(name, parsed, source))]
    studies = parsed.get("studies", [parsed]) if isinstance(parsed, dict) else parsed
    if not isinstance(studies, list) or not studies:
        raise UserError(f"{source} holds no studies. Pass a registry record, or a trial in NLI4CT's format.")
    return [_registry_entry(study, number, source) for number, study in enumerate(studies, start=1)]


def _registry_entry(study: Any, number: int, source: object) -> Entry:
    match study:
        case {"protocolSection": {"identificationModule": {"nctId": str(nct_id)} as names}}:
            nct_id, aliases = nct_id.strip().upper(), names.get("nctIdAliases")
        case _:
            raise UserError(f"{source}, study {number} has no nctId, so it is not an API v2 record. Download it again.")

    def load() -> Trial:
        trial = render(study, f"{source}, {nct_id}")
        _check_limits(trial.sections, source)
        return trial

    return Entry(nct_id, source, load, aliases if isinstance(aliases, list) else (), is_registered=True)


def _nli4ct_trial(name: str, parsed: object, source: object) -> Trial:
    fields = Fields(parsed, str(source))
    if all(fields.get(section) is None for section in NLI4CT_SECTIONS):
        names = ", ".join(NLI4CT_SECTIONS)
        fields.refuse(f"this is not an NLI4CT trial, which has the sections {names}, nor a registry record")
    sections = {section: _texts(fields, section) for section in (DESIGN, *NLI4CT_SECTIONS)}
    _check_limits(sections, source)
    return trial_of_sections(name, sections)


def _texts(fields: Fields, section: str) -> list[str]:
    texts = fields.get(section) or []
    if not isinstance(texts, list) or not all(isinstance(text, str) for text in texts):
        fields.refuse(f"{section} must be a list of lines of text")
    return [fields.checked_text(section, text) for text in texts[: MAX_LINES + 1]]


def _text_trial(name: str, text: str, source: object) -> Trial:
    if not text.strip():
        raise UserError(f"{source} is empty. Write one statement on each line.")
    sections = {NO_SECTION: list(map(str.rstrip, re.split("\r\n|\r|\n", plain(text[: 2 * MAX_CHARACTERS]).rstrip())))}
    _check_limits(sections, source)
    return trial_of_sections(name, sections)


def _check_limits(sections: Mapping[str, Sequence[str]], source: object) -> None:
    for texts in sections.values():
        sizes = list(map(len, texts))
        if len(sizes) > MAX_LINES or sum(sizes) > MAX_CHARACTERS or max(sizes, default=0) > MAX_LINE_CHARACTERS:
            raise UserError(
                f"{source} is over the limit of {MAX_LINES:,} lines or {MAX_CHARACTERS:,} characters in a section, "
                f"or {MAX_LINE_CHARACTERS:,} characters in a line. Split it."
            )
