"""Which rows, and which of their numbers, the words around a figure let it be."""

import re
from collections.abc import Sequence

from nli4ct_jax.checking import units
from nli4ct_jax.checking.agreement import fits
from nli4ct_jax.checking.arms import Arms
from nli4ct_jax.checking.figures import Figure, Role, figures_in
from nli4ct_jax.checking.owners import Extent, Sentence, extent
from nli4ct_jax.checking.quantities import TOTAL, Quantity, is_like, quantities_of, remainders, summed
from nli4ct_jax.checking.rows import Row
from nli4ct_jax.checking.words import spaced
from nli4ct_jax.core.trial import Topic

# A figure that sets one arm against another has such words before it, or after it.
_CONTRAST_BEFORE = re.compile(r"(?:differen\w+[^\d]{0,40}|\b(?:by|reduction of|increase of|gain of)(?: [a-z]+){0,3} )$")
_CONTRAST_AFTER = re.compile(
    r"%?(?: [\w/-]+){0,2} (?:more|less|fewer|[a-z]+er than|higher|lower|longer|shorter|sooner|reduction)\b"
)
_SHARE_OF = re.compile(r"%? of (?!\w+ points|baseline)")  # As in "reported by 25% of patients".
_NEGATION = re.compile(r"\b(?:not|no|never|without|free|alive|surviv\w+|remain\w*)\b|\bnon-(?!serious)")
_CUT_OFF = re.compile(r"%?(?: \w+| years of age)? or (?:older|younger|higher|greater|lower|above|below)\b")
_OTHER_THINGS = re.compile(
    r"(?: of the)?(?: [\w-]+)? (?:arms?|groups?|cohorts?|outcomes|end ?points|drugs|doses|regimens|treatments)\b"
    r"| to one\b"
)
_BEFORE_OTHER = re.compile(r"(?:includ\w+ zero|\w to one|\bthe (?:other )?[a-z]+)$")
_AFTER_NAME = re.compile(r"(?: (?:occurred|was (?:seen|reported)))?(?: (?:in|by|affected))? \(?$")
_COUNTS = re.compile(r"\bmany\b|\bnumber\b")  # Otherwise a multiple is of shares.
_SEX = re.compile(r"(?: \(.{1,8}\))?(?: were)? (wo|fe)?m(?:en|ale)")
_EVENTS = (Topic.SERIOUS_EVENT, Topic.OTHER_EVENT)


def rows_for(figure: Figure, text: str, rows: Sequence[Row], is_an_arms: bool) -> Sequence[Row]:
    """A figure of one sex or event is not another's, and an arm's own figure is not an analysis's."""
    if sex := _SEX.match(text, figure.end):
        rows = [row for row in rows if row.name != ("Male" if sex[1] else "Female")]
    if is_an_arms and not sets_arms_against(figure, text):
        rows = [row for row in rows if row.topic != Topic.ANALYSIS or len(row.cell.arms) < 2]
    events = [row for row in rows if row.topic in _EVENTS and "respectively" not in text]
    before = _AFTER_NAME.sub("", text[: figure.start])
    said = spaced(before)
    names = {row.name for row in events if said.endswith(spaced(row.name))}
    is_sure = names and " than " not in before
    return [row for row in rows if row not in events or row.name in names] if is_sure else rows


def quantities_meant(
    sentence: Sentence, figure: Figure, figures: Sequence[Figure], row: Row, owner: Arms
) -> list[Quantity]:
    """Those of a row's numbers that the wording lets a figure be."""
    text, is_contrast = sentence.text, sets_arms_against(figure, sentence.text)
    sides = sentence.sides(row) if figure.role == Role.MULTIPLE else ()
    if figure.role == Role.VALUE and text[: figure.start].lower().endswith("all but "):
        return [each for each in remainders(row) if not owner or each.arm in owner]
    meant = [
        each
        for each in quantities_of(row)
        if (is_contrast or not each.is_contrast or (each.is_stated and each.role != Role.PERCENT))
        and (not each.is_complement or _NEGATION.search(text))
        and (not owner or each.arm in ("", *owner))
        and not (each.role == Role.MULTIPLE and each.unit == units.PEOPLE and not _COUNTS.search(text))
        and all(not said or arm in said for arm, said in zip(each.sides, sides, strict=False))
    ]
    own = [each for each in meant if each.arm and each.is_stated and is_like(figure, each)]
    match Extent.ANY_ARM if owner or is_contrast else extent(sentence, figure, figures, row):
        case Extent.ALL_TOGETHER if any(each.arm == TOTAL for each in own):
            return [each for each in meant if each.arm == TOTAL or not (each.arm or each.is_pooled)]
        case Extent.EVERY_ARM if len(own := [each for each in own if each.arm != TOTAL]) == 2:
            return [each for each in own if not fits(figure, each, loosely=True)] or meant
    return [*meant, *summed(row, owner)]


def sets_arms_against(figure: Figure, text: str) -> bool:
    before, after = text[: figure.start][-60:], text[figure.end :]
    return figure.role in (Role.RATIO, Role.MULTIPLE) or bool(
        (_CONTRAST_BEFORE.search(before) and not _SHARE_OF.match(after)) or _CONTRAST_AFTER.match(after)
    )


def is_quoted(figure: Figure, rows: Sequence[Row]) -> bool:
    """A bound that names a category, as "under 65" does of ages, and so counts nobody."""
    if figure.role != Role.VALUE or figure.unit or figure.bound not in ("<", ">"):
        return False
    titles = (each for row in rows if row.is_tabular for each in figures_in(row.name))
    return any(each.value == figure.value and each.unit in units.TIMES for each in titles)


def is_of_something_else(figure: Figure, text: str) -> bool:
    """A cut-off, or a small count of things that no row counts."""
    is_small = figure.role == Role.VALUE and figure.text.isalpha() and not figure.unit
    return bool(
        _CUT_OFF.match(text, figure.end)
        or (is_small and (_OTHER_THINGS.match(text, figure.end) or _BEFORE_OTHER.search(text, 0, figure.end)))
    )
