"""Finds the abbreviations that a text defines, as in "progression-free survival (PFS)"."""

import re

_DEFINED = re.compile(r"[(\[]((?=[^)\]]*[A-Z][^)\]]*[A-Z])[A-Za-z][A-Za-z0-9-]{1,7}?)s?[)\];,]")
_REACH = 100


def definitions(text: str) -> dict[str, str]:
    """Each stands for the fewest words before it that hold its letters in order (Schwartz and Hearst's rule)."""
    found = {}
    for defined in _DEFINED.finditer(text):
        short = defined[1]
        before = re.split(r"[()\[\];:,]|\. ", text[max(0, defined.start() - _REACH) : defined.start()])[-1].split()
        letters = ".*".join(filter(str.isalnum, short))
        for count in range(1, min(len(before), len(short) + 2) + 1):
            long = " ".join(before[-count:])
            if len(long) > len(short) + 1 and re.match(letters, long, re.IGNORECASE):
                found[short] = long
                break
    return found
