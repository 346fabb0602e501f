"""Reads a manuscript or an abstract, and finds its sentences."""

import dataclasses
import io
import pathlib
import re
import zipfile
from collections.abc import Iterator

lazy import docx
lazy import pypdf

from nli4ct_jax.core import files
from nli4ct_jax.core.claim import Claim
from nli4ct_jax.core.errors import UserError, some_of
from nli4ct_jax.core.trial import Trial
from nli4ct_jax.sources.fields import plain
from nli4ct_jax.sources.sentences import sentence_spans

SUFFIXES = (".txt", ".md", ".docx", ".pdf")
MAX_BYTES, MAX_CHARACTERS, MAX_PAGES = 32 << 20, 300_000, 200
# A text of more characters than the first is a full paper, and no abstract has more than the second.
_FULL_PAPER, _LONGEST_ABSTRACT = 7000, 6000
_CONTEXT = 6000
# A paragraph's end, a list item's marker, and the numbers of citations after a full stop.
_BREAK = re.compile(
    r"\n\s*\n|(?:^|(?<=[\n\0]))[ \t]*(?:[-*•]|\d{1,2}[.)](?= [A-Z])) |(?<=[a-z]{3}\.)\d[\d,\u2013-]*(?= [A-Z])"
    r"|(?<=\d [hgsmL]\.) (?=[A-Z])"  # A unit of one letter is not an initial.
)
# About as many tokens as the model has room for. Only a table that is taken for a sentence has more.
_PIECE = re.compile(r"(?:(?>[A-Za-z]{1,6}|\d{1,3}|\S) *+){1,340}(?:(?<= )|$)")
_LAYOUT = str.maketrans(
    {"\ufb00": "ff", "\ufb01": "fi", "\ufb02": "fl", "\ufb03": "ffi", "\ufb04": "ffl", "\u00ad": ""}
)

_LABEL = (
    r"(?:abstract|summary|background|introduction|importance|rationale|context|purpose|objectives?|aims?"
    r"|(?:research |study )?design|setting|participants|patients|materials|methods?|interventions?"
    r"|measurements|main (?:outcomes?|results)"
    r"|measures?|results|findings|conclusions?|relevance|interpretation|discussion|limitations?|funding"
    r"|(?:trial )?registration|key ?words)"
)
_LABELS = rf"{_LABEL}(?:(?:,? (?:and|&)|,) {_LABEL})*"
_HEADING = re.compile(
    rf"^[ \t]*#+[ \t][^\n\r]{{1,60}}\r?$|^[ \t*_]*(?:\d\.? )?{_LABELS}[ \t*_.:]*\r?$"  # On a line of its own.
    rf"|(?:^|(?<=[.)] ))[ \t*_]*(?:(?-i:(?=[A-Z])){_LABELS}[*_]*:[*_]*|(?-i:(?=[A-Z]{{4}})){_LABELS}\b[.:]?)",
    re.IGNORECASE | re.MULTILINE,
)
_OPENS_ABSTRACT = re.compile(
    r"^[ \t#*_]*(?:A ?B ?S ?T ?R ?A ?C ?T|Abstract|Summary|SUMMARY|abstract(?=\s*$))\b(?! +[a-z])[ \t*_.:]*",
    re.MULTILINE,
)
_CONCLUDES = re.compile(
    r"(?:^|(?<=\. ))[ \t#*_]*(?:Conclusions?|CONCLUSIONS?|Interpretation|INTERPRETATION)\b", re.MULTILINE
)
_ENDS_ABSTRACT = re.compile(
    r"^[ \t#*_]*(?:(?:\d\.? *)?(?:introduction|background|methods)[ \t*_.:]*\r?$|key ?words\b|copyright\b|©)",
    re.IGNORECASE | re.MULTILINE,
)


@dataclasses.dataclass(frozen=True)
class Manuscript:
    text: str

    def __post_init__(self) -> None:
        if not self.text.strip():
            raise UserError("The text to audit is empty.")
        if len(self.text) > MAX_CHARACTERS:
            raise UserError(f"The text is over the limit of {MAX_CHARACTERS:,} characters. Audit a part of it.")

    def trial_ids(self) -> list[str]:
        return list(dict.fromkeys(f"NCT{digits}" for digits in re.findall(r"(?i)NCT[\s-]?(\d{8})(?!\d)", self.text)))

    def trial_id(self) -> str:
        """The one NCT number that it names."""
        ids = self.trial_ids()
        if len(ids) != 1:
            found = f"several NCT numbers ({some_of(ids, 6)})" if ids else "no NCT number"
            raise UserError(f"The text has {found}. Name the trial yourself.")
        return ids[0]

    def span(self, is_whole: bool = False) -> tuple[int, int]:
        """The start and end of what is to be audited: of a full paper its abstract, unless it `is_whole`."""
        if is_whole or len(self.text) <= _FULL_PAPER:
            return 0, len(self.text)
        first_end = _CONCLUDES.search(self.text, 0, _FULL_PAPER)
        opening = _OPENS_ABSTRACT.search(self.text, 0, first_end.start() if first_end else _FULL_PAPER)
        start = opening.end() if opening else 0
        limit = min(len(self.text), start + _LONGEST_ABSTRACT)
        # A structured abstract has headings like the paper's own, so its end is looked for after its conclusions.
        conclusion = _CONCLUDES.search(self.text, start, limit)
        closing = _ENDS_ABSTRACT.search(self.text, conclusion.end() if conclusion else min(start + 300, limit), limit)
        if closing:
            return start, closing.start()
        if not (opening or conclusion):
            raise UserError(
                "No abstract was found in this long text. Give the abstract alone, or audit the whole text."
            )
        gap = re.compile(r"\.\s*\n\s*\n").search(self.text, conclusion.end() if conclusion else start, limit)
        return start, gap.start() + 1 if gap else self.text.rfind(".", start, limit) + 1 or limit

    def claims(self, trial: Trial, span: tuple[int, int]) -> list[Claim]:
        """One for each sentence."""
        claims, preceding = [], ""
        for number, (start, end) in enumerate(self._sentences(*span), start=1):
            text = _mended(self.text[start:end], self.text)
            claims.append(Claim(str(number), text, (trial,), span=(start, end), preceding=preceding))
            preceding = f"{preceding} {text}"[-_CONTEXT:]
        return claims

    def _sentences(self, start: int, end: int) -> Iterator[tuple[int, int]]:
        """Headings and paragraphs end a sentence, and the end of a line within a paragraph does not."""
        text = _HEADING.sub(lambda heading: "\0" * len(heading[0]), self.text[start:end])
        is_list = not re.search(r"\.[ \t\r]*$", text, re.MULTILINE) and not re.search(r"\n[ \t]*[a-z]", text)
        text = _BREAK.sub(lambda gap: "\0" * len(gap[0]), text.replace("\n", "\0") if is_list else text)
        for paragraph in re.finditer("[^\0]+", text):
            flowing, offset = re.sub(r"\s", " ", paragraph[0]), start + paragraph.start()
            for first, last in sentence_spans(flowing):
                for piece in _PIECE.finditer(flowing, first, last):
                    if re.search(r"[^\W\d]{2}", piece[0]):
                        yield offset + piece.start(), offset + piece.start() + len(piece[0].rstrip())


def read_manuscript(path: pathlib.Path) -> Manuscript:
    return manuscript_of(files.read_bytes(path, MAX_BYTES), str(path))


def manuscript_of(content: bytes, name: str) -> Manuscript:
    """`name` is the file's, whose suffix says what it is."""
    if not name.lower().endswith(SUFFIXES):
        raise UserError(f"{name}: a text to audit is read from {', '.join(SUFFIXES)} files. Save it as one of them.")
    if name.lower().endswith(".pdf") or content.startswith(b"%PDF-"):
        return Manuscript(_pdf_text(content, name))
    return Manuscript(_word_text(content, name) if name.lower().endswith(".docx") else files.decode(content, name))


def _pdf_text(content: bytes, name: str) -> str:
    try:
        pages = pypdf.PdfReader(io.BytesIO(content)).pages
        text = "\n".join(page.extract_text() for page in pages) if len(pages) <= MAX_PAGES else None
    except pypdf.errors.FileNotDecryptedError as error:
        raise UserError(f"{name} is encrypted. Save a copy without a password.") from error
    except Exception as error:  # A damaged file can fail anywhere in the library.
        raise UserError(f"{name} is damaged, or is not a PDF ({error}). Save it again.") from error
    if text is None:
        raise UserError(f"{name} is over the limit of {MAX_PAGES} pages. Give the abstract alone.")
    if not text.strip():
        raise UserError(f"{name} has no text, so it is probably scanned. Run OCR on it, or paste the abstract.")
    return text


def _word_text(content: bytes, name: str) -> str:
    if content.startswith(b"\xd0\xcf\x11\xe0"):
        raise UserError(f"{name} is encrypted, or in Word's old format. Save it as .docx without a password.")
    try:
        if sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(content)).infolist()) > 8 * MAX_BYTES:
            raise ValueError("it unpacks to an unlikely size")
        body = docx.Document(io.BytesIO(content)).element.body
    except Exception as error:  # As for a PDF.
        raise UserError(f"{name} is damaged, or is not a Word document ({error}). Save it again.") from error
    # By runs, since a paragraph's own text leaves out tracked insertions.
    runs = (
        paragraph.xpath(".//w:r[not(ancestor::w:del or ancestor::w:moveFrom or ancestor::w:txbxContent)]")
        for paragraph in body.xpath(".//w:p")
    )
    return "\n\n".join(filter(None, ("".join(run.text for run in each) for each in runs)))


def _mended(sentence: str, whole: str) -> str:
    """Without the line breaks, ligatures and emphasis of its layout, and with a decimal point for the Lancet's dot."""

    def joined(broken: re.Match[str]) -> str:
        """The hyphen is the word's own if the text has it so elsewhere, or if both halves look like words."""
        plain_word, compound = broken[1] + broken[2], f"{broken[1]}-{broken[2]}"
        is_compound = compound in whole or (plain_word not in whole and min(map(len, broken.groups())) > 3)
        return compound if is_compound else plain_word

    sentence = re.sub(r"\b([A-Za-z]+)-\r?\n([a-z]+)", joined, sentence).translate(_LAYOUT).replace("**", "")
    return " ".join(re.sub(r"(?<=\d)·(?=\d)", ".", plain(sentence)).split())
