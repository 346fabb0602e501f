"""Tables of results. The outcomes and units are real, and the values drawn anew near a real one."""

import random
import re

from nli4ct_jax.sources import shape
from nli4ct_jax.training.generation.grid import Arm, Cell, Grid, Pair, Places, Row, draw_arms, in_sentence
from nli4ct_jax.training.generation.material import Material, Outcome


def outcome_grid(rng: random.Random, material: Material, is_record: bool, is_long: bool) -> Grid:
    arms = draw_arms(rng, material, 0, 1, titled=True, most=3 if is_record else 2)
    grid = Grid([[]])
    drawn = rng.sample(material.outcomes, min(len(material.outcomes), 6))
    outcomes: list[Outcome] = []
    for outcome in drawn:  # Two that share their leading words could be taken for each other.
        if all(len(_words(outcome.title) & _words(other.title)) < 2 for other in outcomes):
            outcomes.append(outcome)
    count = 1 if not is_record else min(rng.randint(2, 3) if is_long else rng.randint(1, 2), 6 // len(arms))
    for number, outcome in enumerate(outcomes[:count]):
        _outcome(rng, grid, arms, outcome, is_record, "Secondary" if number else rng.choice(["Primary", "Secondary"]))
    if count == 1:
        analysed = Row(None, ["were analysed", "were analyzed", "were included in the analysis"])
        places = [index for index, line in enumerate(grid.lines[0]) if line.startswith(shape.ANALYSED)]
        for arm, index in zip(arms, places, strict=False):
            analysed.cells[arm] = Cell(arm.size, frozenset((0, index - back) for back in range(3)))
        grid.rows += [analysed] * bool(analysed.cells)
    if is_record and rng.random() < 0.3:
        _people(rng, grid, arms)
    grid.unlisted = [_row(rng, outcome, None) for outcome in outcomes[count:]]
    return grid


def _words(title: str) -> set[str]:
    return set(re.findall("[a-z]{3,}", title.lower())) - {"with", "participants", "the", "number", "percentage"}


def _row(rng: random.Random, outcome: Outcome, name: str | None) -> Row:
    noun = re.sub(r" ?\([^)]*\)", "", outcome.title) if rng.random() < 0.6 else outcome.title
    average = re.match("Median|Mean", outcome.measure)
    if average and average[0] not in noun and rng.random() < 0.7:
        noun = f"{average[0]} {noun}"
    noun = in_sentence(rng, noun) + (rng.choice([" ({})", " for {}", ", {},"]).format(name) if name else "")
    unit = outcome.unit.lower()
    return Row(noun, unit="%" if "percent" in unit and rng.random() < 0.8 else f" {unit}")


def _outcome(rng: random.Random, grid: Grid, arms: list[Arm], outcome: Outcome, is_record: bool, kind: str) -> None:
    over = grid.write(0, shape.OUTCOME, outcome.title)
    grid.write(
        0,
        f"{shape.TIME_FRAME} {outcome.time_frame}",
        *[f"{shape.OUTCOME_TYPE} {kind}"] * (rng.random() < is_record / 2),
    )
    names: list[str | None] = [*outcome.rows[: rng.randint(2, 4)]] or [None]
    rows = [_row(rng, outcome, name) for name in names]
    decimals = min(len(outcome.typical.partition(".")[2]), 2)
    unit = outcome.unit.lower()
    for arm in arms:
        headings = grid.open_group(shape.RESULTS, arm)
        # The verdict pass often reads values without the lines between them.
        if not is_record or rng.random() < 0.6:
            grid.write(0, f"{shape.ANALYSED} {arm.size}", outcome.measure)
        elif arm == arms[0]:
            grid.write(0, outcome.measure)
        for name, row in zip(names, rows, strict=True):
            value = (float(outcome.typical) or 5) * rng.uniform(0.4, 1.8)
            if "percent" in unit and "change" not in unit:
                value = rng.uniform(1, 99)
            elif re.search("participants|patients|subjects", unit) and not decimals:
                value = rng.randint(0, arm.size)
            value = round(value, decimals) + 0.0
            written = f"{value:.{decimals}f}"
            if re.search("Interval|Range", outcome.measure):
                low, high = sorted(value * rng.uniform(*span) for span in ((0.6, 0.95), (1.05, 1.4)))
                written += f" ({low:.{decimals}f} to {high:.{decimals}f})"
            elif "Standard" in outcome.measure:
                written += f" ({abs(value) * rng.uniform(0.1, 0.6):.2f})"
            line = f"{name}: {written}" if name else written
            line = f"{shape.UNIT} {outcome.unit}  {line}" if name == names[0] else line
            row.cells[arm] = Cell(value, over | headings | grid.write(0, line))
    grid.rows += rows
    if is_record and len(arms) == 2 and rng.random() < 0.25:
        _analysis(rng, grid, arms, in_sentence(rng, outcome.title), over)


def _analysis(rng: random.Random, grid: Grid, arms: list[Arm], noun: str, over: Places) -> None:
    is_significant = rng.random() < 0.5
    ratio = round(rng.uniform(0.35, 0.7) if is_significant else rng.uniform(0.85, 1.15), 2)
    p = round(10 ** rng.uniform(*((-3.9, -1.4) if is_significant else (-1.1, -0.02))), 4)
    interval = f"95% CI {ratio * 0.78:.2f} to {ratio * 1.28:.2f}"
    line = f"{arms[0].title} vs {arms[1].title}: Hazard Ratio (HR) {ratio} ({interval}); p = {p}"
    evidence = over | grid.write(0, shape.ANALYSIS, line)
    other = round(ratio * rng.choice([0.5, 0.7, 1.4, 1.9]), 2)
    form = rng.choice(
        ["the difference in {} was {}statistically significant", "{} was {}significantly different between the arms"]
    )
    significant, not_so = form.format(noun, ""), form.format(noun, "not ")
    texts = [
        [f"the hazard ratio for {noun} was {each}" for each in (ratio, other)],
        [significant, not_so] if is_significant else [not_so, significant],
    ]
    grid.pairs += [Pair.of(each, evidence) for each in texts]


def _people(rng: random.Random, grid: Grid, arms: list[Arm]) -> None:
    """Enrolment, and baseline characteristics or the flow of participants."""
    total = sum(arm.size for arm in arms) + rng.randint(0, 9)
    evidence = grid.write(0, shape.ENROLMENT, f"{shape.ENROLLED} {total} (actual)")
    form = rng.choice(["the trial enrolled {} patients", "{} participants were enrolled", "{} people took part"])
    wrong = rng.choice([total + rng.randint(total // 3, total), total // 2])
    grid.pairs.append(Pair.of(map(form.format, (total, wrong)), evidence))
    reason = rng.choice(["Adverse Event", "Death", "Lost to Follow-up", "Withdrawal by Subject", "Lack of Efficacy"])
    block, rows = rng.choice([
        (shape.BASELINE, {
            "Age, Continuous: {} (9.4) years; Mean (Standard Deviation)": Row("mean age", unit=" years"),
            "Sex: Female, Male - Female: {} Participants": Row(None, ["were female", "were women"]),
            "Sex: Female, Male - Male: {} Participants": Row(None, ["were male", "were men"]),
        }),
        (shape.FLOW, {
            "Completed: {}": Row(None, ["completed the study", "finished the trial"]),
            "Not completed: {}": Row(None, ["did not complete the study", "dropped out"]),
            f"Not completed because of {reason}: {{}}": Row(None, [f"left the study because of {reason.lower()}"]),
        }),
    ])  # fmt: skip
    for arm in arms:
        headings, part = grid.open_group(block, arm), rng.randint(1, arm.size - 1)
        split = [part, arm.size - part]
        values = (
            [round(rng.uniform(35, 75), 1), *split] if block == shape.BASELINE else [*split, rng.randint(0, split[1])]
        )
        grid.write(0, f"{'Number of Participants' if block == shape.BASELINE else 'Started'}: {arm.size}")
        for (line, row), value in zip(rows.items(), values, strict=True):
            row.cells[arm] = Cell(value, headings | grid.write(0, line.format(value)))
    grid.rows += rows.values()
