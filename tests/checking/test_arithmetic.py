"""Figures against rows: rounding, units, derived numbers and the order of arms."""

import hypothesis
import pytest
from hypothesis import strategies as st
from records import study

from nli4ct_jax.checking import notes
from nli4ct_jax.checking.arithmetic import compare
from nli4ct_jax.checking.comparison import is_slip
from nli4ct_jax.checking.figures import figures_in, without_enrolment_dates
from nli4ct_jax.checking.owners import Sentence
from nli4ct_jax.checking.quantities import is_significant
from nli4ct_jax.checking.rows import Row, rows_of
from nli4ct_jax.core.trial import Cell, Line, Topic
from nli4ct_jax.sources.registry.render import render

ROWS = rows_of(render(study(), "the test"))
SURVIVAL = [row for row in ROWS if row.topic in ("outcome", "analysis") and row.context == "Overall Survival"]
DIARRHOEA = [row for row in ROWS if row.topic == "other_event"]


def row(values, **fields):
    cells = [Cell("table", "row", "Measure", value, arms=(arm,), **fields) for arm, value in values.items()]
    return Row(
        tuple(Line(str(i), "Results", i, "", Topic.OUTCOME, cell=cell) for i, cell in enumerate(cells)), "Measure"
    )


def answers(text, rows, preceding=""):
    return [each.answer.name.lower() for each in compare(Sentence(text, preceding), rows)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("HR 0·73; 95% CI 0.5-0.9; p=.03", "ratio 0.73, limit 0.5, limit 0.9, p_value 0.03"),
        ("Fifty-five of the 62 patients, or 88.7%", "value 55, size 62, percent 88.7"),
        ("a change of −1.5 (SD 2) at week 12 in COVID-19", "value -1.5, spread 2, label 12"),
        (
            "two thousand, 20% (CI 15 to 25), 1,234.5 or 1,510.",
            "value 2000, percent 20, limit 15, limit 25, value 1234.5, value 1510",
        ),
        (
            "two and a half years, 44-49%, and 5 at 6 months in 46",
            "value 2.5, percent 44, percent 49, value 5, label 6, value 46",
        ),
        ("odds ratio 2.78, 1.25–6.78; p=0.011", "ratio 2.78, limit 1.25, limit 6.78, p_value 0.011"),
        ("3.6 per 100 person-years, or 40 mL/min/1.73 m2", "value 3.6, label 100, value 40"),
        ("about two-thirds, 1 in 5, and twice as many", "percent 66.6667, percent 20, multiple 2"),
        (
            "1,062 were randomised 2:1 (n=708) in a double-blind 6-month trial",
            "value 1062, allocation 0, size 708, label 6",
        ),
    ],
)
def test_figures_and_their_roles(text, expected):
    assert ", ".join(f"{each.role.name.lower()} {each.value:g}" for each in figures_in(text)) == expected


@pytest.mark.parametrize(
    ("text", "rows", "expected"),
    [
        ("OS was 18.5 vs 9.5 months (HR 0.61; 95% CI 0.4-0.9; p<0.01)", SURVIVAL, ["matches"] * 6),
        ("OS was 18.5 vs 9.5 months (HR 0.75)", SURVIVAL, ["matches", "matches", "conflicts"]),
        ("It cut the risk of death by 39%", SURVIVAL[::-1], ["matches"]),
        ("Compared with placebo, zorvatinib gave an OS of 18.5 vs 9.5 months", SURVIVAL, ["matches"] * 2),
        ("Compared with placebo, zorvatinib gave an OS of 9.5 vs 18.5 months", SURVIVAL, ["conflicts"] * 2),
        ("OS was longer than with placebo (18.5 vs 9.5 months)", SURVIVAL, ["matches"] * 2),
        ("It prolonged OS by 5 months", SURVIVAL, ["conflicts"]),
        ("OS differed (p<0.05)", SURVIVAL[::-1], ["matches"]),
        ("OS differed (p<0.001)", SURVIVAL[::-1], ["open"]),
        ("OS did not differ (p>0.05)", SURVIVAL[::-1], ["conflicts"]),
        ("In the placebo group 31 patients had it", DIARRHOEA, ["conflicts"]),
        ("They lived 9 months longer", SURVIVAL, ["matches"]),
        ("OS was 1.5 years with zorvatinib", SURVIVAL, ["matches"]),
        ("OS was 18.5 weeks with zorvatinib", SURVIVAL, ["conflicts"]),
        ("62% on zorvatinib had diarrhoea", DIARRHOEA, ["matches"]),
        ("62% on placebo had diarrhoea", DIARRHOEA, ["conflicts"]),
        ("38% on zorvatinib had diarrhoea", DIARRHOEA, ["conflicts"]),
        ("38% on zorvatinib had no diarrhoea", DIARRHOEA, ["matches"]),
        ("In all, 40 of 90 patients had it", DIARRHOEA, ["matches", "matches"]),
        ("Fewer than a quarter of those on placebo had it", DIARRHOEA, ["matches"]),
        ("It was nearly three times as common", DIARRHOEA, ["matches"]),
        ("It occurred at 12 centres", DIARRHOEA, ["unaccounted"]),
        ("It lasted 4.5 days", DIARRHOEA, ["unaccounted"]),
        ("Its rate ratio was 0.97 (95% CI 0.52 to 1.83)", SURVIVAL[:1], ["unaccounted"] * 3),
        ("OS differed (p=0.004), and so did PFS (p=0.31)", SURVIVAL[::-1], ["matches", "unaccounted"]),
        ("OS was shorter with zorvatinib (18.5 vs 9.5 months)", SURVIVAL, ["matches", "matches", "conflicts"]),
        ("OS was longer with zorvatinib (18.5 vs 9.5 months)", SURVIVAL, ["matches"] * 2),
        ("OS was no shorter with zorvatinib (18.5 vs 9.5 months)", SURVIVAL, ["matches"] * 2),
        ("The disease control rate was 62%", DIARRHOEA, ["matches"]),
        ("It was 62% in the control group", DIARRHOEA, ["conflicts"]),
        ("The placebo-corrected rate was 62%", DIARRHOEA, ["matches"]),
        ("It was 62% in the betanib-placebo group", DIARRHOEA, ["matches"]),
        ("Of those with a score of 45% or higher, few had it", DIARRHOEA, ["open"]),
        ("It was a phase III trial", DIARRHOEA, ["open"]),
    ],
)
def test_arithmetic_answers_or_abstains(text, rows, expected):
    assert answers(text, rows) == expected


@pytest.mark.parametrize(
    ("true", "false"),
    [
        ("It was over twice as common with zorvatinib", "It was over twice as common with placebo"),
        ("It was under half as common on placebo", "It was under half as common on the drug as on placebo"),
        ("Zorvatinib more than doubled it", "With placebo it was three times that with zorvatinib"),
        ("It was rarer than with the kinase inhibitor (22.5% vs 62%)", "It was 22.5% in both groups"),
        (
            "It differed with Zorvex as with placebo (62% vs 22.5%)",
            "It differed with Zorvex as with placebo (22.5% vs 62%)",
        ),
        ("It was 62% vs 22.5% on the drug vs placebo", "It was 22.5% vs 62% on the drug vs placebo"),
        ("It affected 62% on the drug, and far fewer than that on placebo", "It affected 62% on placebo"),
        ("It affected over 40% of patients", "It affected more than half of the patients"),
        ("It was reported by 44% of patients", "It was reported by 39.5% of patients"),
        ("Non-serious diarrhoea affected 62% on zorvatinib", "Non-serious diarrhoea affected 38% on zorvatinib"),
        ("All but 19 on zorvatinib had it", "All but 31 on zorvatinib had it"),
    ],
)
def test_wording_decides_which_of_a_rows_numbers_a_figure_may_be(true, false):
    assert set(answers(true, DIARRHOEA)) == {"matches"}
    assert "conflicts" in answers(false, DIARRHOEA)


@pytest.mark.parametrize(
    ("true", "false", "arms"),
    [
        ("It was 14.2 in arm A", "It was 11.6 in arm A", ("Arm A", "Arm B")),
        ("It was 12.9 with alphamab", "It was 11.6 with alphamab", ("Alphamab 5 mg", "Placebo", "Alphamab 9 mg")),
        (
            "It was 14.2, 11.6 and 12.9 with alphamab 1, 5 and 20 mg, respectively",
            "It was 14.2, 12.9 and 11.6 with alphamab 1, 5 and 20 mg, respectively",
            ("Alphamab 1 mg", "Alphamab 5 mg", "Alphamab 20 mg"),
        ),
        ("In the core study it was 14.2", "It was 14.2 on placebo", ("Alphamab Core", "Placebo Core", "Extension")),
        ("With alphamab it went from 11.6 to 14.2", "With alphamab it was 11.6 vs 14.2", ("Alphamab", "Placebo")),
    ],
)
def test_arms_are_told_by_letter_by_drug_and_by_a_list_of_doses(true, false, arms):
    rows = [row(dict(zip(arms, ("14.2", "11.6", "12.9"), strict=False)))]
    assert set(answers(true, rows)) == {"matches"}
    assert "conflicts" in answers(false, rows)


def test_an_arm_that_is_named_in_passing_does_not_set_the_order():
    text = "Before placebo was stopped, it affected 31 (62%) given zorvatinib and nine (22.5%) given placebo"
    assert answers(text, DIARRHOEA) == ["matches"] * 4
    text = "Loose stools (62% vs 22.5%) and diarrhoea (62% vs 22.5%) were more common with zorvatinib"
    assert answers(text, DIARRHOEA) == ["matches"] * 4


def test_an_arms_size_is_its_own():
    rows = [row({"STI-1": "28", "Placebo": "31"}, is_count=True)]
    assert answers("They got alphamab (n=28) or placebo (n=31)", rows) == ["matches"] * 2
    assert answers("They got alphamab (n=31) or placebo (n=28)", rows) != ["matches"] * 2


def test_a_limit_is_no_estimate_and_is_of_its_estimates_arm():
    assert answers("Median OS was 23 months", SURVIVAL) == ["conflicts"]
    assert answers("The upper limit was 23 months", SURVIVAL) == ["matches"]
    assert answers("OS was 18.5 months (95% CI 7 to 23) with zorvatinib", SURVIVAL)[1] == "conflicts"


def test_a_figure_after_an_events_name_is_of_that_event():
    rows = [each for each in ROWS if each.topic == "serious_event"]
    assert answers("Diarrhoea occurred in 12% and anaemia in 4%", rows) == ["matches"] * 2
    assert "matches" not in answers("Diarrhoea occurred in 4% and anaemia in 12%", rows)


def test_a_change_has_a_sign():
    rows = [row({"Alphamab": "-3.4", "Placebo": "1.9"})]
    assert answers("It fell by 3.4 with alphamab", rows) == ["matches"]
    assert answers("It rose by 3.4 with alphamab", rows) == ["conflicts"]
    assert answers("It changed by -1.9 with placebo", rows) == ["conflicts"]


def test_an_interval_holds_zero_whichever_arm_is_subtracted():
    cell = Cell("t", "r", "m", "5.0", arms=("A", "B"), statistic="Mean Difference", interval=("-2.2", "12.2"))
    rows = [Row((Line("0", "Results", 0, "", Topic.ANALYSIS, cell=cell),), "")]
    assert answers("The difference was -5.0 (95% CI -12.2 to 2.2)", rows) == ["matches"] * 3
    assert answers("The difference was 5.0% (95% CI -2.2 to 12.2)", rows) == ["matches"] * 3
    assert answers("The difference was 5.0 (95% CI 2.2 to 12.2)", rows) == ["matches", "conflicts", "matches"]


@pytest.mark.parametrize(
    "text", ["It was alike in the two arms", "It was common with a CDK4/6 inhibitor", "It was common with exon 19 lost"]
)
def test_a_number_that_counts_no_participants_never_conflicts(text):
    assert "conflicts" not in answers(text, DIARRHOEA)


def test_the_model_is_not_asked_when_enrolment_ended():
    assert without_enrolment_dates("From May 2009 to Feb 7, 2012, 242 men were randomised") == "242 men were randomised"
    assert without_enrolment_dates(ran := "The trial ran from May 2009 to June 2012") == ran


def test_it_shows_its_work():
    [ratio], [share] = compare(Sentence("HR 0.75"), SURVIVAL[::-1]), compare(Sentence("62% on placebo"), DIARRHOEA)
    assert str(ratio) == "claim 0.75, record Hazard Ratio (HR) 0.61"
    assert str(share) == "claim 62% for Placebo, record 9/40 = 22.5% for Placebo"


@hypothesis.given(st.integers(1000, 999_999), st.integers(0, 3))
def test_a_figure_matches_exactly_the_values_that_round_to_it(ten_thousandths, digits):
    value = ten_thousandths / 10_000
    rows = [row({"Drug": f"{value:.4f}"})]
    assert answers(f"It was {value:.{digits}f}", rows) == ["matches"]
    assert answers(f"It was {value + 2 * 10**-digits:.{digits}f}", rows) == ["conflicts"]


@hypothesis.given(
    st.integers(2, 400), st.sampled_from([("weeks", "days", 7), ("years", "months", 12), ("g", "mg", 1000)])
)
def test_units_are_converted(amount, conversion):
    large, small, factor = conversion
    rows = [row({"Drug": f"{amount}.000"}, unit=large)]
    assert answers(f"It was {amount * factor} {small}", rows) == ["matches"]
    assert answers(f"It was {amount} {small}", rows) == ["conflicts"]


WORDINGS = [
    "It was {x} with {a} and {y} with {b}",
    "With {a} it was {x}, and with {b} {y}",
    "It was {x} and {y} with {a} and {b}, respectively",
    "For {a} vs {b} it was {x} vs {y}",
    "With {a} it was {x} vs {y}",
]


@hypothesis.given(
    st.lists(st.integers(10, 999), min_size=2, max_size=2, unique=True),
    st.sampled_from(WORDINGS),
    st.permutations(["Zorvatinib + Docetaxel", "Placebo + Docetaxel"]),
)
def test_each_figure_must_be_given_to_its_own_arm_whatever_the_tables_order(values, wording, titles):
    x, y = (f"{value / 10}" for value in values)
    rows = [row({title: x if "Zorv" in title else y for title in titles})]
    assert "conflicts" not in answers(wording.format(x=x, y=y, a="zorvatinib", b="placebo"), rows)
    assert "conflicts" in answers(wording.format(x=y, y=x, a="zorvatinib", b="placebo"), rows)


def test_the_order_of_arms_carries_forward():
    before = "We assigned patients to zorvatinib or placebo. They were followed for years."
    assert answers("OS was 18.5 vs 9.5 months", SURVIVAL, before) == ["matches"] * 2
    assert answers("OS was 9.5 vs 18.5 months", SURVIVAL, before) == ["conflicts"] * 2
    mixed = f"Placebo was matched to zorvatinib. {before}"
    assert answers("OS was 9.5 vs 18.5 months", SURVIVAL, mixed) == ["matches"] * 2
    assert answers("OS was 9.5 vs 18.5 months", SURVIVAL) == ["matches"] * 2


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"p_value": "0.049"}, True),
        ({"p_value": "0.05"}, False),
        ({"p_value": "<0.05"}, True),
        ({"p_value": "<0.1"}, None),
        ({"statistic": "Hazard Ratio", "interval": ("0.8", "1.1")}, False),
        ({"statistic": "Difference in duration", "interval": ("0.8", "1.1")}, True),
    ],
)
def test_significance(fields, expected):
    assert is_significant(Cell("t", "r", "m", "1", arms=("A", "B"), dispersion="95% CI", **fields)) is expected


def test_the_largest_row_is_found_only_where_a_part_ranks_rows():
    anaemia = next(each for each in ROWS if each.name == "Anaemia")
    largest = notes.largest_rows("Anemia was the most common serious event", anaemia, ROWS, [])
    assert notes.ranking(largest) == "The most common is Diarrhoea, ahead of Anaemia"
    assert notes.largest_rows("Anemia was common", anaemia, ROWS, []) == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("It was 14.2 with Alphamab and 11.6 with Placebo", False),
        ("It was 11.6 with Alphamab and 14.2 with Placebo", True),
        ("It was 17.9 with Alphamab and 11.6 with Placebo", True),
        ("It was 17.9 with Alphamab and 12.8 with Placebo", False),
    ],
)
def test_a_slip_is_one_wrong_figure_or_two_swapped(text, expected):
    assert is_slip(compare(Sentence(text), [row({"Alphamab": "14.2", "Placebo": "11.6"})])) == expected


@pytest.mark.parametrize(
    ("text", "arms", "before"),
    [
        ("It was {x} with CE+V and {y} with CE+P", ("Arm D (Veliparib)", "Arm E (Placebo)"), ""),
        ("It was {x} in the EVR-I group and {y} in the EVR-D group", ("Immediate Drug", "Delayed Drug"), ""),
        ("It was {x} with the combination and {y} with monotherapy", ("Alphamab, Betanib", "Alphamab"), ""),
        ("With alphamab vs placebo, pain was 3.3 vs 3.4 and it was {x} vs {y}", ("Alphamab", "Placebo"), ""),
        ("Neither pain (3.3 vs 3.4) nor it ({x} vs {y}) differed", ("Alphamab", "Placebo"), "Alphamab or placebo."),
    ],
)
def test_swapped_arms_are_found_under_short_labels_and_in_lists(text, arms, before):
    rows = [row(dict(zip(arms, ("14.2", "11.6"), strict=True)))]
    slips = [is_slip(compare(Sentence(text.format(x=x, y=y), before), rows)) for x, y in ((14.2, 11.6), (11.6, 14.2))]
    assert slips == [False, True]


def test_two_limits_name_the_estimate_before_them():
    rows = [row({"Drug": "4.20"}, interval=("0.47", "7.93"))]
    assert is_slip(compare(Sentence("It rose by 6.8 (95% CI 0.5-7.9), and pain by 55"), rows))
    assert not is_slip(compare(Sentence("It rose by 6.8 (95% CI 1.5-9.9), and pain by 55"), rows))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The HR was 0.61 (95% CI 0.51 to 0.72)", True),
        ("The HR was 0.61 (80% CI 0.51 to 0.72)", False),
    ],
)
def test_a_wrong_interval_is_a_slip_only_at_the_records_level(text, expected):
    assert is_slip(compare(Sentence(text), SURVIVAL[::-1])) == expected


def test_some_arms_may_be_pooled():
    rows = [row({"Low": "4", "High": "9", "Placebo": "7"}, is_count=True, denominator=205)]
    assert answers("It affected 13 (3.2%) on the drug", rows) == ["matches"] * 2
