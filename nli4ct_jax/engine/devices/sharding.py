"""Where arrays live. One mesh axis splits the rows of a batch; the model itself knows nothing of devices."""

import functools
import math
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import AbstractMesh, AxisType, Mesh, NamedSharding, PartitionSpec

from nli4ct_jax.engine import runtime

AXIS = "data"
# Splitting anything smaller costs more in messages than it saves in memory.
_SMALLEST_SPLIT = 2048


@functools.cache
def mesh() -> Mesh:
    """Each process's devices stand together, so that its share of a batch is one run of rows."""
    devices = sorted(jax.devices(), key=lambda device: (device.process_index, device.id))
    return Mesh(np.array(devices), (AXIS,), axis_types=(AxisType.Auto,))


def along(axis: int | None, on: Mesh | AbstractMesh | None = None) -> NamedSharding:
    """Split along `axis`, or replicated if it is None."""
    return NamedSharding(on or mesh(), PartitionSpec() if axis is None else PartitionSpec(*[None] * axis, AXIS))


def for_parameter(shape: tuple[int, ...], fsdp: bool, on: Mesh | AbstractMesh | None = None) -> NamedSharding:
    """With `fsdp`, the largest divisible axis of a large matrix is split. A stack's axis of layers never is."""
    devices = (on or mesh()).size
    axes = [axis for axis in range(len(shape))[-2:] if shape[axis] % devices == 0]
    splits = fsdp and axes and math.prod(shape[-2:]) >= _SMALLEST_SPLIT
    return along(max(axes, key=shape.__getitem__) if splits else None, on)


def for_parameters(tree: Any, fsdp: bool = False, on: Mesh | AbstractMesh | None = None) -> Any:
    return jax.tree.map(lambda x: for_parameter(x.shape, fsdp, on), tree)


def for_update(shape: tuple[int, ...], fsdp: bool, on: Mesh | AbstractMesh) -> NamedSharding:
    """For a parameter's gradient and moments, which are split even where the parameter is not.

    The first divisible axis is the one whose shares need the least copying to put together.
    """
    if fsdp or math.prod(shape) < _SMALLEST_SPLIT:
        return for_parameter(shape, fsdp, on)
    return along(next((axis for axis, size in enumerate(shape) if size % on.size == 0), None), on)


def place(value: Any, fsdp: bool = False) -> jax.Array:
    """Puts a parameter, which every process holds whole, on the mesh."""
    return put(value, for_parameter(np.shape(value), fsdp))


def put(value: Any, where: NamedSharding) -> jax.Array:
    # A CPU's devices share a buffer that JAX has aligned, where each would copy one that NumPy made.
    host = np.asarray(jax.device_put(value) if runtime.on_cpu() else value)
    return jax.make_array_from_callback(host.shape, where, lambda index: host[index])


def to_host(value: jax.Array) -> np.ndarray:
    """The whole of an array, of which other processes may hold shares."""
    return np.asarray(value if value.is_fully_addressable else multihost_utils.process_allgather(value, tiled=True))


def own_rows(rows: int) -> slice:
    """This process's share of a batch."""
    share = rows // jax.process_count()
    return slice(jax.process_index() * share, (jax.process_index() + 1) * share)


def join_rows[Tree](share: Tree, axis: int) -> Tree:
    """The whole batch on the mesh, from each process's share."""
    return jax.make_array_from_process_local_data(along(axis), share)
