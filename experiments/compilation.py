"""Runs a command of nli4ct, and prints for how long JAX was tracing, lowering, compiling or loading compiled programs.

Programs that compile side by side count once. A command that is interrupted is timed as far as it got.
"""

import math
import sys
from collections.abc import Iterable

import jax

from nli4ct_jax.main import main


def covered(spans: Iterable[tuple[float, float]]) -> float:
    """The length of the spans' union."""
    total, reached = 0.0, -math.inf
    for start, end in sorted(spans):
        total += max(0.0, end - max(start, reached))
        reached = max(reached, end)
    return total


if __name__ == "__main__":
    spans: list[tuple[float, float]] = []
    jax.monitoring.register_event_time_span_listener(
        lambda event, start, end, **_: spans.append((start, end)) if "/compile/" in event else None
    )
    status = main()
    print(f"Compilation: {covered(spans):.1f} s", file=sys.stderr)
    sys.exit(status)
