"""Doses, the allocation ratio and the timeline, which are looked for in the whole record."""

import pytest

from nli4ct_jax.checking.arithmetic import compare
from nli4ct_jax.checking.comparison import is_slip
from nli4ct_jax.checking.owners import Sentence
from nli4ct_jax.checking.rows import Row
from nli4ct_jax.core.trial import Cell, Line, Topic


def prose(topic, text, context=""):
    return Row((Line(text, "Intervention", 0, "", topic),), text, context)


SIZES = [
    Cell("t", "r", "Number", size, arms=(arm,), is_count=True) for arm, size in (("Drug", "219"), ("Placebo", "109"))
]
ROWS = [
    prose(Topic.TREATMENT, "Three 20 mg zorvatinib tablets twice daily (total dose 60 mg)", "Zorvatinib"),
    prose(
        Topic.ARM,
        "Patients received 75 milligrams per square meter, and 8 mg of ondansetron, Q3W for 6 cycles",
        "Cisplatin",
    ),
    Row(tuple(Line(cell.value, "Results", 0, "", Topic.ENROLMENT, cell=cell) for cell in SIZES), "Number"),
    prose(
        Topic.RECRUITMENT, "527 were screened from 3 August 2016 to 5/16/2017, with a median follow-up of 9.6 months"
    ),
]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Zorvatinib was given at 20 mg twice daily", ["conflicts"]),
        ("Zorvatinib was given at 60 mg twice daily", ["matches"]),
        ("Zorvatinib came in 20 mg tablets", ["matches"]),
        ("They took 120 mg of zorvatinib a day", ["unaccounted"]),
        ("They had cisplatin (75 mg/m2)", ["matches"]),
        ("They had cisplatin (60 mg/m2)", ["conflicts"]),
        ("They had cisplatin, 140 mg in all", ["unaccounted"]),
        ("They had four 3-week cycles", ["conflicts"]),
        ("They had six cycles", ["matches"]),
        ("They had a median of 4 cycles", ["unaccounted"]),
        ("Of 572 patients who were screened, most joined", ["conflicts"]),
        ("They had cisplatin 75 mg/m2 every 6 weeks", ["matches", "conflicts"]),
        ("They had cisplatin 75 mg/m2 every 21 days", ["matches", "unaccounted"]),
        ("They had cisplatin 75 mg/m2, or cisplatin 50 mg/m2 if frail", ["matches", "unaccounted"]),
        ("They were assigned 2:1", ["matches"]),
        ("They were assigned 1:2", ["matches"]),
        ("They were assigned 1:1", ["conflicts"]),
        ("They were assigned 1:1:1", ["open"]),
        ("The drugs were mixed 1:1", ["open"]),
        ("It ran from Aug 3, 2016, to May, 2017", ["matches"] * 2),
        ("It ran until June\u00a02017", ["unaccounted"]),
        ("They were followed for a median of 9.6 months", ["matches"]),
        ("Median follow-up was 60 months (IQR 20-75)", ["unaccounted"] * 3),
    ],
)
def test_it_answers_or_abstains(text, expected):
    assert [each.answer.name.lower() for each in compare(Sentence(text), ROWS)] == expected


def test_a_wrong_phase_is_a_slip_only_where_it_is_this_trials():
    rows = [Row((Line("p", "Design", 0, "", Topic.PHASE, cell=Cell("t", "r", "Phase", "3")),), "Phase: phase 3")]
    texts = ("This was a phase 2 trial", "We built on an earlier phase 2 trial", "This was a phase III trial")
    assert [is_slip(compare(Sentence(text), rows)) for text in texts] == [True, False, False]
