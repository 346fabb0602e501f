"""Cells and headings in NLI4CT's lines."""

from nli4ct_jax.checking.rows import rows_of
from nli4ct_jax.sources.nli4ct import trial_of_sections


def test_an_outcomes_values_become_cells_of_one_row():
    arm = ["  Overall Number of Participants Analyzed: 36", "  Median (95% Confidence Interval)"]
    results = [
        *("Outcome Measurement: ", "  Survival", "  Time to death.", "  Time frame: 3 years"),
        *("Results 1: ", "  Arm/Group Title: Drug", *arm, "  Unit of Measure: months  7.2        (4.1 to 10.0)"),
        *("Results 2: ", "  Arm/Group Title: Placebo", *arm, "  Unit of Measure: months  NA  [1]    (3.3 to NA)"),
    ]
    first, second = (line for line in trial_of_sections("T", {"Results": results}).lines if line.topic == "outcome")
    cell = first.cell
    assert (cell.measure, cell.arms, cell.value, cell.unit, cell.denominator) == (
        "Survival",
        ("Drug",),
        "7.2",
        "months",
        36,
    )
    assert (cell.interval, cell.time_frame, second.cell.row, second.cell.value) == (
        ("4.1", "10.0"),
        "3 years",
        cell.row,
        "NA",
    )
    assert [heading.index for heading in second.headings] == [0, 1, 3, 9, 10]


def test_a_footnotes_digit_is_no_part_of_a_count():
    events = ["Adverse Events 1:", "  Total: 3/11 (27.27%)", "  Anemia * 20/11 (0.00%)", "  Rash * [1]2/11 (18.18%)"]
    cells = [line.cell for line in trial_of_sections("T", {"Adverse Events": events}).lines[1:]]
    assert [(cell.measure, cell.value) for cell in cells] == [
        ("Any serious adverse event", "3"),
        ("Anemia", "0"),
        ("Rash", "2"),
    ]


def test_a_bare_title_and_a_plain_line_that_looks_like_a_heading_can_be_found():
    arm = trial_of_sections("T", {"Intervention": ["INTERVENTION 1: ", "  Supervised walking"]})
    text = trial_of_sections("T", {"": ["Time frame: 12 weeks"]})
    assert [row.name for trial in (arm, text) for row in rows_of(trial)] == [
        "Supervised walking",
        "Time frame: 12 weeks",
    ]
