"""The Results section: every outcome with its analyses, then baseline characteristics, participant flow and notes."""

from collections.abc import Iterator, Sequence

from nli4ct_jax.core.trial import RESULTS, Cell, Line, Topic
from nli4ct_jax.sources import shape
from nli4ct_jax.sources.registry import schema
from nli4ct_jax.sources.registry.groups import UNTITLED, Numbering, is_total
from nli4ct_jax.sources.registry.schema import spelled
from nli4ct_jax.sources.section import Section
from nli4ct_jax.sources.shape import bracketed, joined

_OUTCOMES = "resultsSection.outcomeMeasuresModule.outcomeMeasures"
_BASELINE, _FLOW = "resultsSection.baselineCharacteristicsModule", "resultsSection.participantFlowModule"
_UNMEASURED = "No measurements were reported."


def outcomes_in_order(results: schema.Results) -> list[tuple[int, schema.Measure]]:
    """With their places in the record. The primary ones come first, so that the section begins as NLI4CT's does."""
    return sorted(
        enumerate(results.outcome_measures_module.outcome_measures), key=lambda each: each[1].type != "PRIMARY"
    )


def results_lines(results: schema.Results, groups: Numbering) -> list[Line]:
    section, flow = Section(RESULTS), results.participant_flow_module
    for place, outcome in outcomes_in_order(results):
        _outcome(section, f"{_OUTCOMES}.{place}", outcome, groups)
    _baseline(section, results.baseline_characteristics_module, groups)
    _flow(section, flow, groups)
    limitations = results.more_info_module.limitations_and_caveats.description
    population = results.baseline_characteristics_module.population_description
    for path, label, text, topic in (
        (f"{_BASELINE}.populationDescription", "Baseline population:", population, Topic.RECRUITMENT),
        (f"{_FLOW}.recruitmentDetails", "Recruitment:", flow.recruitment_details, Topic.RECRUITMENT),
        (f"{_FLOW}.preAssignmentDetails", "Before assignment:", flow.pre_assignment_details, Topic.RECRUITMENT),
        ("resultsSection.moreInfoModule.limitationsAndCaveats", "Limitations:", limitations, Topic.LIMITATIONS),
    ):
        section.paragraphs(path, text, topic, label=label)
    return section.lines


def _outcome(section: Section, path: str, outcome: schema.Measure, groups: Numbering) -> None:
    above = section.heading(
        f"{path}.title", outcome.title or "(untitled outcome)", section.heading(path, shape.OUTCOME)
    )
    section.paragraphs(f"{path}.description", outcome.description, Topic.OUTCOME_DETAIL, above)
    if outcome.time_frame:
        above = section.heading(f"{path}.timeFrame", f"{shape.TIME_FRAME} {outcome.time_frame}", above)
    if outcome.type:
        section.heading(f"{path}.type", f"{shape.OUTCOME_TYPE} {spelled(outcome.type)}", above)
    population = outcome.population_description
    section.paragraphs(f"{path}.populationDescription", population, Topic.OUTCOME_DETAIL, above, "Population:")
    if not outcome.groups:
        section.add(f"{path}.groups", _UNMEASURED, Topic.OUTCOME_DETAIL, above)
    for number, place, group in groups.number(outcome.groups):
        headings = groups.opening(section, shape.RESULTS, number, f"{path}.groups.{place}", group, above)
        for units, count, cell in _size_cells(path, outcome.title, outcome.denoms, group, outcome.groups):
            text = f"Overall Number of {units} Analyzed: {count}"
            section.add(f"{cell.row}.counts.{place}", text, Topic.ANALYSED, headings, cell)
        rows = list(_cells(path, outcome, group, outcome.groups, outcome.denoms))
        if not rows:
            section.add(f"{path}.groups.{place}#empty", _UNMEASURED, Topic.OUTCOME_DETAIL, headings)
            continue
        kind = _kind(outcome) if _dispersion(outcome) else f"Measure Type: {_kind(outcome)}"
        section.heading(f"{path}.paramType#{place}", kind, headings)
        for order, (where, cell, value, remark) in enumerate(rows):
            text = f"{shape.UNIT} {outcome.unit_of_measure}  " * (not order) + joined(": ", cell.category, value)
            section.add(where, text + remark, Topic.OUTCOME, headings, cell)
    if outcome.analyses:
        above = section.heading(f"{path}.analyses#heading", shape.ANALYSIS, above)
    for place, analysis in enumerate(outcome.analyses):
        text, cell = _analysis(path, f"{path}.analyses.{place}", analysis, outcome)
        section.add(cell.row, text, Topic.ANALYSIS, above, cell)


def _baseline(section: Section, baseline: schema.Baseline, groups: Numbering) -> None:
    for number, place, group in groups.number(baseline.groups):
        headings = groups.opening(section, shape.BASELINE, number, f"{_BASELINE}.groups.{place}", group, ())
        for units, count, cell in _size_cells(_BASELINE, "At baseline", baseline.denoms, group, baseline.groups):
            section.add(f"{cell.row}.counts.{place}", f"Number of {units}: {count}", Topic.ENROLMENT, headings, cell)
        for order, measure in enumerate(baseline.measures):
            kind = f"; {_kind(measure)}" if measure.param_type not in ("", "NUMBER", "COUNT_OF_PARTICIPANTS") else ""
            path = f"{_BASELINE}.measures.{order}"
            for where, cell, value, remark in _cells(path, measure, group, baseline.groups, baseline.denoms):
                text = f"{joined(' - ', measure.title, cell.category)}: {joined(' ', value, measure.unit_of_measure)}"
                section.add(where, text + kind + remark, Topic.BASELINE, headings, cell)


def _flow(section: Section, flow: schema.Flow, groups: Numbering) -> None:
    for number, place, group in groups.number(flow.groups):
        headings = groups.opening(section, shape.FLOW, number, f"{_FLOW}.groups.{place}", group, ())
        arms, total = (group.title or UNTITLED,), is_total(group, flow.groups)
        for order, period in enumerate(flow.periods):
            started = next((_of(each.values, group)[1].value for each in period.milestones), "")
            title = period.title * (len(flow.periods) > 1)
            for table, listed, topic in (
                (f"{_FLOW}.periods.{order}.milestones", period.milestones, Topic.FLOW),
                (f"{_FLOW}.periods.{order}.dropWithdraws", period.drop_withdraws, Topic.WITHDRAWAL),
            ):
                for position, milestone in enumerate(listed):
                    row, (column, count) = f"{table}.{position}", _of(milestone.values, group)
                    if not count.value:
                        continue
                    if topic == Topic.FLOW:
                        name = milestone.type.capitalize() if milestone.type.isupper() else milestone.type
                        where, size = f"{row}.achievements.{column}", _whole(started) if position else None
                    else:
                        name = f"Not completed because of {milestone.type}"
                        where, size = f"{row}.reasons.{column}", _whole(started)
                    cell = Cell(table, row, name, count.value, title, arms, total, is_count=True, denominator=size)
                    text = f"{joined(' - ', title, name)}: {count.value}{bracketed(count.comment)}"
                    section.add(where, text, topic, headings, cell)


def _cells(
    path: str,
    measure: schema.Measure,
    group: schema.Group,
    table: Sequence[schema.Group],
    overall: Sequence[schema.Denominator],
) -> Iterator[tuple[str, Cell, str, str]]:
    """Of each row: the path, the cell, the value with its spread, and what else the record says of it."""
    usual, statistic = _sizes(overall, group), spelled(measure.param_type) or "Number"
    for outer, part in enumerate(measure.classes):
        sizes = _sizes(part.denoms or measure.denoms, group) or usual
        analysed = [f"{count} {units.lower()} analyzed" for units, count in sizes if (units, count) not in usual]
        for inner, category in enumerate(part.categories):
            row, (column, found) = f"{path}.classes.{outer}.categories.{inner}", _of(category.measurements, group)
            if column is None:
                continue
            cell = Cell(
                *(path, row, measure.title, found.value or "NA", joined(", ", part.title, category.title)),
                arms=(group.title or UNTITLED,),
                is_total=is_total(group, table),
                is_count=shape.counts_participants(statistic, measure.unit_of_measure),
                denominator=_whole(sizes[0][1]) if sizes else None,
                unit=measure.unit_of_measure,
                statistic=statistic,
                spread=found.spread,
                interval=(found.lower_limit, found.upper_limit),
                dispersion=_dispersion(measure),
                time_frame=measure.time_frame,
                rank=_rank(measure),
            )
            limits = " to ".join(limit or "NA" for limit in cell.interval)
            value = cell.value + bracketed(limits if any(cell.interval) else found.spread)
            remark = "".join(f"; {each}" for each in (*analysed, found.comment) if each)
            yield f"{row}.measurements.{column}", cell, value, remark


def _size_cells(
    path: str,
    title: str,
    denominators: Sequence[schema.Denominator],
    group: schema.Group,
    table: Sequence[schema.Group],
) -> Iterator[tuple[str, str, Cell]]:
    for order, (units, count) in enumerate(_sizes(denominators, group)):
        row, name = f"{path}.denoms.{order}", f"Number of {units.lower()}"
        yield units, count, Cell(row, row, title, count, name, (group.title or UNTITLED,), is_total(group, table), True)


def _analysis(table: str, path: str, analysis: schema.Analysis, outcome: schema.Measure) -> tuple[str, Cell]:
    """The order of an analysis's groups says nothing of its direction, so neither does the line."""
    titles = {group.id: group.title or UNTITLED for group in outcome.groups}
    arms = tuple(titles.get(each, each) for each in analysis.group_ids)
    low, high = analysis.ci_lower_limit, analysis.ci_upper_limit
    level = joined(
        " ",
        "one-sided" * (analysis.ci_num_sides == "ONE_SIDED"),
        analysis.ci_pct_value and f"{analysis.ci_pct_value}%",
        "CI",
    )
    limits = (
        f"{low} to {high}" if low and high else f"with the lower limit {low}" if low else f"with the upper limit {high}"
    )
    spread = analysis.dispersion_value and f"{spelled(analysis.dispersion_type)} {analysis.dispersion_value}"
    interval = f"{level} {limits}" * bool(low or high)
    estimate = joined(" ", analysis.param_type, analysis.param_value) + bracketed(joined("; ", interval, spread))
    p = analysis.p_value and f"p {'= ' * (analysis.p_value[0] not in '<>=')}{analysis.p_value}"
    test = spelled(analysis.non_inferiority_type.removesuffix("_LEGACY")).lower()
    remarks = (
        *(analysis.statistical_method, test and f"test type: {test}", analysis.group_description),
        *(analysis.non_inferiority_comment, analysis.p_value_comment, analysis.estimate_comment),
        *(analysis.statistical_comment, analysis.other_analysis_description),
    )
    cell = Cell(
        *(table, path, outcome.title, analysis.param_value, analysis.group_description, arms),
        statistic=analysis.param_type,
        spread=analysis.dispersion_value,
        interval=(low, high),
        dispersion=level,
        p_value=analysis.p_value,
        tests_superiority="inferiority" not in test and "equivalence" not in test,
        time_frame=outcome.time_frame,
        rank=_rank(outcome),
    )
    compared = " and ".join(arms) + ", compared" * (len(arms) > 1)
    return joined(": ", compared, joined("; ", estimate, p, *remarks)) or "No details were reported.", cell


def _rank(outcome: schema.Measure) -> str:
    return outcome.type.lower() if outcome.type in ("", "PRIMARY", "SECONDARY") else "other"


def _kind(measure: schema.Measure) -> str:
    return (spelled(measure.param_type) or "Number") + bracketed(_dispersion(measure))


def _dispersion(measure: schema.Measure) -> str:
    dispersion = spelled(measure.dispersion_type) if measure.dispersion_type != "NA" else ""
    if dispersion.startswith("Confidence ") and dispersion[-1].isdigit():  # CONFIDENCE_975 is 97.5%.
        digits = dispersion.removeprefix("Confidence ")
        return f"{joined('.', digits[:2], digits[2:])}% Confidence Interval"
    return dispersion


def _sizes(denominators: Sequence[schema.Denominator], group: schema.Group) -> list[tuple[str, str]]:
    return [(each.units, count) for each in denominators if (count := _of(each.counts, group)[1].value)]


def _of(values: Sequence[schema.Value], group: schema.Group) -> tuple[int | None, schema.Value]:
    """The place and the value of a group in a row. A blank one, in no place, where it has none."""
    return next((each for each in enumerate(values) if each[1].group_id == group.id), None) or (None, schema.Value())


def _whole(count: str) -> int | None:
    return int(count) if count.isdecimal() and len(count) < 12 else None
