import pytest

from nli4ct_jax.checking.parts import clauses


@pytest.mark.parametrize(
    "parts",
    [
        ["Fever was common", ", and ", "rash was rare"],
        ["PFS was longer (HR 0.5; p was 0.01)", "; ", "OS did not differ"],
        ["Men could enrol", ", whereas ", "women who were pregnant could not"],
        ["Nausea and vomiting were more common, and so was anaemia"],
        ["PFS was 9 months with the drug and 5 months with placebo"],
        ["Patients who were pregnant and had diabetes were excluded"],
        ["Patients were excluded if they had asthma but were not smokers"],
        ["They were screened and treated at home"],
        ["It compared efficacy and safety with placebo followed by an open period"],
        ["The drug did not extend survival, but fewer patients had serious events"],
        ["In this randomised study at sites in China and Thailand, adults were enrolled"],
    ],
    ids=lambda parts: parts[0],
)
def test_only_clauses_that_stand_alone_are_split_off(parts):
    assert [each.text for each in clauses("".join(parts))] == parts[::2]


def test_a_second_verb_keeps_its_subject():
    found = clauses("Alectinib prolonged survival and halved the rate of events")
    assert [each.text for each in found] == ["Alectinib prolonged survival", "Alectinib halved the rate of events"]


@pytest.mark.parametrize(
    ("claim", "second"),
    [
        (
            "In the placebo group, nausea occurred in 24% and rash occurred in 59%",
            "In the placebo group, rash occurred in 59%",
        ),
        ("Fever was more common on the drug, and rash was rarer.", "rash was rarer on the drug"),
    ],
)
def test_a_later_clause_keeps_its_arm(claim, second):
    assert clauses(claim)[1].text == second
