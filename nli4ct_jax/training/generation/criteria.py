"""Eligibility criteria and interventions, with pairs of claims about ages, exclusions, drugs and doses."""

import random
import re

from nli4ct_jax.sources import shape
from nli4ct_jax.training.generation.grid import TRIALS, Grid, Pair, Places, Statement, in_sentence
from nli4ct_jax.training.generation.material import Material

_AGE_LINES = ("Age >= {} years", "At least {} years of age", "Patients must be {} years or older", "Age {} and over")
_RANGE_LINES = ("Age {} to {} years", "Between {} and {} years old", "Aged >= {} and <= {} years")
_ADMITTED = (
    ("is eligible for {}", "is not eligible for {}"),
    ("could take part in {}", "could not take part in {}"),
    ("meets the age requirement of {}", "is excluded from {}"),
    ("may enrol in {}", "is ineligible for {}"),
)
_LOWEST = (
    "patients must be at least {} years old to join {}",
    "{1} has a minimum age of {0}",
    "people younger than {} are not accepted in {}",
    "no one under {} years of age can enter {}",
)
_HIGHEST = (
    "patients older than {} are excluded from {}",
    "{1} has a maximum age of {0}",
    "no one over {} years of age can enter {}",
)
_ROUTES = ("orally", "intravenously", "subcutaneously")
_SCHEDULES = ("once daily", "twice daily", "once a week", "every 3 weeks")


def criteria_grid(rng: random.Random, material: Material, is_record: bool, is_long: bool) -> Grid:
    grid, trial = Grid([[]]), rng.choice(["the trial", "this study"]) if is_record else TRIALS[0]
    inclusion, exclusion = (
        rng.sample(lines, min(len(lines), rng.randint(5, 9) if is_long else rng.randint(1, 3)))
        for lines in rng.choice(material.criteria)
    )
    low = rng.choice([18] * 4 + [12, 16, 20, 21, 30, 40, 45, 50, 60, 65])
    high = rng.choice([None, None, *(age for age in (45, 55, 65, 70, 75, 80, 85) if age > low + 10)])
    ages = grid.write(0, "Inclusion Criteria:")
    if not is_record or rng.random() < 0.6:
        at = rng.randint(0, len(inclusion))
        grid.write(0, *inclusion[:at])
        ages |= grid.write(0, rng.choice(_RANGE_LINES if high else _AGE_LINES).format(low, high))
        inclusion = inclusion[at:]
    grid.write(0, *inclusion)
    heading = grid.write(0, "Exclusion Criteria:")
    exclusions = [_exclusion(rng, line, heading | grid.write(0, line), trial) for line in exclusion]
    if is_record:
        limits = [f"{shape.MINIMUM_AGE} {low} Years", *[f"{shape.MAXIMUM_AGE} {high} Years"] * bool(high)]
        ages |= grid.write(0, shape.AGE_AND_SEX, *limits)
        sex = rng.choice(["All", "Female", "Male"])
        who = rng.choice(["men", "women"])
        texts = [f"{who} {verb} take part in {trial}" for verb in ("can", "cannot")]
        is_barred = (sex, who) in (("Female", "men"), ("Male", "women"))
        grid.pairs.append(Pair.of(texts[:: -1 if is_barred else 1], grid.write(0, f"Sex: {sex}")))
    grid.pairs += [pair for pair in exclusions if pair][:1]
    grid.pairs += [Pair.of(_age_claims(rng, low, high, trial), ages) for _ in range(4)]
    return grid


def _age_claims(rng: random.Random, low: int, high: int | None, trial: str) -> list[str]:
    inside = rng.randint(low + 1, (high or 85) - 1)
    outside = (
        rng.randint(high + 1, high + 14) if high and rng.random() < 0.5 else rng.randint(max(low - 16, 4), low - 1)
    )
    person = rng.choice(["a {}-year-old patient", "a patient aged {}", "someone who is {} years old"])
    admitted, refused = (each.format(trial) for each in rng.choice(_ADMITTED))
    other = low + rng.choice([2, 3, 4, 7, 10, 12, 20])  # A lower limit would be true as well.
    lowest = rng.choice(_LOWEST)
    options = [
        [f"{person.format(age)} {admitted}" for age in (inside, outside)],
        [f"{person.format(age)} {refused}" for age in (outside, inside)],
        [f"{person.format(outside)} {verb}" for verb in (refused, admitted)],
        [lowest.format(age, trial) for age in (low, other)],
    ]
    if high:
        highest = rng.choice(_HIGHEST)
        options.append([highest.format(age, trial) for age in (high, high - rng.choice([2, 5, 10]))])
    return rng.choice(options)


def _exclusion(rng: random.Random, line: str, evidence: Places, trial: str) -> Pair | None:
    found = re.fullmatch(r"(?:Patients with |(?=Known|History|Active|Prior|Uncontrolled))([\w ,/-]{8,70})\.?", line)
    if not found or re.search(r"\b(is|are|allowed|except|unless|may)\b", line):
        return None
    people = f"patients with {in_sentence(rng, found[1])}"
    barred = rng.choice(["are excluded from", "cannot take part in", "are not eligible for"])
    allowed = rng.choice(["are eligible for", "can take part in", "are not excluded from"])
    return Pair.of((f"{people} {verb} {trial}" for verb in (barred, allowed)), evidence)


def dose_grid(rng: random.Random, material: Material, is_record: bool, is_long: bool) -> Grid:
    trials = 1 if is_record or rng.random() < 0.5 else 2
    *given, (absent, _) = rng.sample(material.doses, min(len(material.doses), 5 if is_long else 3))
    grid, facts = Grid([[] for _ in range(trials)]), []
    for place, (drug, dose) in enumerate(given):
        trial, number = place % trials, place // trials + 1
        route, schedule = rng.choice(_ROUTES), rng.choice(_SCHEDULES)
        heading = shape.group_heading(shape.INTERVENTION, number)
        evidence = grid.write(
            trial, heading, drug, f"Participants received {drug.lower()} {dose} mg {route} {schedule}."
        )
        who = f"cohort {number} of {TRIALS[trial]}" if len(given) > trials else TRIALS[trial]
        facts.append((who, drug.lower(), dose, route, schedule, evidence))
    (who, drug, dose, route, schedule, evidence), (_, other_drug, other_dose, *_, other_evidence) = rng.sample(facts, 2)
    receives = f"patients in {who} {rng.choice(['receive', 'are given', 'are treated with'])}"
    wrong = rng.choice([dose * 2, dose * 10, *[other_dose] * (other_dose != dose)])
    grid.pairs = [
        Pair.of((f"{receives} {each} mg of {drug}" for each in (dose, wrong)), evidence),
        Pair.of((f"{drug} is given at a dose of {each:g} g" for each in (dose / 1000, dose)), evidence),
        Pair.of((f"{receives} {each}" for each in (drug, other_drug)), evidence | other_evidence),
        Pair.of((f"{receives} {drug} {each}" for each in (route, _another(rng, _ROUTES, route))), evidence),
        Pair.of((f"{drug} is given {each}" for each in (schedule, _another(rng, _SCHEDULES, schedule))), evidence),
        Pair(Statement(f"{receives} {drug}", evidence), Statement(f"{receives} {absent.lower()}", None)),
        Pair.of((f"no patient receives {each}" for each in (absent.lower(), drug)), None),
    ]
    return grid


def _another(rng: random.Random, options: tuple[str, ...], taken: str) -> str:
    return rng.choice([option for option in options if option != taken])
