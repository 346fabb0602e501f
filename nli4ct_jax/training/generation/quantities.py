"""Pairs of claims about a grid's numbers. The two of a pair share their wording, so only the lines tell them apart."""

import math
import random
from collections.abc import Callable

from nli4ct_jax.training.generation.grid import TRIALS, Arm, Grid, Pair, Places, Row, Statement

NUMBER_WORDS = (
    "zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve",
)  # fmt: skip
_PEOPLE = ("patients", "patients", "participants", "participants", "people", "subjects")
_ABOVE, _BELOW = ("more than", "over", "at least"), ("less than", "fewer than", "under", "at most", "no more than")
_ROUND = (1, 2, 3, 4, 5, 6, 8, 10, 12, 15, 20, 25, 30, 40, 50, 60, 75, 90, 100, 150, 200, 300, 500, 1000)
_SHARES: dict[float, str] = {25: "a quarter", 50: "half", 75: "three quarters"}
# A unit, another, and how many of the other it holds.
_UNITS = {" months": (" years", 1 / 12), " days": (" weeks", 1 / 7), " weeks": (" days", 7), " years": (" months", 12)}


def draw_pair(rng: random.Random, grid: Grid) -> Pair | None:
    """None where the grid has nothing for the kind of claim that was drawn."""
    if grid.pairs and (not grid.rows or rng.random() < 0.4):
        return rng.choice(grid.pairs)
    kind = rng.choices(list(_KINDS), list(_KINDS.values()))[0]
    return kind(_Draw(rng, grid))


class _Draw:
    """One row, its arms in a random order, and one way to word things."""

    def __init__(self, rng: random.Random, grid: Grid):
        self.rng, self.grid = rng, grid
        self.row = rng.choice(grid.rows)
        self.arms = rng.sample(list(self.row.cells), len(self.row.cells))
        self.arm = self.arms[0]
        self.value = self.row.cells[self.arm].value
        self.people, self._form, self._verb = rng.choice(_PEOPLE), rng.randrange(60), rng.randrange(60)
        self._spells = rng.random() < 0.2

    def number(self, value: float) -> str:
        spelled = self._spells and self.row.verbs and value in range(len(NUMBER_WORDS))
        return NUMBER_WORDS[int(value)] if spelled else f"{round(value, 2):g}"

    def amount(self, value: float) -> str:
        if not self.row.verbs:
            return self.number(value) + self.row.unit
        one = self.people.removesuffix("s").replace("people", "person")
        return f"{self.number(value)} {one if value == 1 else self.people}"

    def verb(self, row: Row) -> str:
        return row.verbs[self._verb % len(row.verbs)]

    def state(self, amount: str, where: str, row: Row | None = None) -> str:
        row = row or self.row
        if not row.verbs:
            forms = [f"the {row.noun} {where} was {amount}", f"{row.noun} was {amount} {where}"]
            forms += [f"{where}, the {row.noun} was {amount}", f"patients {where} had a {row.noun} of {amount}"]
        else:
            verb = self.verb(row)
            forms = [f"{amount} {where} {verb}"] * 2 + [f"{where}, {amount} {verb}", f"{amount} {verb} {where}"]
            forms += [
                f"{row.noun} occurred in {amount} {where}",
                f"{row.noun} affected {amount} {where}",
            ] * row.is_event
        return forms[self._form % len(forms)]

    def compare(self, first: Arm, second: Arm, is_more: bool, by: str = "", row: Row | None = None) -> str:
        row, a, b = row or self.row, first.where, second.where
        higher = ("lower", "higher")[is_more]
        if not row.verbs:
            word = ("shorter", "longer")[is_more] if row.unit in _UNITS and self._verb % 3 else higher
            forms = [f"{row.noun} was {by}{word} {a} than {b}", f"the {row.noun} {a} was {by}{word} than {b}"]
            forms += [f"patients {a} had a {by}{word} {row.noun} than those {b}"]
        else:
            more, verb = by + ("fewer", "more")[is_more], self.verb(row)
            forms = [f"{more} {self.people} {verb} {a} than {b}", f"{more} {self.people} {a} {verb} than {b}"]
            forms += [f"there were {more} cases of {row.noun} {a} than {b}"] * row.is_event
            if row.noun and not by:
                often = ("less", "more")[is_more]
                forms += [
                    f"{row.noun} occurred {often} often {a} than {b}",
                    f"the rate of {row.noun} was {higher} {a} than {b}",
                ]
                forms += [f"{row.noun} was {often} common {a} compared to {b}"] * row.is_event
        return forms[self._form % len(forms)]

    def wrong(self, right: float, neighbours: list[float]) -> float:
        """Often a number from the wrong arm or row, and otherwise one that is made up."""
        others = [other for other in neighbours if abs(other - right) > 0.04 * abs(right)]
        if others and self.rng.random() < 0.55:
            return self.rng.choice(others)
        step = max(1, abs(right) * self.rng.uniform(0.15, 0.9)) + self.rng.choice([0, 0, 1, 3])
        step = round(step, 0 if right == int(right) else 1)
        return right - step if right >= step and self.rng.random() < 0.5 else right + step

    def neighbours(self) -> list[float]:
        """The row's other values, more often than the arm's."""
        alike = [row for row in self.grid.rows if bool(row.verbs) == bool(self.row.verbs) and self.arm in row.cells]
        return [cell.value for cell in self.row.cells.values()] * len(alike) + [
            row.cells[self.arm].value for row in alike
        ]

    def evidence(self, *arms: Arm) -> Places:
        return frozenset().union(*(self.row.cells[arm].evidence for arm in arms))

    def pair(self, true: str, false: str, *arms: Arm) -> Pair:
        return Pair.of((true, false), self.evidence(*arms or [self.arm]))

    def ordered(self) -> tuple[Arm, Arm] | None:
        """Two arms, of which the first has more by count and by share alike."""
        if len(self.arms) < 2:
            return None
        low, high = sorted(self.arms[:2], key=lambda arm: self.row.cells[arm].value)
        small, large = self.row.cells[low].value, self.row.cells[high].value
        agree = not self.row.verbs or small / low.size < large / high.size
        return (high, low) if 0 <= small < large and agree else None


def _exact(d: _Draw) -> Pair:
    values = (d.value, d.wrong(d.value, d.neighbours()))
    hedge = d.rng.choice(["", "", "", "exactly ", "a total of " if d.row.verbs else ""])
    if d.row.verbs and d.rng.random() < 0.25 and max(values) <= d.arm.size:
        form = d.rng.choice(["{} of {} {}", "{} out of {} {}", "{} of the {} {}", "{}/{} {}"])
        true, false = (d.state(form.format(int(value), d.arm.size, d.people), d.arm.where) for value in values)
    else:
        true, false = (d.state(hedge + d.amount(value), d.arm.where) for value in values)
    return d.pair(true, false)


def _percent(d: _Draw) -> Pair | None:
    if not (d.row.verbs and d.row.noun and d.value):
        return None
    digits = d.rng.choice([0, 1, 2])
    right = round(100 * d.value / d.arm.size, digits)
    wrong = d.wrong(right, [round(100 * cell.value / arm.size, digits) for arm, cell in d.row.cells.items()])
    hedge = d.rng.choice(["about ", "around ", "roughly "]) if not digits else ""
    if not right or wrong > 100 or abs(wrong - right) < 0.2 * right:
        return None
    true, false = (d.state(f"{hedge}{round(share, 2):g}% of {d.people}", d.arm.where) for share in (right, wrong))
    return d.pair(true, false)


def _bound(d: _Draw) -> Pair | None:
    """Above or below a round number, which may be a share or in another unit."""
    value = d.value
    write: Callable[[float], str] = d.amount
    if d.row.verbs and d.row.noun and d.rng.random() < 0.55:
        value, write = 100 * value / d.arm.size, lambda share: f"{_SHARES.get(share) or f'{share:g}%'} of {d.people}"
    elif d.row.unit in _UNITS and d.rng.random() < 0.4:
        unit, factor = _UNITS[d.row.unit]
        value, write = value * factor, lambda number: f"{number:g}{unit[:-1] if number == 1 else unit}"
    ceiling = 100 if "%" in write(1) else math.inf
    marks = [mark for mark in _ROUND if mark < ceiling]
    under, over = [mark for mark in marks if mark < value][-4:], [mark for mark in marks if mark > value][:4]
    if value < 0 or not (under or over):
        return None
    above, below = d.rng.choice(_ABOVE), d.rng.choice(_BELOW)
    below = below.replace("fewer", "fewer" if d.row.verbs else "less")
    if under and over and d.rng.random() < 0.6:
        low, high = d.rng.choice(under), d.rng.choice(over)
        options = [((above, low), (above, high)), ((below, high), (below, low))]
    else:
        mark = d.rng.choice(under + over)
        options = [((above, mark), (below, mark)) if mark < value else ((below, mark), (above, mark))]
    true, false = (d.state(f"{side} {write(mark)}", d.arm.where) for side, mark in d.rng.choice(options))
    return d.pair(true, false)


def _more(d: _Draw) -> Pair | None:
    if not (arms := d.ordered()):
        return None
    is_more = d.rng.random() < 0.6
    first, second = arms if is_more else arms[::-1]
    false = d.compare(second, first, is_more) if d.rng.random() < 0.6 else d.compare(first, second, not is_more)
    return d.pair(d.compare(first, second, is_more), false, *arms)


def _difference(d: _Draw) -> Pair | None:
    if not (arms := d.ordered()):
        return None
    large, small = (d.row.cells[arm].value for arm in arms)
    is_more, gap = d.rng.random() < 0.7, round(large - small, 2)
    first, second = arms if is_more else arms[::-1]
    right, wrong = (f"{d.number(each)}{d.row.unit} " for each in (gap, d.wrong(gap, []) or gap + 2))
    false = (
        d.compare(first, second, is_more, wrong) if d.rng.random() < 0.6 else d.compare(second, first, is_more, right)
    )
    return d.pair(d.compare(first, second, is_more, right), false, *arms)


def _same(d: _Draw) -> Pair | None:
    if len(d.arms) < 2 or not d.row.verbs:
        return None
    first, second = d.arms[:2]
    same, different = (
        f"{each} number of {d.people} {d.verb(d.row)} {first.where} and {second.where}"
        for each in ("the same", "a different")
    )
    if d.value == d.row.cells[second].value:
        return d.pair(same, d.rng.choice([different, d.compare(first, second, is_more=True)]), first, second)
    arms = d.ordered()
    return d.pair(d.compare(*arms, is_more=True), same, first, second) if arms and d.rng.random() < 0.3 else None


def _any(d: _Draw) -> Pair | None:
    if not d.row.is_event or (d.value and d.rng.random() < 0.6):
        return None
    some, none = _some_and_none(d, d.row, d.arm.where)
    return d.pair(some, none) if d.value else d.pair(none, some)


def _some_and_none(d: _Draw, row: Row, where: str) -> tuple[str, str]:
    return d.rng.choice([
        (d.state(f"at least {d.amount(1)}", where, row), d.state(f"no {d.people}", where, row)),
        (d.state(f"some {d.people}", where, row), d.state(f"none of the {d.people}", where, row)),
        (f"there were cases of {row.noun} {where}", f"there were no cases of {row.noun} {where}"),
        (f"{row.noun} was recorded {where}", f"{row.noun} was not recorded {where}"),
    ])  # fmt: skip


def _unlisted(d: _Draw) -> Pair | None:
    """A row that the premise never mentions, with the numbers of one that it does."""
    rows = [row for row in d.grid.unlisted if row.is_event == d.row.is_event and bool(row.verbs) == bool(d.row.verbs)]
    if not rows or not d.value:
        return None
    row, arms, chance = d.rng.choice(rows), d.ordered(), d.rng.random()
    if row.is_event and chance < 0.25:
        some, none = _some_and_none(d, row, f"in {TRIALS[d.arm.trial]}")
        return Pair(Statement(none, None), Statement(some, None))
    if arms and chance < 0.55:
        true, false = (d.compare(*arms, is_more=True, row=each) for each in (d.row, row))
        return Pair(Statement(true, d.evidence(*arms)), Statement(false, None))
    true, false = (d.state(d.amount(d.value), d.arm.where, each) for each in (d.row, row))
    return Pair(Statement(true, d.evidence(d.arm)), Statement(false, None))


def _between_rows(d: _Draw) -> Pair | None:
    """Which of an arm's events was more common, or the most common."""
    events = sorted((row for row in d.grid.rows if row.is_event), key=lambda row: -row.cells[d.arm].value)
    if len(events) < 2:
        return None
    is_top = d.rng.random() < 0.5
    first, second = events[0] if is_top else d.rng.choice(events[:-1]), d.rng.choice(events[1:])
    if first.cells[d.arm].value <= (events[1] if is_top else second).cells[d.arm].value:
        return None
    form = "{0} was the most common adverse event {2}" if is_top else "{0} was more common than {1} {2}"
    form = form.replace("common", d.rng.choice(["common", "frequent"]))
    evidence = frozenset().union(*(row.cells[d.arm].evidence for row in (events if is_top else (first, second))))
    return Pair(
        *(Statement(form.format(a.noun, b.noun, d.arm.where), evidence) for a, b in ((first, second), (second, first)))
    )


def _sum(d: _Draw) -> Pair | None:
    arms = [arm for arm in d.arms if arm.trial == d.arm.trial]
    if len(arms) != 2 or not d.row.verbs:
        return None
    parts = [d.row.cells[arm].value for arm in arms]
    where = d.rng.choice(["across both cohorts of {}", "in the two arms of {} combined"]).format(TRIALS[d.arm.trial])
    true, false = (d.state(f"a total of {d.amount(each)}", where) for each in (sum(parts), d.wrong(sum(parts), parts)))
    return d.pair(true, false, *arms)


def _both(d: _Draw) -> Pair | None:
    """Two claims in one, which is false if either is."""
    first, second = (d.rng.choice([_exact, _bound, _more, _any])(_Draw(d.rng, d.grid)) for _ in range(2))
    if not first or not second or first.true.evidence == second.true.evidence:
        return None
    joint = d.rng.choice([", and ", ", while ", ", whereas "])
    evidence = (first.true.evidence or frozenset()) | (second.true.evidence or frozenset())
    false = d.rng.choice([(first.true, second.false), (first.false, second.true)])
    return Pair(
        *(Statement(joint.join(part.text for part in parts), evidence) for parts in ((first.true, second.true), false))
    )


# Each kind, and how often it is tried.
_KINDS: dict[Callable[[_Draw], Pair | None], float] = {
    _exact: 16,
    _percent: 7,
    _bound: 20,
    _more: 34,
    _difference: 8,
    _same: 6,
    _any: 14,
    _unlisted: 16,
    _between_rows: 12,
    _sum: 4,
    _both: 12,
}
