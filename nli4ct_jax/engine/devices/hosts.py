"""What the processes of a multi-host run do together. With one process, each of these is trivial."""

import jax
import numpy as np
from jax.experimental import multihost_utils
from numpy.typing import ArrayLike


def is_leader() -> bool:
    """Only the leader writes logs and results."""
    return jax.process_index() == 0


def wait_for_all(occasion: str) -> None:
    if jax.process_count() > 1:
        multihost_utils.sync_global_devices(occasion)


def largest(values: ArrayLike) -> np.ndarray:
    """Over all processes. They must decide alike, or one would wait for ever on a step that another never takes."""
    if jax.process_count() == 1:
        return np.asarray(values)
    return np.max(multihost_utils.process_allgather(np.asarray(values)), axis=0)
