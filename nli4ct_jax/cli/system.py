"""Starts JAX, and predicts with the runs that the flags name."""

import logging
import pathlib
from collections.abc import Sequence

from nli4ct_jax.cli import options
from nli4ct_jax.data.records import Case, Prediction
from nli4ct_jax.errors import UserError
from nli4ct_jax.inference import ensemble


def local_path(name: str) -> pathlib.Path:
    return pathlib.Path(name).expanduser()


def start_jax(hosts: options.Hosts, rows_at_once: int) -> bool:
    """Returns whether this process is the one that writes logs and results."""
    given = [value is not None for value in (hosts.coordinator, hosts.processes, hosts.process_id)]
    if any(given) and not (all(given) and hosts.process_id in range(hosts.processes or 0)):
        raise UserError(
            "Give --coordinator, --processes and --process_id together, with an id from 0 to processes - 1."
        )
    from nli4ct_jax import runtime

    runtime.configure(rows_at_once)
    if not (hosts.distributed or hosts.coordinator):
        return True
    is_leader = runtime.join_hosts(hosts.coordinator, hosts.processes, hosts.process_id)
    if not is_leader:
        logging.getLogger("nli4ct_jax").setLevel(logging.ERROR)
    return is_leader


class System:
    def __init__(self, flags: options.System):
        """Checks the flags that need no model."""
        self._flags = flags
        self._locations: Sequence[str | None] = flags.run or [None]
        try:
            self._weights = [float(weight) for weight in flags.weights or ["1"] * len(self._locations)]
        except ValueError as error:
            raise UserError(f"--weights must be numbers with commas between them ({error}).") from error
        ensemble.check_weights(self._weights, len(self._locations))
        if flags.max_evidence is not None and flags.max_evidence < 1:
            raise UserError(f"--max_evidence={flags.max_evidence} is out of range. Use a number 1 or more.")

    def predict(self, cases: Sequence[Case], gold_evidence: bool = False) -> dict[str, Prediction]:
        """`start_jax` comes first."""
        from nli4ct_jax.inference import runs

        members = [runs.Run(location, self._flags.precision, gold_evidence) for location in self._locations]
        return runs.predict(members, cases, self._weights, self._flags.max_evidence, self._flags.read_all)
