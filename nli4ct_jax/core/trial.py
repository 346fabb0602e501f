"""A trial: its lines, and the table cells behind them."""

import dataclasses
import enum
import functools
from collections.abc import Iterable, Mapping

NLI4CT_SECTIONS = INTERVENTION, ELIGIBILITY, RESULTS, ADVERSE_EVENTS = (
    "Intervention",
    "Eligibility",
    "Results",
    "Adverse Events",
)
DESIGN = "Design"
SECTIONS = (DESIGN, *NLI4CT_SECTIONS)
NO_SECTION = ""  # Of a line of plain text, which stands in every section, and of a claim that names none.


class Topic(enum.StrEnum):
    """What a line tells."""

    HEADING = enum.auto()  # Only what other lines are about.
    TEXT = enum.auto()
    TITLE = enum.auto()
    STUDY_TYPE = enum.auto()
    PHASE = enum.auto()
    ALLOCATION = enum.auto()
    MASKING = enum.auto()
    MODEL = enum.auto()
    ARMS = enum.auto()
    PURPOSE = enum.auto()
    SPONSOR = enum.auto()
    STATUS = enum.auto()
    DATE = enum.auto()
    ENROLMENT = enum.auto()
    CONDITION = enum.auto()
    SITES = enum.auto()
    SUMMARY = enum.auto()
    REGISTERED_OUTCOME = enum.auto()
    ARM = enum.auto()
    TREATMENT = enum.auto()
    CRITERION = enum.auto()
    INCLUSION = enum.auto()
    EXCLUSION = enum.auto()
    AGE_LIMIT = enum.auto()
    SEX = enum.auto()
    OUTCOME = enum.auto()
    OUTCOME_DETAIL = enum.auto()
    ANALYSED = enum.auto()
    ANALYSIS = enum.auto()
    BASELINE = enum.auto()
    FLOW = enum.auto()
    WITHDRAWAL = enum.auto()
    RECRUITMENT = enum.auto()
    LIMITATIONS = enum.auto()
    DEATHS = enum.auto()
    SERIOUS_TOTAL = enum.auto()
    OTHER_TOTAL = enum.auto()
    SERIOUS_EVENT = enum.auto()
    OTHER_EVENT = enum.auto()
    REPORTING = enum.auto()


@dataclasses.dataclass(frozen=True, slots=True)
class Cell:
    """One value of a table, or one typed fact. Numbers stay as written: their digits say how they were rounded."""

    table: str  # The same for an outcome's values and its analyses.
    row: str  # The same for one row's cells in every arm.
    measure: str  # An outcome's title, a baseline characteristic or an event's term.
    value: str
    category: str = ""  # The row's name within the measure.
    arms: tuple[str, ...] = ()  # One title, or those that an analysis compares, in no meaningful order.
    is_total: bool = False  # Whether its arm is all the others together.
    is_count: bool = False  # Whether the value is a number of participants.
    denominator: int | None = None
    unit: str = ""
    statistic: str = ""  # Such as "Median" or "Hazard Ratio (HR)".
    spread: str = ""
    interval: tuple[str, str] = ("", "")
    dispersion: str = ""  # What the spread or the interval is.
    p_value: str = ""
    tests_superiority: bool = True
    time_frame: str = ""
    rank: str = ""  # Of an outcome: "primary", "secondary" or "other".
    threshold: str = ""  # The percentage of an arm under which a non-serious event is not listed.


@dataclasses.dataclass(frozen=True, slots=True)
class Line:
    id: str  # Unique in its trial. In a registry record it starts with the JSON path of the fact.
    section: str
    index: int  # In the section, from 0.
    text: str
    topic: Topic = Topic.TEXT
    headings: tuple[Line, ...] = dataclasses.field(default=(), repr=False, compare=False)
    cell: Cell | None = dataclasses.field(default=None, hash=False)


@dataclasses.dataclass(frozen=True)
class Trial:
    """One that a claim names, but that has not been looked up, has only its id."""

    id: str
    lines: tuple[Line, ...] = dataclasses.field(default=(), repr=False, hash=False)
    title: str = ""
    updated: str | None = None  # The date of its last update in the registry.
    fetched: str | None = None
    why_no_results: str | None = None
    missing: tuple[str, ...] = ()  # The parts of its record that the file leaves out.
    other_names: tuple[tuple[str, ...], ...] = dataclasses.field(default=(), repr=False)  # Each treatment's names.
    # The sections that are excerpts like NLI4CT's, on the whole of which a claim that names one is judged.
    excerpts: frozenset[str] = frozenset()

    @classmethod
    def of_texts(cls, name: str, section: str, texts: Iterable[str]) -> Trial:
        """A trial of one section, whose lines are read as they are."""
        lines = tuple(Line(f"{section}#{index}", section, index, text) for index, text in enumerate(texts))
        return cls(name, lines, excerpts=frozenset([section]))

    def section(self, name: str) -> tuple[Line, ...]:
        return self._by_section.get(name) or self._by_section.get(NO_SECTION, ())

    @functools.cached_property
    def sections(self) -> Mapping[str, tuple[str, ...]]:
        """The text of each line, by section. Only a registry record has `Design`."""
        names = SECTIONS if DESIGN in self._by_section else NLI4CT_SECTIONS
        return {name: tuple(line.text for line in self.section(name)) for name in names}

    def why_empty(self, section: str) -> str | None:
        """None where the section has something to read."""
        if any(line.text.strip() for line in self.section(section)):
            return None
        is_result = section in (RESULTS, ADVERSE_EVENTS)
        return (self.why_no_results if is_result else None) or f"the {section} section is empty"

    @functools.cached_property
    def _by_section(self) -> dict[str, tuple[Line, ...]]:
        names = dict.fromkeys(line.section for line in self.lines)
        return {name: tuple(line for line in self.lines if line.section == name) for name in names}
