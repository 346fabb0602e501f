"""Lets training save its work before SIGTERM or Ctrl-C ends it."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator


class Interrupted(BaseException):
    """Raised at a point where the training state is whole."""

    def __init__(self, signal_number: int):
        super().__init__(signal.Signals(signal_number).name)
        self.signal_number = signal_number


@contextlib.contextmanager
def deferred() -> Iterator[Callable[[], int]]:
    """Yields a function that gives the number of the signal that has come, or 0. A second Ctrl-C does not wait."""
    received: list[int] = []

    def note(number: int, _: object) -> None:
        if number == signal.SIGINT and received:
            raise KeyboardInterrupt
        received.append(number)

    # Python lets only the main thread handle signals.
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    earlier = {number: signal.signal(number, note) for number in numbers}
    try:
        yield lambda: received[0] if received else 0
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
