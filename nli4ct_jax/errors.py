"""The one exception that the command line shows without a traceback."""

from collections.abc import Iterable


class UserError(Exception):
    """A problem that the user can cure. Its message names the file, the place and the cure."""


def some_of(names: Iterable[str], limit: int = 3) -> str:
    """Lists the first few names, so that a message stays short however many there are."""
    listed = list(names)
    rest = f" and {len(listed) - limit} more" if len(listed) > limit else ""
    return ", ".join(listed[:limit]) + rest
