"""The one exception that the command line shows without a traceback."""

from collections.abc import Callable, Iterable

_MOST_PROBLEMS = 50


class UserError(Exception):
    """A problem that the user can cure. Its message names the file, the place and the cure."""


def some_of(names: Iterable[str], limit: int = 3) -> str:
    """Lists the first few names, so that a message stays short however many there are."""
    listed = list(names)
    rest = f" and {len(listed) - limit} more" if len(listed) > limit else ""
    return ", ".join(listed[:limit]) + rest


def map_checked[Item, Value](read: Callable[[Item], Value], items: Iterable[Item]) -> list[Value]:
    """Reads every item, and reports all that are bad at once, so that a user mends a file in one go."""
    values: list[Value] = []
    problems: dict[str, None] = {}
    for item in items:
        try:
            values.append(read(item))
        except UserError as error:
            problems[str(error)] = None
    if len(problems) > 1:
        listed = [*problems][:_MOST_PROBLEMS] + ["..."] * (len(problems) > _MOST_PROBLEMS)
        raise UserError("\n  ".join([f"There are {len(problems)} problems:", *listed]))
    if problems:
        raise UserError(*problems)
    return values
