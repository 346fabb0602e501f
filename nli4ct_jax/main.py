"""The command line: flags in, one command called."""

import gc
import inspect
import io
import logging
import os
import signal
import sys
from collections.abc import Callable, Sequence
from typing import NoReturn
lazy import importlib.metadata

from nli4ct_jax.cli import commands, flags, review
from nli4ct_jax.core import progress
from nli4ct_jax.core.errors import UserError
from nli4ct_jax.engine import allocator
from nli4ct_jax.training.interrupts import Interrupted

# Each command's flags are the fields of the dataclasses that it takes.
COMMANDS: dict[str, Callable[..., None]] = {
    command.__name__: command
    for command in (
        *(review.check, review.audit, review.serve, review.show, review.predict),
        *(commands.train, commands.evaluate, commands.score, commands.export),
    )
}
_BROKEN_PIPE = 128 + 13  # Windows has no signal.SIGPIPE.
_HELP = {"--help", "-h", "--helpshort", "--helpfull"}


def program() -> NoReturn:
    """The entry point of `nli4ct`."""
    if _HELP.isdisjoint(sys.argv) and _command(sys.argv[1:]) not in ("score", "show"):
        allocator.restart_tuned()
    status = main()
    gc.freeze()  # Python would spend about a second on freeing objects one by one, just before all memory goes.
    sys.exit(status)


def main(arguments: Sequence[str] | None = None) -> int:
    """Returns the exit status."""
    log = logging.getLogger("nli4ct_jax")
    log.handlers, log.propagate = [progress.LogHandler()], False
    log.setLevel(logging.INFO)
    _hush_orbax()
    if isinstance(sys.stdout, io.TextIOWrapper):  # A trial's "≥" should not crash a terminal that lacks it.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        _run(list(sys.argv[1:] if arguments is None else arguments))
        sys.stdout.flush()
    except UserError as error:
        log.error("Error: %s", error)
        return 1
    except BrokenPipeError:  # As in `nli4ct show | head`. The flush at exit must not fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _BROKEN_PIPE
    except Interrupted as stop:
        return 128 + stop.signal_number
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    return 0


def _hush_orbax() -> None:
    """When a read or write fails, Orbax logs a traceback, and each task that it abandons prints another."""

    def report(unraisable: "sys.UnraisableHookArgs") -> None:
        if str(unraisable.exc_value) != "Event loop is closed":
            sys.__unraisablehook__(unraisable)

    for name in ("absl", "asyncio"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    sys.unraisablehook = report


def _command(arguments: Sequence[str]) -> str | None:
    return arguments[0] if arguments and not arguments[0].startswith("-") else None


def _run(arguments: list[str]) -> None:
    if arguments == ["--version"]:
        print(importlib.metadata.version("nli4ct_jax"))
        return
    named = _command(arguments) is not None
    name = arguments.pop(0) if named else "train"
    if name not in COMMANDS:
        raise UserError(f"Unknown command {name!r}. Use one of: {', '.join(COMMANDS)}.")
    command = COMMANDS[name]
    groups = [parameter.annotation for parameter in inspect.signature(command).parameters.values()]
    if _HELP.isdisjoint(arguments):
        given = flags.parse(name, groups, arguments)
        command(*(flags.build(group, commands.defaults(given) | given) for group in groups))
    elif named:
        print(f"Usage: nli4ct {name} --flags\n\n{command.__doc__}\n\n{flags.describe(groups)}")
    else:
        listed = "\n".join(f"  {each:<10}{function.__doc__}" for each, function in COMMANDS.items())
        print(
            "Usage: nli4ct [COMMAND] --flags\n\nChecks claims against clinical trial reports.\n\n"
            f"{listed}\n\nThe default command is train. `nli4ct COMMAND --help` lists a command's flags."
        )


if __name__ == "__main__":
    program()
