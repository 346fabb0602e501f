"""Tables of adverse events, in NLI4CT's shape or a registry record's. The terms are real and the counts drawn anew."""

import random

from nli4ct_jax.sources import shape
from nli4ct_jax.training.generation.grid import Arm, Cell, Grid, Row, draw_arms, in_sentence
from nli4ct_jax.training.generation.material import Material

_VERBS = ("had", "had", "experienced", "suffered from", "developed", "reported")
_SPELLINGS = (("aemi", "emi"), ("oea", "ea"), ("oedema", "edema"), ("haem", "hem"))


def event_grid(rng: random.Random, material: Material, is_record: bool, is_long: bool) -> Grid:
    trials = 2 if not is_record and rng.random() < 0.35 else 1
    arms = [
        arm
        for trial in range(trials)
        for arm in draw_arms(rng, material, trial, trials, titled=is_record, most=4 if is_record else 2)
    ]
    pool = [term for terms in rng.sample(material.terms, min(3, len(material.terms))) for term in terms]
    pool = list({_respelled(term.lower()): term for term in pool}.values())
    count = max(2, rng.randint(*((14, 24) if is_long else (3, 9))) // len(arms))
    terms = pool[: min(count, len(pool) - 1)]
    tables: dict[str | None, list[str]] = {None: terms}
    if is_record:
        other = [term for term in terms if rng.random() < 0.5]
        tables = {
            shape.SERIOUS: [term for term in terms if term not in other or rng.random() < 0.6],
            shape.OTHER: other,
        }
    grid = Grid([[] for _ in range(trials)])
    rows: dict[tuple[str, str | None], Row] = {}
    if is_record and rng.random() < 0.6:
        rows[shape.DEATHS, None] = Row("death", ["died"])
    for table, listed in tables.items():
        kind = f"{table} " if table else ""
        noun = rng.choice([f"{kind}adverse events"] * 3 + [f"{kind}side effects", f"{kind}AEs"])
        rows[shape.TOTAL, table] = Row(noun, [f"had {noun}", f"experienced {noun}", f"had at least one {noun[:-1]}"])
        for term in listed:
            in_both = sum(term in each for each in tables.values()) > 1
            rows[term, table] = _event_row(rng, term, table if in_both or rng.random() < 0.6 else None)
    _fill(rng, grid, arms, rows)
    words = set(_respelled(" ".join(terms).lower()).split())
    absent = [term for term in pool if words.isdisjoint(_respelled(term.lower()).split())]
    grid.unlisted = [_event_row(rng, term, rng.choice([None, *tables])) for term in absent[-2:]]
    return grid


def _fill(rng: random.Random, grid: Grid, arms: list[Arm], rows: dict[tuple[str, str | None], Row]) -> None:
    rates = {key: 10 ** rng.uniform(*((-1.3, -0.4) if key[1] == shape.OTHER else (-2.2, -0.9))) for key in rows}
    for arm in arms:
        headings = grid.open_group(shape.EVENTS, arm)
        counts = {key: min(arm.size, int(rng.expovariate(1) * (0.8 + rates[key] * arm.size))) for key in rows}
        for (term, table), row in rows.items():
            count = counts[term, table]
            if term == shape.TOTAL:
                least = max(counts[key] if key[1] == table and key[0] != term else 0 for key in counts)
                count = rng.randint(least, max(least, round(arm.size * (1 if table == shape.OTHER else 0.6))))
            line = grid.write(arm.trial, shape.event_line(term, count, arm.size, table))
            row.cells[arm] = Cell(count, headings | line)
    grid.rows = list(rows.values())


def _event_row(rng: random.Random, term: str, table: str | None) -> Row:
    noun = in_sentence(rng, term)
    noun = _respelled(noun) if rng.random() < 0.3 else noun
    if table:
        noun = rng.choice([f"{table} {noun}"] * 3 + [f"{noun} as a {table} adverse event"])
    return Row(noun, [f"{verb} {noun}" for verb in _VERBS], is_event=True)


def _respelled(text: str) -> str:
    for british, american in _SPELLINGS:
        text = text.replace(british, american)
    return text
