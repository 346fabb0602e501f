"""Reads the trials in a file: NLI4CT's format, registry records, or text with one statement a line."""

import functools
from collections.abc import Callable
from importlib.resources.abc import Traversable
from typing import Any

from nli4ct_jax import files
from nli4ct_jax.data.fields import Fields, plain
from nli4ct_jax.data.records import SECTIONS, Trial
from nli4ct_jax.errors import UserError, some_of

# The longest real sections have some thousands of lines.
MAX_LINES, MAX_CHARACTERS, MAX_LINE_CHARACTERS = 100_000, 10_000_000, 100_000
_DOCUMENTS = (".pdf", ".doc", ".docx", ".xls", ".xlsx", ".zip", ".xml", ".html", ".htm", ".rtf", ".csv")

# A file may hold a thousand records, so each is rendered only when it is asked for.
Trials = dict[str, Callable[[], Trial]]


def read_trial(path: Traversable) -> Trial:
    """The file's only trial."""
    trials = read_trials(path)
    if len(trials) > 1:
        raise UserError(
            f"{path} holds {len(trials)} studies: {some_of(trials, 20)}. "
            f"Pick one with --trials={path} --trial={next(iter(trials))}."
        )
    return next(iter(trials.values()))()


def read_trials(path: Traversable) -> Trials:
    name = (path.name.rpartition(".")[0] or path.name).upper()
    if path.name.lower().endswith(_DOCUMENTS):
        raise UserError(
            f"{path}: a trial is read from JSON or plain text. Download the record as JSON, or save as .txt."
        )
    content = files.read_bytes(path)
    if not path.name.lower().endswith(".json") and not content.lstrip(b"\xef\xbb\xbf \r\n\t[").startswith(b"{"):
        return {name: functools.partial(_text_trial, name, content, path)}
    with files.reading(path):
        parsed = files.parse_json(content, path)
    if isinstance(parsed, dict) and {"FullStudiesResponse", "StudyFieldsResponse", "FullStudy"} & parsed.keys():
        raise UserError(f"{path} is in the registry's retired v1 format. Download the record again, from API v2.")
    if isinstance(parsed, dict) and not {"studies", "protocolSection"} & parsed.keys():
        return {name: functools.partial(_nli4ct_trial, name, parsed, path)}
    studies = parsed.get("studies", [parsed]) if isinstance(parsed, dict) else parsed
    if not isinstance(studies, list) or not studies:
        raise UserError(f"{path} holds no studies. Pass a registry record, or a trial in NLI4CT's format.")
    trials: Trials = {}
    seen: dict[str, Any] = {}
    for number, study in enumerate(studies, start=1):
        match study:
            case {"protocolSection": {"identificationModule": {"nctId": str(nct_id)}}}:
                nct_id = nct_id.strip().upper()
            case _:
                raise UserError(
                    f"{path}, study {number} has no nctId, so it is not an API v2 record. Download it again."
                )
        if seen.setdefault(nct_id, study) != study:
            raise UserError(f"{path} holds two different records of {nct_id}. Remove one.")
        trials[nct_id] = functools.partial(_registry_trial, study, f"{path}, {nct_id}")
    return trials


def _nli4ct_trial(name: str, parsed: object, path: Traversable) -> Trial:
    fields = Fields(parsed, str(path))
    if all(fields.get(section) is None for section in SECTIONS):
        fields.refuse(
            f"this is not an NLI4CT trial, which has the sections {', '.join(SECTIONS)}, nor a registry record"
        )
    return _within_limits(Trial(name, {section: _lines(fields, section) for section in SECTIONS}), path)


def _lines(fields: Fields, section: str) -> tuple[str, ...]:
    lines = fields.get(section) or []
    if not isinstance(lines, list) or not all(isinstance(line, str) for line in lines):
        fields.refuse(f"{section} must be a list of lines of text")
    # Blank lines stay: evidence indices count them.
    return tuple(fields.checked_text(section, line) for line in lines[: MAX_LINES + 1])


def _text_trial(name: str, content: bytes, path: Traversable) -> Trial:
    """Text has no sections, so its lines serve as each of them."""
    with files.reading(path):
        text = content.decode("utf-8-sig")
    if "\0" in text:
        raise UserError(f"{path} is not UTF-8 text. Save the file as UTF-8.")
    if not text.strip():
        raise UserError(f"{path} is empty. Write one statement on each line.")
    lines = plain(text[: 2 * MAX_CHARACTERS]).replace("\r\n", "\n").replace("\r", "\n").rstrip().split("\n")
    return _within_limits(Trial(name, dict.fromkeys(SECTIONS, tuple(map(str.rstrip, lines))), is_text=True), path)


def _registry_trial(study: object, source: str) -> Trial:
    from nli4ct_jax.registry.render import render  # Its schema takes time to build, which other trials need not pay.

    return _within_limits(render(study, source), source)


def _within_limits(trial: Trial, source: object) -> Trial:
    for lines in trial.sections.values():
        sizes = list(map(len, lines))
        if len(sizes) > MAX_LINES or sum(sizes) > MAX_CHARACTERS or max(sizes, default=0) > MAX_LINE_CHARACTERS:
            raise UserError(
                f"{source} is over the limit of {MAX_LINES:,} lines or {MAX_CHARACTERS:,} characters in a section, "
                f"or {MAX_LINE_CHARACTERS:,} characters in a line. Split it."
            )
    return trial
