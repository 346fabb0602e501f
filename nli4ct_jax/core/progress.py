"""Progress bars and log lines, on standard error."""

import logging
import sys
import threading

import tqdm

_FORMAT = "{desc}: {percentage:3.0f}%|{bar}| {n:.0f}/{total} {unit} [{elapsed}, {remaining} left{postfix}]"


class _Bar(tqdm.tqdm):
    """tqdm's own lock is shared between processes: it starts one to watch it, which warns when this one is killed."""

    _lock = threading.RLock()


def bar(title: str, total: int, unit: str, initial: int = 0, leave: bool = True) -> tqdm.tqdm:
    # Into a log file, a bar is drawn seldom, and not at all for short work.
    seconds = 0.2 if sys.stderr.isatty() else 30
    return _Bar(
        desc=title,
        total=total,
        unit=unit,
        initial=initial,
        leave=leave,
        bar_format=_FORMAT,
        dynamic_ncols=True,
        mininterval=seconds,
        maxinterval=2 * seconds,
        miniters=0,
        delay=0 if leave else seconds,
        smoothing=0.02,
        disable=not logging.getLogger("nli4ct_jax").isEnabledFor(logging.INFO),
    )


class LogHandler(logging.Handler):
    """Writes above the bars, not through them."""

    def emit(self, record: logging.LogRecord) -> None:
        _Bar.write(self.format(record), file=sys.stderr)
