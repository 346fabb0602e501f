"""Arithmetic and a model whose answers are set, combined into findings."""

import functools
import types

import pytest
from records import EXAMPLE, study

from nli4ct_jax import load_trial
from nli4ct_jax.checking.by_parts import check_parts
from nli4ct_jax.checking.retrieval import Retriever
from nli4ct_jax.core.claim import Claim
from nli4ct_jax.engine.ensemble import Probabilities
from nli4ct_jax.sources.registry.render import render

TRIAL = render(study(), "the test")
YES, NO, SILENT, UNSURE = (
    Probabilities(p, None, neutral) for p, neutral in ((0.99, 0.5), (0.01, 0.01), (0.01, 0.99), (0.4, 0.4))
)
TWO = "Diarrhoea was more common on zorvatinib, and anaemia was rarer"


retriever = functools.cache(Retriever)


def check(text, *readings, trial=TRIAL):
    answers = types.SimpleNamespace(probabilities=readings)
    reader = types.SimpleNamespace(probabilities=lambda pairs, counted_as: answers)
    return check_parts([Claim("1", text, (trial,))], retriever(), reader, None)[0]


@pytest.mark.parametrize(
    ("readings", "status"),
    [
        ((YES, YES), "supported"),
        ((YES, NO), "contradicted"),
        ((UNSURE, NO), "contradicted"),
        ((YES, SILENT), "partly_supported"),
        ((SILENT, SILENT), "not_mentioned"),
        ((YES, UNSURE), "uncertain"),
    ],
)
def test_parts_combine(readings, status):
    found = check(TWO, *readings)
    assert (found.status, found.prediction.verdict == "Entailment") == (status, status == "supported")


def test_the_conflicting_parts_lines_come_first_in_both_arms():
    found = check(TWO, YES, NO)
    assert {each.line.text for each in found.evidence[:2]} == {
        "Anaemia 2/50 (4.00%), serious",
        "Anaemia 0/40 (0.00%), serious",
    }
    assert (found.section, found.parts[1].calculation.startswith("More common in zorvatinib")) == (
        "Adverse Events",
        True,
    )


@pytest.mark.parametrize("text", ["Median OS was 18.5 vs 9.5 months (HR 0.75)", "Diarrhoea lasted 4.5 days"])
def test_no_model_makes_a_claim_supported_while_a_figure_is_not_accounted_for(text):
    found = check(text, YES)
    assert (found.status != "supported", found.prediction.entailment_probability <= 0.5) == (True, True)


def test_a_figure_of_something_else_is_no_contradiction_and_the_nearest_is_shown():
    found = check("Among smokers, median OS was 12.1 months with placebo", SILENT)
    assert (found.status, found.parts[0].calculation) == (
        "not_mentioned",
        "claim 12.1 months for Placebo, record 9.5 months for Placebo",
    )


@pytest.mark.parametrize(
    ("named", "status"),
    [
        ("overall survival", "supported"),
        ("progression-free survival", "contradicted"),
        ("a composite of overall survival or progression-free survival", "supported"),
    ],
)
def test_an_outcome_that_is_wrongly_called_primary_contradicts(named, status):
    trial = load_trial(EXAMPLE / "example.json")
    assert check(f"The primary endpoint was {named}.", YES, trial=trial).status == status


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("Median OS was 18.5 months with zorvatinib", "supported"),
        ("Median OS was 18.5 months with pembrolizumab", "uncertain"),
        ("Patients did not receive pembrolizumab", "supported"),
    ],
)
def test_nothing_is_affirmed_of_a_drug_that_the_record_lacks(text, status):
    assert check(text, YES).status == status
