"""Claims made from the records' own JSON, so that a fault of the renderer counts as a miss.

Their wording is not that of the generated training claims.
"""

import dataclasses
import json
import pathlib
import random
import re
from collections.abc import Callable, Iterator
from typing import Any

Record = dict[str, Any]
_NEVER_MENTIONED = ("tuberculosis", "glaucoma", "psoriasis", "malaria", "tetanus", "scoliosis", "meningitis")


@dataclasses.dataclass(frozen=True)
class Deciding:
    """A line that decides a claim: text that it holds, and text that the headings over it hold."""

    text: tuple[str, ...]
    headings: tuple[str, ...] = ()


@dataclasses.dataclass(frozen=True)
class Known:
    statement: str
    is_true: bool
    kind: str
    deciding: tuple[Deciding, ...]
    traits: tuple[str, ...] = ()
    trial: str = ""


def draw(folder: pathlib.Path, count: int, seed: int) -> list[Known]:
    """Alternately true and false. No two are about the same fact."""
    records = list(_records(folder))
    rng, claims, facts = random.Random(seed), [], set()
    for number in range(count):
        maker, is_true = _MAKERS[number // 2 % len(_MAKERS)], number % 2 == 0
        if maker is _never_mentioned and is_true:
            maker = _event_count
        for _ in range(10_000):
            record = rng.choice(records)
            trial = record["protocolSection"]["identificationModule"]["nctId"]
            claim = maker(rng, record, is_true)
            if claim and (fact := (trial, claim.deciding or claim.statement)) not in facts:
                facts.add(fact)
                claims.append(dataclasses.replace(claim, trial=trial))
                break
    return claims


def _records(folder: pathlib.Path) -> Iterator[Record]:
    for path in sorted(folder.glob("*.json")):
        parsed = json.loads(path.read_bytes())
        studies = parsed if isinstance(parsed, list) else parsed.get("studies", [parsed])
        yield from (study for study in studies if "protocolSection" in study)


def _event(rng: random.Random, record: Record) -> tuple[str, str, list[tuple[str, int, int]], tuple[str, ...]] | None:
    """A table, a term, each arm's title and counts, and whether the term is late in its table."""
    module = record.get("resultsSection", {}).get("adverseEventsModule", {})
    table = rng.choice(["serious", "serious", "other"])
    events = module.get(f"{table}Events", [])
    if not events:
        return None
    place = rng.randrange(len(events))
    event, titles = events[place], {group["id"]: group.get("title") for group in module["eventGroups"]}
    cells = [(titles[each["groupId"]], each.get("numAffected", 0), each.get("numAtRisk", 0)) for each in event["stats"]]
    if sum(each["term"] == event["term"] for each in events) > 1:
        return None
    name = "serious" if table == "serious" else "non-serious"
    return name, event["term"], [cell for cell in cells if cell[0] and cell[2]], ("late line",) * (place >= 50)


def _event_line(table: str, term: str, cell: tuple[str, int, int]) -> Deciding:
    return Deciding((f"{term} {cell[1]}/{cell[2]}", f", {table}"), (cell[0],))


def _event_count(rng: random.Random, record: Record, is_true: bool) -> Known | None:
    if not (found := _event(rng, record)) or not (nonzero := [cell for cell in found[2] if cell[1]]):
        return None
    table, term, cells, traits = found
    cell = rng.choice(nonzero)
    title, count, _ = cell
    others = [other for _, other, _ in nonzero if other != count]
    said = count if is_true else rng.choice([*others[:1], count + rng.randint(2, 6)])
    form = rng.choice([
        "The record lists {n} with {table} {term} for {title}.",
        "Among those assigned to {title}, {table} {term} was seen in {n}.",
        "{title}: {table} {term} was documented for {n}.",
    ])  # fmt: skip
    text = form.format(n=f"{said} participant{'s' * (said != 1)}", table=table, term=term.lower(), title=title)
    traits += ("third arm",) * (cells.index(cell) > 1)
    return Known(text, is_true, "event count", (_event_line(table, term, cell),), traits)


def _which_arm(rng: random.Random, record: Record, is_true: bool) -> Known | None:
    if not (found := _event(rng, record)) or len(found[2]) < 2:
        return None
    table, term, cells, traits = found
    high, low = rng.sample(cells, 2)
    if high[1] <= low[1] or high[1] / high[2] <= low[1] / low[2]:
        return None
    first, second = (high[0], low[0]) if is_true else (low[0], high[0])
    form = rng.choice([
        "{first} saw a greater number of people with {table} {term} than {second} did.",
        "Relative to {second}, {table} {term} was more frequent among those assigned to {first}.",
        "{second} had a smaller count of {table} {term} than {first}.",
    ])  # fmt: skip
    text = form.format(first=first, second=second, table=table, term=term.lower())
    traits += ("third arm",) * (max(map(cells.index, (high, low))) > 1)
    return Known(
        text, is_true, "which arm had more", tuple(_event_line(table, term, cell) for cell in (high, low)), traits
    )


def _never_mentioned(rng: random.Random, record: Record, is_true: bool) -> Known | None:
    term, found = rng.choice(_NEVER_MENTIONED), _event(rng, record)
    if not found or not found[2] or term in json.dumps(record).lower():
        return None
    count = max(rng.choice(found[2])[1], 2)
    text = f"Among those assigned to {rng.choice(found[2])[0]}, {found[0]} {term} was seen in {count} participants."
    return Known(text, is_true, "event count", (), ("never mentioned",))


def _outcome_value(rng: random.Random, record: Record, is_true: bool) -> Known | None:
    outcomes = record.get("resultsSection", {}).get("outcomeMeasuresModule", {}).get("outcomeMeasures", [])
    outcome = rng.choice(outcomes or [{}])
    rows = [(part, category) for part in outcome.get("classes", []) for category in part.get("categories", [])]
    if not rows or len(outcome["title"]) > 120 or sum(each["title"] == outcome["title"] for each in outcomes) > 1:
        return None
    part, category = rng.choice(rows)
    numeric = [
        cell for cell in category.get("measurements", []) if re.fullmatch(r"-?\d+(\.\d+)?", cell.get("value", ""))
    ]
    if not numeric:
        return None
    cell = rng.choice(numeric)
    place = [group["id"] for group in outcome["groups"]].index(cell["groupId"])
    title, value = outcome["groups"][place].get("title"), cell["value"]
    others = [each["value"] for each in numeric if abs(float(each["value"]) - float(value)) > 0.1 * abs(float(value))]
    made_up = f"{float(value) * 1.6 + 2:.{len(value.partition('.')[2])}f}"
    name = ", ".join(filter(None, (part.get("title"), category.get("title"))))
    form = rng.choice([
        "For {title}, {outcome}{row} came to {value} {unit}.",
        "The result reported for {outcome}{row} among those assigned to {title} is {value} {unit}.",
    ])  # fmt: skip
    said = value if is_true else rng.choice([*others[:1], made_up])
    unit = outcome.get("unitOfMeasure", "")
    text = form.format(title=title, outcome=outcome["title"], row=f" ({name})" * bool(name), value=said, unit=unit)
    traits = ("third arm",) * (place > 1) + ("secondary outcome",) * (outcome["type"] != "PRIMARY")
    deciding = Deciding((f"{name}: {value}" if name else f"{unit} {value}",), (title, outcome["title"]))
    return Known(text, is_true, "outcome value", (deciding,), traits) if title else None


def _age_limit(rng: random.Random, record: Record, is_true: bool) -> Known | None:
    end = rng.choice(["minimum", "maximum"])
    limit = record["protocolSection"].get("eligibilityModule", {}).get(f"{end}Age", "")
    if not re.fullmatch(r"\d\d Years", limit):
        return None
    age = int(limit[:2])
    said = age if is_true else age + (1 if end == "minimum" else -1) * rng.choice([3, 5, 7])
    forms = {
        "minimum": ["Nobody younger than {} could be recruited.", "The lower age limit for entry is {} years."],
        "maximum": ["Nobody above the age of {} could be recruited.", "The upper age limit for entry is {} years."],
    }
    # The criteria often repeat the field, and either line decides.
    return Known(rng.choice(forms[end]).format(said), is_true, "age limit", (Deciding((str(age),)),))


_MAKERS: tuple[Callable[[random.Random, Record, bool], Known | None], ...] = (
    *(_event_count, _which_arm, _outcome_value, _age_limit, _never_mentioned),
    *(_event_count, _which_arm, _outcome_value, _which_arm, _outcome_value),
)
