"""Numbered Orbax checkpoints in one folder."""

import contextlib
import dataclasses
import re
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from etils import epath
lazy import orbax.checkpoint as ocp  # A packed run needs none of it.

from nli4ct_jax.core import files
from nli4ct_jax.core.errors import UserError
from nli4ct_jax.engine import allocator
from nli4ct_jax.engine.devices import hosts, sharding


class DamagedError(UserError):
    def __init__(self, path: epath.Path, reason: object):
        self.summary = f"The checkpoint {path} is damaged ({_gist(reason)})."
        super().__init__(f"{self.summary} Copy the run again.")


@dataclasses.dataclass(frozen=True)
class Checkpoints:
    """Orbax writes each under another name and then renames it, so a numbered folder was once whole."""

    folder: epath.Path

    def steps(self) -> list[int]:
        paths = self.folder.iterdir() if self.folder.exists() else ()
        return sorted(int(path.name) for path in paths if path.name.isdecimal() and self._is_committed(path))

    def save(self, step: int, tree: Any, keep: int = 1, notes: Mapping[str, float] | None = None) -> None:
        """Saves `tree`, and only then removes all but the last `keep` checkpoints up to it."""
        path = self.folder / str(step)
        notes = {**(notes or {}), "checksum": int(_checksum(tree))}
        allocator.release_freed_memory()
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            _checkpointer().save(path, args=ocp.args.PyTreeSave(tree), custom_metadata=notes, force=True)
        except (OSError, ValueError) as error:  # TensorStore reports a failed write as a ValueError.
            with contextlib.suppress(OSError):  # Writes may still be landing; the next save sweeps again.
                self._sweep()
            raise UserError(
                f"Cannot write {path} ({_gist(error)}). Earlier checkpoints are intact: make room, then run again."
            ) from error
        self.keep(keep, up_to=step)
        allocator.release_freed_memory()

    def keep(self, count: int, up_to: int) -> None:
        """Removes every checkpoint but the last `count` of those up to a step."""
        hosts.wait_for_all("before removing checkpoints")
        self._sweep()
        steps = self.steps() if hosts.is_leader() else []
        for step in set(steps) - set([step for step in steps if step <= up_to][-count:]):
            (self.folder / str(step)).rename(self.folder / f"{step}.removed")
        self._sweep()
        hosts.wait_for_all("after removing checkpoints")

    def notes(self, step: int) -> dict[str, float]:
        path = self.folder / str(step)
        try:
            notes = dict(_checkpointer().metadata(path).custom_metadata or {})
        except Exception as error:  # As in `restore`.
            raise DamagedError(path, error) from error
        if "checksum" not in notes:
            raise DamagedError(path, "it has no checksum")
        return notes

    def restore[Tree](self, step: int, like: Tree, places: Any = None) -> Tree:
        """Arrays of the shapes in `like`, in their `places` or else on every device, whatever devices saved them."""
        path, checksum = self.folder / str(step), self.notes(step)["checksum"]
        on_host = jax.tree.map(lambda _: ocp.RestoreArgs(restore_type=np.ndarray), like)
        try:
            leaves, structure = jax.tree.flatten(
                _checkpointer().restore(path, args=ocp.args.PyTreeRestore(like, on_host))
            )
        except Exception as error:  # Orbax wraps TensorStore's errors in the base class.
            raise DamagedError(path, error.__cause__ or error) from error
        wheres = jax.tree.leaves(places or sharding.for_parameters(like))
        for number, wanted in enumerate(jax.tree.leaves(like)):
            if leaves[number].shape != wanted.shape:
                raise DamagedError(path, "its shapes are not those of run.json")
            leaves[number] = sharding.put(leaves[number], wheres[number])
        allocator.release_freed_memory()
        if int(_checksum(leaves)) != checksum:
            raise DamagedError(path, "its checksum is wrong")
        return jax.tree.unflatten(structure, leaves)

    def _is_committed(self, path: epath.Path) -> bool:
        # A bucket cannot rename a folder, so there Orbax writes in place and marks the end with a file.
        return files.is_local(path) or ocp.path.step.is_path_finalized(path)

    def _sweep(self) -> None:
        """Removes what a killed process left half written or half removed."""
        for path in self.folder.iterdir() if hosts.is_leader() and self.folder.exists() else ():
            if path.name.partition(".")[0].isdecimal() and not path.name.isdecimal():
                path.rmtree()


@jax.jit
def _checksum(tree: Any) -> jax.Array:
    """The arrays' bits, summed as integers, which gives the same on any devices. Orbax would load a flipped bit."""
    return jnp.stack([leaf.view(jnp.uint32).sum() for leaf in jax.tree.leaves(tree)]).sum()


def _checkpointer() -> ocp.Checkpointer:
    # Trained weights hardly compress, and trying takes longer than writing them.
    return ocp.Checkpointer(ocp.PyTreeCheckpointHandler(use_compression=False))


def _gist(reason: object) -> str:
    """The cause, which TensorStore puts last, or in brackets if it is the system's."""
    text = str(reason).partition("\n")[0]
    system = re.search(r"\[OS error [^]]*?([A-Z][a-z][^]]*)\]", text)
    return system[1] if system else getattr(reason, "strerror", None) or text.partition(" [")[0].split(": ")[-1][:200]
