"""Starts JAX, and opens the runs and the output files that the flags name."""

import contextlib
import dataclasses
import logging
import pathlib
from collections.abc import Callable, Iterator, Sequence

from nli4ct_jax.checking.system import System
from nli4ct_jax.cli import options
from nli4ct_jax.core.errors import UserError
from nli4ct_jax.core.finding import Finding
from nli4ct_jax.core.outputs import Output
from nli4ct_jax.engine import allocator, journal
from nli4ct_jax.engine.config import RunOptions
from nli4ct_jax.reporting import page
lazy from nli4ct_jax.engine import runtime

log = logging.getLogger(__name__)


def local_path(name: str) -> pathlib.Path:
    return pathlib.Path(name).expanduser()


def start_jax(hosts: options.Hosts = options.Hosts(), rows_at_once: int = 1, run_folder: str | None = None) -> bool:
    """Returns whether this process is the one that writes logs and results. All hosts reach the `run_folder`."""
    given = [value is not None for value in (hosts.coordinator, hosts.processes, hosts.process_id)]
    if any(given) and not (all(given) and hosts.process_id in range(hosts.processes or 0)):
        raise UserError(
            "Give --coordinator, --processes and --process_id together, with an id from 0 to processes - 1."
        )
    allocator.keep_freed_memory()
    # Only process 0 writes compiled programs, and the other hosts may not share its home.
    shared = run_folder and is_distributed(hosts) and f"{run_folder.rstrip('/')}.compiled"
    runtime.configure(rows_at_once, shared or None)
    is_leader = not is_distributed(hosts) or runtime.join_hosts(hosts.coordinator, hosts.processes, hosts.process_id)
    if not is_leader:
        logging.getLogger("nli4ct_jax").setLevel(logging.ERROR)
    runtime.log_devices()
    return is_leader


def is_distributed(hosts: options.Hosts) -> bool:
    return hosts.distributed or bool(hosts.coordinator)


def open_system(flags: options.Runs, how: RunOptions = RunOptions()) -> System:
    """Checks the flags that need no model."""
    try:
        weights = [float(weight) for weight in flags.weights] if flags.weights else None
    except ValueError as error:
        raise UserError(f"--weights must be numbers with commas between them ({error}).") from error
    return System(flags.run or (), weights, dataclasses.replace(how, precision=flags.precision))


@contextlib.contextmanager
def resumable(hosts: options.Hosts, *command: object) -> Iterator[journal.Journal | None]:
    """Several hosts keep no journal, since they would have to agree on what it holds."""
    if is_distributed(hosts):
        yield None
        return
    with journal.journal(command) as opened:
        yield opened


def page_writer(report: options.Report) -> Callable[[Sequence[Finding]], None]:
    """Checks the destination now, before any work, and returns what writes the page, if one is wanted."""
    if not report.html:
        return lambda findings: None
    output = Output("html", report.html, page.SUFFIXES)
    return lambda findings: output.write(page.claims_page(findings))
