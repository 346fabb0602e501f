"""Where arrays live. One mesh axis splits the rows of a batch; the model itself knows nothing of devices."""

import functools
from typing import TypeVar

import jax
import numpy as np
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec

Tree = TypeVar("Tree")

AXIS = "data"


@functools.cache
def mesh() -> Mesh:
    return Mesh(np.array(jax.devices()), (AXIS,), axis_types=(AxisType.Auto,))


def replicated() -> NamedSharding:
    return NamedSharding(mesh(), PartitionSpec())


def replicate(tree: Tree) -> Tree:
    return jax.device_put(tree, replicated())


def split_rows(batch: Tree, axis: int = 0) -> Tree:
    return jax.device_put(batch, NamedSharding(mesh(), PartitionSpec(*[None] * axis, AXIS)))
