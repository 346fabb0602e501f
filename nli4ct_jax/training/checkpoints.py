"""Numbered Orbax checkpoints in one folder."""

import dataclasses
from typing import Any, TypeVar

import jax
import orbax.checkpoint as ocp
from etils import epath

from nli4ct_jax.errors import UserError

Tree = TypeVar("Tree")


@dataclasses.dataclass(frozen=True)
class Checkpoints:
    """Orbax writes each under another name and then renames it, so a numbered folder is always whole."""

    folder: epath.Path

    def steps(self) -> list[int]:
        paths = self.folder.iterdir() if self.folder.exists() else ()
        return sorted(int(path.name) for path in paths if path.name.isdecimal())

    def save(self, step: int, tree: Any, keep: int = 1, **notes: float) -> None:
        """Saves `tree`, and only then removes all but the last `keep` checkpoints."""
        path = self.folder / str(step)
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            _checkpointer().save(path, args=ocp.args.PyTreeSave(tree), custom_metadata=notes)
        except (OSError, ValueError) as error:  # TensorStore reports a failed write as a ValueError.
            raise UserError(
                f"Cannot write {path} ({_gist(error)}). Earlier checkpoints are intact: make room, then run again."
            ) from error
        self.prune(keep)

    def prune(self, keep: int) -> None:
        for step in self.steps()[:-keep]:
            self.remove(step)
        for path in self.folder.iterdir():
            if not path.name.isdecimal():  # What a killed process left half written or half removed.
                path.rmtree() if path.is_dir() else path.unlink()

    def remove(self, step: int) -> None:
        (self.folder / str(step)).rename(self.folder / f"{step}.removed").rmtree()

    def notes(self, step: int) -> dict[str, float]:
        return dict(_checkpointer().metadata(self.folder / str(step)).custom_metadata or {})

    def restore(self, step: int, like: Tree, sharding: jax.sharding.Sharding) -> Tree:
        """Arrays of the shapes in `like`, placed by `sharding` whatever devices saved them."""
        path = self.folder / str(step)
        abstract = jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=sharding), like)
        args = ocp.args.PyTreeRestore(abstract, ocp.checkpoint_utils.construct_restore_args(abstract))
        try:
            return _checkpointer().restore(path, args=args)
        except (OSError, ValueError, KeyError) as error:
            raise UserError(f"The checkpoint {path} is damaged ({_gist(error)}). Copy the run again.") from error


def _checkpointer() -> ocp.Checkpointer:
    # Trained weights hardly compress, and trying takes longer than writing them.
    return ocp.Checkpointer(ocp.PyTreeCheckpointHandler(use_compression=False))


def _gist(error: Exception) -> str:
    return str(error).partition("\n")[0].partition(" [")[0][:200]
