"""Which rows are found, with the shipped ranker and the real sentence encoder."""

import pytest
from records import study

from nli4ct_jax.checking.mentions import unmentioned
from nli4ct_jax.checking.retrieval import Retriever
from nli4ct_jax.sources.nli4ct import trial_of_sections
from nli4ct_jax.sources.registry.render import render

TRIAL = render(study(filler=200), "the test")


@pytest.fixture(scope="module")
def retriever():
    return Retriever()


@pytest.mark.parametrize(
    ("claim", "line"),
    [
        ("Median OS was 18.5 months", "Unit of Measure: months  18.5 (15 to 23)"),
        ("Patients on zorvatinib lived longer", "Unit of Measure: months  9.5 (7 to NA); Not reached"),
        ("Two patients were seriously anemic", "Anaemia 2/50 (4.00%), serious"),
        ("Expectant mothers could not take part", "Pregnancy"),
        ("Ninety people took part", "Participants enrolled: 90 (actual)"),
        ("SAEs were more common on the drug", "Total: 4/40 (10.00%), serious"),
    ],
)
def test_a_row_is_found_under_other_words_wherever_it_is(retriever, claim, line):
    best = list(retriever.retrieve(claim, TRIAL).rows)[:3]
    assert line in [each.text for row in best for each in row.lines]


def test_a_section_confines_the_search(retriever):
    assert {row.lines[0].section for row in retriever.retrieve("Median OS was 18.5", TRIAL, "Eligibility").rows} == {
        "Eligibility"
    }


def test_the_last_of_many_plain_lines_is_found(retriever):
    trial = trial_of_sections(
        "T", {"": [*(f"Visit {number} took place as planned" for number in range(500)), "Pyrexia was seen"]}
    )
    assert next(iter(retriever.retrieve("Some had a fever", trial).rows)).name == "Pyrexia was seen"


def test_only_a_shortlist_is_encoded_unless_the_trial_seems_silent(retriever, monkeypatch):
    asked, vectors = set(), retriever.encoder.vectors
    monkeypatch.setattr(retriever.encoder, "vectors", lambda texts: asked.update(texts) or vectors(texts))
    names = {row.name for row in retriever.index(TRIAL).rows}
    claim = "Median OS was 18.5 months"
    first = retriever.retrieve(claim, TRIAL)
    assert len(asked & names) < 140 < len(names)
    assert retriever.retrieve("The sponsor's shares rose on the stock exchange", TRIAL).silence > 0.5
    assert asked >= names
    assert retriever.retrieve(claim, TRIAL).rows == first.rows


@pytest.mark.parametrize(
    ("claim", "absent"),
    [
        ("Anemia was rarer with ZV-12 than with the control treatment", ()),
        ("Pembrolizumab caused Hair loss, a stroke and diarrhoea", ("Pembrolizumab", "Hair loss", "stroke")),
    ],
)
def test_drugs_and_events_that_the_record_lacks_are_listed(claim, absent):
    assert unmentioned(claim, [TRIAL]) == absent
