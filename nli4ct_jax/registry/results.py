"""The Results section: every outcome with its analyses, then enrolment, baseline characteristics and withdrawals."""

from collections.abc import Iterator, Sequence

from nli4ct_jax.data import shape
from nli4ct_jax.registry import schema
from nli4ct_jax.registry.groups import UNTITLED, Numbering
from nli4ct_jax.registry.schema import paragraphs, spelled


def outcomes_in_order(results: schema.Results) -> list[schema.Measure]:
    """The primary ones come first, so that the section begins as NLI4CT's does."""
    return sorted(results.outcome_measures_module.outcome_measures, key=lambda outcome: outcome.type != "PRIMARY")


def results_lines(results: schema.Results, enrolment: schema.Enrollment, groups: Numbering) -> Iterator[str]:
    for outcome in outcomes_in_order(results):
        yield from _outcome(outcome, groups)
    if enrolment.count is not None:
        yield shape.ENROLMENT
        yield f"{shape.ENROLLED} {enrolment.count}{_bracketed(enrolment.type.lower())}"
    baseline, flow = results.baseline_characteristics_module, results.participant_flow_module
    for number, group in groups.number(baseline.groups):
        yield from groups.opening(shape.BASELINE, number, group)
        yield from (f"Number of {units}: {count}" for units, count in _sizes(baseline.denoms, group))
        for measure in baseline.measures:
            kind = f"; {_kind(measure)}" if measure.param_type not in ("", "NUMBER", "COUNT_OF_PARTICIPANTS") else ""
            for name, value, remark in _rows(measure, group, baseline.denoms):
                amount = _joined(" ", value, measure.unit_of_measure)
                yield f"{_joined(' - ', measure.title, name)}: {amount}{kind}{remark}"
    for number, group in groups.number(flow.groups):
        yield from groups.opening(shape.FLOW, number, group)
        for period in flow.periods:
            named = [(each.type.capitalize() if each.type.isupper() else each.type, each) for each in period.milestones]
            named += [(f"Not completed because of {each.type}", each) for each in period.drop_withdraws]
            for name, milestone in named:
                if (count := _of(milestone.values, group)) and count.value:
                    title = _joined(" - ", period.title * (len(flow.periods) > 1), name)
                    yield f"{title}: {count.value}{_bracketed(count.comment)}"


def _outcome(outcome: schema.Measure, groups: Numbering) -> Iterator[str]:
    yield from (shape.OUTCOME, outcome.title or "(untitled outcome)", *paragraphs(outcome.description))
    details = (
        (shape.TIME_FRAME, outcome.time_frame),
        (shape.OUTCOME_TYPE, spelled(outcome.type)),
        ("Population:", outcome.population_description),
    )
    yield from (f"{name} {text}" for name, text in details if text)
    if not outcome.groups:
        yield "No measurements were reported."
    for number, group in groups.number(outcome.groups):
        yield from groups.opening(shape.RESULTS, number, group)
        yield from (f"Overall Number of {units} Analyzed: {count}" for units, count in _sizes(outcome.denoms, group))
        rows = [_joined(": ", name, value) + remark for name, value, remark in _rows(outcome, group, outcome.denoms)]
        if not rows:
            yield "No measurements were reported."
            continue
        yield _kind(outcome) if outcome.dispersion_type not in ("", "NA") else f"Measure Type: {_kind(outcome)}"
        yield from (f"{shape.UNIT} {outcome.unit_of_measure}  {rows[0]}", *rows[1:])
    if outcome.analyses:
        yield shape.ANALYSIS
        yield from (_analysis(analysis, outcome.groups) for analysis in outcome.analyses)


def _rows(
    measure: schema.Measure, group: schema.Group, overall: Sequence[schema.Denominator]
) -> Iterator[tuple[str, str, str]]:
    """Each row's name and value, and what else the record says of it."""
    for part in measure.classes:
        sizes = [size for size in _sizes(part.denoms or measure.denoms, group) if size not in _sizes(overall, group)]
        analysed = [f"{count} {units.lower()} analyzed" for units, count in sizes]
        for category in part.categories:
            if cell := _of(category.measurements, group):
                limits = f"{cell.lower_limit or 'NA'} to {cell.upper_limit or 'NA'}"
                spread = limits if cell.lower_limit or cell.upper_limit else cell.spread
                remark = "".join(f"; {each}" for each in (*analysed, cell.comment) if each)
                yield _joined(", ", part.title, category.title), (cell.value or "NA") + _bracketed(spread), remark


def _analysis(analysis: schema.Analysis, groups: Sequence[schema.Group]) -> str:
    titles = {group.id: group.title or UNTITLED for group in groups}
    compared = " vs ".join(titles.get(each, each) for each in analysis.group_ids)
    limits = f"{analysis.ci_lower_limit or 'NA'} to {analysis.ci_upper_limit or 'NA'}"
    interval = f"{analysis.ci_pct_value and analysis.ci_pct_value + '% '}CI {limits}" * (limits != "NA to NA")
    spread = analysis.dispersion_value and f"{spelled(analysis.dispersion_type)} {analysis.dispersion_value}"
    estimate = _joined(" ", analysis.param_type, analysis.param_value) + _bracketed(_joined("; ", interval, spread))
    p = analysis.p_value and f"p {'= ' * (analysis.p_value[0] not in '<>=')}{analysis.p_value}"
    test = spelled(analysis.non_inferiority_type).lower() * ("SUPERIORITY" not in analysis.non_inferiority_type)
    remarks = (
        *(analysis.statistical_method, test and f"test type: {test}", analysis.group_description),
        *(analysis.non_inferiority_comment, analysis.p_value_comment, analysis.estimate_comment),
        *(analysis.statistical_comment, analysis.other_analysis_description),
    )
    return _joined(": ", compared, _joined("; ", estimate, p, *remarks)) or "No details were reported."


def _kind(measure: schema.Measure) -> str:
    dispersion = spelled(measure.dispersion_type) if measure.dispersion_type != "NA" else ""
    if dispersion.startswith("Confidence ") and dispersion[-1].isdigit():  # CONFIDENCE_975 is 97.5%.
        digits = dispersion.removeprefix("Confidence ")
        dispersion = f"{_joined('.', digits[:2], digits[2:])}% Confidence Interval"
    return (spelled(measure.param_type) or "Number") + _bracketed(dispersion)


def _sizes(denominators: Sequence[schema.Denominator], group: schema.Group) -> list[tuple[str, str]]:
    return [(each.units, count.value) for each in denominators if (count := _of(each.counts, group)) and count.value]


def _of(values: Sequence[schema.Value], group: schema.Group) -> schema.Value | None:
    return next((value for value in values if value.group_id == group.id), None)


def _joined(separator: str, *parts: str) -> str:
    return separator.join(filter(None, parts))


def _bracketed(text: str) -> str:
    return f" ({text})" if text else ""
