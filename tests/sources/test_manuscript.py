"""Texts to audit: their formats, their abstract and their sentences."""

import io

import docx
import pypdf
import pytest
from matplotlib.figure import Figure

from nli4ct_jax.core.errors import UserError
from nli4ct_jax.core.trial import Trial
from nli4ct_jax.sources.manuscript import Manuscript, manuscript_of

SENTENCES = [
    "We enrolled 510 pts. from 20 sites.",
    "Median PFS was 8.7 vs. 7.9 months (95% CI 0.5-0.9; p=.03).",
    "The hazard ratio was 0·73.",
    "Results were consistent in NCT00000001.",
]


def sentences(manuscript):
    return [claim.text for claim in manuscript.claims(Trial("T"), manuscript.span())]


@pytest.mark.parametrize(
    "layout",
    [
        "{} {} {} {}",
        "METHODS: {} RESULTS {} {} Conclusions and Relevance: {}",
        "# Abstract\r\n\r\n**Methods:** {}\r\n\r\nFindings\r\n{}\r\n{}\r\n## Interpretation\r\n{}\r\n",
    ],
)
def test_sentences_survive_abbreviations_headings_and_line_ends(layout):
    text = layout.format(*SENTENCES).replace("8.7 vs", "8.7\nvs")
    claims = Manuscript(text).claims(Trial("T"), (0, len(text)))
    assert [" ".join(text[slice(*claim.span)].split()) for claim in claims] == SENTENCES
    assert (claims[2].text, claims[2].preceding.endswith("p=.03).")) == ("The hazard ratio was 0.73.", True)


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_files_line_ends_do_not_matter(end):
    manuscript = manuscript_of(f"# A trial{end}{end}Methods: It was open.{end}Results: It failed.".encode(), "a.md")
    assert [claim.text for claim in manuscript.claims(Trial("T"), manuscript.span())] == ["It was open.", "It failed."]


def test_signs_of_inequality_are_no_brackets():
    text = "It was <45% in all. None died. Some were >3 years old."
    assert len(Manuscript(text).claims(Trial("T"), (0, len(text)))) == 3


def pdf(lines):
    figure, content = Figure(), io.BytesIO()
    for number, line in enumerate(lines):
        figure.text(0, 0.9 - number / 10, line)
    figure.savefig(content, format="pdf")
    return content.getvalue()


def word(lines):
    document, content = docx.Document(), io.BytesIO()
    for line in lines:
        document.add_paragraph(line)
    document.save(content)
    return content.getvalue()


def encrypted():
    writer, content = pypdf.PdfWriter(io.BytesIO(pdf(SENTENCES))), io.BytesIO()
    writer.encrypt("secret", algorithm="AES-256")
    writer.write(content)
    return content.getvalue()


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.pdf", pdf),
        ("a.DOCX", word),
        ("a.txt", lambda lines: "\n".join(lines).encode("utf-16")),
        ("a.md", lambda lines: " ".join(lines).encode("cp1252")),
    ],
)
def test_every_format_gives_the_same_sentences(name, write):
    assert sentences(manuscript_of(write(SENTENCES), name)) == sentences(Manuscript(" ".join(SENTENCES)))


@pytest.mark.parametrize(
    ("name", "write", "message"),
    [
        ("a.pdf", lambda: pdf([]), "probably scanned"),
        ("a.pdf", encrypted, "is encrypted"),
        ("a.pdf", lambda: pdf(SENTENCES)[:300], "is damaged"),
        ("a.docx", lambda: word(SENTENCES)[:300], "is damaged"),
        ("a.docx", lambda: b"\xd0\xcf\x11\xe0", "is encrypted"),
        ("a.rtf", lambda: b"text", "read from .txt, .md, .docx, .pdf"),
        ("a.txt", lambda: b" \n", "is empty"),
        ("a.txt", lambda: b"word " * 70_000, "limit of 300,000 characters"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(name, write, message):
    with pytest.raises(UserError, match=message):
        manuscript_of(write(), name)


def test_of_a_full_paper_only_the_abstract_is_taken():
    abstract = "Background\n{}\nMethods\n{}\nResults\n{}\nConclusions\n{}\n".format(*SENTENCES)
    paper = Manuscript(f"A Title\nAuthors\nAbstract\n{abstract}1. Introduction\n" + "Cancer is common. " * 600)
    assert (len(sentences(paper)), paper.span(is_whole=True)) == (4, (0, len(paper.text)))
    with pytest.raises(UserError, match="No abstract was found"):
        Manuscript("Cancer is common. " * 600).span()


@pytest.mark.parametrize(
    ("text", "message"), [("None here.", "no NCT number"), ("NCT00000001, nct 00000002", "several")]
)
def test_the_trial_is_taken_from_the_text_only_if_it_names_one(text, message):
    assert Manuscript("NCT00000001 (NCT 00000001)").trial_id() == "NCT00000001"
    with pytest.raises(UserError, match=message):
        Manuscript(text).trial_id()


@pytest.mark.parametrize(
    "text",
    [
        "Overall survival was long\nRash was rare",
        "1. Overall survival was long\n2. Rash was rare",
        "Overall sur-\nvival was long.12,13 Rash was rare.",
    ],
)
def test_lists_citations_and_hyphenation(text):
    assert [each.rstrip(".") for each in sentences(Manuscript(text))] == ["Overall survival was long", "Rash was rare"]


def test_a_table_that_is_taken_for_a_sentence_is_split():
    assert max(map(len, sentences(Manuscript("Rash 12 (3.4) 56 (7.8) " * 200)))) < 700
