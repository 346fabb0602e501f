"""The numbers that a row gives, and those that a reader derives from it."""

import dataclasses
import functools
import itertools
import re
from collections.abc import Collection, Iterator, Sequence

from nli4ct_jax.checking import units
from nli4ct_jax.checking.figures import TIMELINE, Figure, Role, figures_in, number_of
from nli4ct_jax.checking.rows import Row, arm_name
from nli4ct_jax.core.trial import Cell, Topic

TOTAL = "in total"
_MOST_ARMS_TO_PAIR = 6
_SIGNIFICANCE = 0.05


@dataclasses.dataclass(frozen=True)
class Quantity:
    role: Role
    value: float
    slack: float
    working: str  # How it is written, or worked out.
    unit: str = ""
    arm: str = ""  # An arm's name, TOTAL, or "" where it is of no one arm.
    is_stated: bool = True  # Whether it is what the row is there to say. Only then can a figure conflict with it.
    is_contrast: bool = False  # Whether it sets one arm against another.
    is_complement: bool = False  # Whether it counts those whom the row does not.
    bound: str = ""
    is_pooled: bool = False  # Whether it is of some arms together. There are many such, so few digits prove little.
    sides: tuple[str, ...] = ()  # Of a multiple: the arm that has it, and the arm that it is a multiple of.


@functools.lru_cache(maxsize=4096)
def quantities_of(row: Row) -> tuple[Quantity, ...]:
    """All that a figure may be: what the row states, what follows from it, and the numbers in its titles."""
    if not row.is_tabular:
        return (*stated_quantities(row), *_written(row.context))
    if row.topic == Topic.ANALYSIS:
        return (*stated_quantities(row), *_written(f"{row.context} ; {row.lines[0].text}"))
    titles = " ; ".join([row.context, row.name, row.cell.time_frame, *(arm for cell in row.cells for arm in cell.arms)])
    return (*stated_quantities(row), *_pooled(row), *_contrasts(row), *_written(titles))


def stated_quantities(row: Row) -> list[Quantity]:
    if row.topic == Topic.ANALYSIS:
        return list(_analysis(row.cell))
    if row.is_tabular or (row.cells and row.cell.is_count):
        return [*(quantity for cell in row.cells for quantity in _cell(cell)), *_totals(row)]
    return list(_written(row.name, is_stated=row.topic == Topic.SITES))


def summed(row: Row, arms: Collection[str]) -> list[Quantity]:
    """Of these arms together."""
    cells = [cell for cell in row.cells if arm_name(cell) in arms]
    return [dataclasses.replace(each, is_stated=False) for each in _sums(cells)] if _can_be_summed(cells) else []


def remainders(row: Row) -> list[Quantity]:
    """How many participants the row does not count, in each arm and in all."""
    stated = stated_quantities(row) if row.cells and row.cell.is_count else []
    sizes = {each.arm: each.value for each in stated if each.role == Role.SIZE}
    return [
        dataclasses.replace(each, value=size - each.value, working=f"{size:g} - {each.value:g} = {size - each.value:g}")
        for each in stated
        if each.role == Role.VALUE and (size := sizes.get(each.arm))
    ]


def is_like(figure: Figure, quantity: Quantity) -> bool:
    """Whether they are of one kind, so that they must agree if they are of the same thing."""
    if figure.role != quantity.role or units.factor(quantity.unit, figure.unit) is None:
        return False
    if figure.role == Role.VALUE and not figure.unit:
        return quantity.unit not in units.PLACES and (quantity.unit != units.PEOPLE or "." not in figure.text)
    return figure.role != Role.VALUE or bool(quantity.unit)


def level(cell: Cell) -> float | None:
    """What arms are compared by: the share where the value is a count of a known number, and else the value."""
    number = number_of(cell.value)
    return number and (100 * number[0] / cell.denominator if cell.is_count and cell.denominator else number[0])


def is_significant(cell: Cell) -> bool | None:
    """By an analysis's p value, or else by whether its interval holds no effect."""
    if p := number_of(cell.p_value):
        if cell.p_value.startswith((">", "<")):
            is_below = cell.p_value.startswith("<")
            return is_below if (p[0] <= _SIGNIFICANCE if is_below else p[0] >= _SIGNIFICANCE) else None
        return p[0] < _SIGNIFICANCE
    low, high = map(number_of, cell.interval)
    if not (low and high and len(cell.arms) > 1 and "95" in cell.dispersion):
        return None
    return not low[0] <= is_ratio(cell) <= high[0]


def is_ratio(cell: Cell) -> bool:
    return bool(re.search(r"\bratios?\b|hazard|relative risk|\b[HOR]R\b", cell.statistic, re.IGNORECASE))


def _unit(cell: Cell) -> str:
    return units.PEOPLE if cell.is_count else units.unit_at(cell.unit)


def _is_percent(unit: str) -> bool:
    return bool(re.search("%|percent", unit, re.IGNORECASE))


def _written(text: str, is_stated: bool = False) -> Iterator[Quantity]:
    for each in figures_in(text):
        role = Role.VALUE if each.role in (Role.LABEL, *TIMELINE) else each.role
        yield Quantity(
            role, each.value, 0, units.shown(each.text, each.unit), each.unit, is_stated=is_stated, bound=each.bound
        )


def _cell(cell: Cell) -> Iterator[Quantity]:
    arm, unit = arm_name(cell), _unit(cell)
    is_percent = not cell.is_count and _is_percent(cell.unit)
    is_fraction = not is_percent and bool(re.search("proportion|probability", cell.unit, re.IGNORECASE))
    if cell.denominator:
        yield Quantity(Role.SIZE, cell.denominator, 0, str(cell.denominator), units.PEOPLE, arm)
    main = Role.PERCENT if is_percent else Role.VALUE
    for role, written in (
        (main, cell.value),
        (Role.SPREAD, cell.spread),
        *((Role.LIMIT, each) for each in cell.interval),
    ):
        if not (number := number_of(written)):
            continue
        value, slack = number[0], 0 if cell.is_count else number[1]
        yield Quantity(
            role,
            value,
            slack,
            f"{written}%" if is_percent else units.shown(written, unit),
            "" if is_percent else unit,
            arm,
        )
        if is_fraction and value <= 1:
            yield Quantity(Role.PERCENT if role == main else role, 100 * value, 100 * slack, written, arm=arm)
    if (share := level(cell)) is None or not cell.denominator:
        return
    if cell.is_count:
        yield Quantity(Role.PERCENT, share, 0, f"{cell.value}/{cell.denominator} = {share:.1f}%", arm=arm)
        yield Quantity(
            Role.PERCENT, 100 - share, 0, f"100% - {share:.1f}%", arm=arm, is_stated=False, is_complement=True
        )
    elif is_percent and cell.statistic == "Number":
        count = share * cell.denominator / 100
        yield Quantity(Role.VALUE, count, 0, f"{cell.value}% of {cell.denominator}", units.PEOPLE, arm, is_stated=False)
    elif cell.statistic == "Number" and cell.value.isdecimal() and share <= cell.denominator:  # As of first events.
        share = 100 * share / cell.denominator
        yield Quantity(Role.PERCENT, share, 0, f"{cell.value}/{cell.denominator} = {share:.1f}%", "", arm, False)


def _totals(row: Row) -> Iterator[Quantity]:
    if _can_be_summed(row.cells) and not any(cell.is_total for cell in row.cells):
        yield from _sums(row.cells)


def _pooled(row: Row) -> Iterator[Quantity]:
    """Any two arms together, all but any one, and the number analysed in all."""
    cells = [cell for cell in row.cells if not cell.is_total]
    if len(cells) > 1 and all(sizes := [cell.denominator or 0 for cell in cells]):
        yield Quantity(
            Role.VALUE, sum(sizes), 0, _addition(sizes), units.PEOPLE, TOTAL, is_stated=False, is_pooled=True
        )
    if 2 < len(cells) <= _MOST_ARMS_TO_PAIR and _can_be_summed(cells):
        for count in {2, len(cells) - 1}:
            for some in itertools.combinations(cells, count):
                yield from (dataclasses.replace(each, arm="", is_stated=False, is_pooled=True) for each in _sums(some))


def _can_be_summed(cells: Sequence[Cell]) -> bool:
    return len(cells) > 1 and all(cell.is_count and cell.value.isdecimal() for cell in cells)


def _sums(cells: Sequence[Cell]) -> Iterator[Quantity]:
    counts = [int(cell.value) for cell in cells]
    yield Quantity(Role.VALUE, sum(counts), 0, _addition(counts), units.PEOPLE, TOTAL)
    if all(sizes := [cell.denominator or 0 for cell in cells]):
        share = 100 * sum(counts) / sum(sizes)
        yield Quantity(Role.SIZE, sum(sizes), 0, _addition(sizes), units.PEOPLE, TOTAL)
        yield Quantity(Role.PERCENT, share, 0, f"{sum(counts)}/{sum(sizes)} = {share:.1f}%", arm=TOTAL)


def _addition(numbers: Sequence[int]) -> str:
    return f"{' + '.join(map(str, numbers))} = {sum(numbers)}"


def _contrasts(row: Row) -> Iterator[Quantity]:
    derived = functools.partial(Quantity, is_stated=False, is_contrast=True)
    cells = [cell for cell in row.cells if not cell.is_total and number_of(cell.value)][:_MOST_ARMS_TO_PAIR]
    unit = _unit(row.cell)
    for first, second in itertools.permutations(cells, 2):
        slack = 0 if first.is_count else (number_of(first.value) or (0, 0))[1]
        plain = tuple((number_of(cell.value) or (0, 0))[0] for cell in (first, second))
        levels = (level(first) or 0, level(second) or 0)
        for a, b in dict.fromkeys([plain, levels]):
            if a >= b:
                role = Role.PERCENT if (a, b) != plain or _is_percent(first.unit) else Role.VALUE
                yield derived(role, a - b, 2 * slack, f"{a:.4g} - {b:.4g} = {a - b:.3g}", unit * (role == Role.VALUE))
            if a * b > 0:
                sides = (arm_name(first), arm_name(second))
                counted = units.PEOPLE * ((a, b) != levels)
                yield derived(Role.MULTIPLE, a / b, 0, f"{a:.4g}/{b:.4g} = {a / b:.2f}", counted, sides=sides)
                yield derived(Role.PERCENT, 100 * abs(a / b - 1), 0, f"{a:.4g}/{b:.4g} = {a / b:.2f}")


def _analysis(cell: Cell) -> Iterator[Quantity]:
    if estimate := number_of(cell.value):
        said = f"{cell.statistic} {cell.value}".strip()
        yield Quantity(Role.RATIO if is_ratio(cell) else Role.VALUE, *estimate, said, is_contrast=True)
        if is_ratio(cell):
            change = 100 * abs(1 - estimate[0])
            yield Quantity(Role.PERCENT, change, 100 * estimate[1], f"{said}, or {change:.0f}%", is_contrast=True)
            yield Quantity(Role.MULTIPLE, *estimate, said, is_stated=False, is_contrast=True)
        else:
            yield Quantity(Role.PERCENT, *estimate, said, is_stated=False, is_contrast=True)
    for role, written in ((Role.SPREAD, cell.spread), *((Role.LIMIT, limit) for limit in cell.interval)):
        if number := number_of(written):
            yield Quantity(role, *number, written)
    if p := number_of(cell.p_value):
        yield Quantity(Role.P_VALUE, *p, cell.p_value, bound=cell.p_value[0] * (cell.p_value[0] in "<>"))
