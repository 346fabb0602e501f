"""Signals, damage and other ways for training to go wrong."""

import errno
import os
import shutil
import signal
import subprocess

import filelock
import jax
import orbax.checkpoint as ocp
import pytest
from support import call, metrics, predicted, refusal, run, snapshot, start

from experiments import kill_test
from nli4ct_jax.training.updates import Updates


@pytest.fixture
def command(checkpoint, tmp_path):
    """That of `trained()`, in a new folder."""
    return (f"--model={checkpoint()}", f"--out={tmp_path}", "--max_steps=6", "--eval_every=3", "--save_every_seconds=0")


@pytest.fixture
def before_update(monkeypatch):
    """Does something once, just before an update that is counted over all stages."""

    def arrange(count, action):
        calls, apply = iter(range(1, 1000)), Updates.apply

        def interfering(self, number, state, *rest):
            return apply(self, number, (action(state) or state) if next(calls) == count else state, *rest)

        monkeypatch.setattr(Updates, "apply", interfering)

    return arrange


def assert_same_run(folder, other):
    assert metrics(folder) == metrics(other)
    assert metrics(folder, "score") == metrics(other, "score")
    assert kill_test.fingerprints(folder) == kill_test.fingerprints(other)


@pytest.mark.parametrize(
    ("number", "count", "flags"),
    [
        (signal.SIGTERM, 2, ()),
        (signal.SIGINT, 3, ()),
        (signal.SIGTERM, 6, ("--mode=pipeline",)),
        (signal.SIGTERM, 4, ("--mode=joint", "--adapter_layers=1", "--learning_rate=1e-2")),
    ],
)
def test_a_signal_saves_and_the_same_command_ends_with_the_same_bits(
    trained, command, tmp_path, before_update, number, count, flags
):
    unbroken = trained(*flags)
    before_update(count, lambda _: os.kill(os.getpid(), number))
    status, _, log = call(*command, *flags, "--save_every_seconds=999")
    assert (status, f"Saved at step {count}" in log) == (128 + number, True)
    run(*command, *flags)
    assert_same_run(tmp_path, unbroken)


def flip_a_bit(folder):
    largest = max(filter(os.path.isfile, folder.rglob("*")), key=os.path.getsize)
    content = bytearray(largest.read_bytes())
    content[len(content) // 2] ^= 1
    largest.write_bytes(content)


def empty_every_file(folder):
    for path in snapshot(folder):
        path.write_bytes(b"")


@pytest.mark.parametrize(
    "damage", [flip_a_bit, empty_every_file, lambda folder: shutil.rmtree(folder / "ocdbt.process_0")]
)
def test_a_damaged_latest_checkpoint_gives_way_to_the_one_before(trained, command, tmp_path, before_update, damage):
    unbroken = trained()
    before_update(5, lambda _: os.kill(os.getpid(), signal.SIGTERM))
    call(*command)
    damage(tmp_path / "joint" / "latest" / "5")
    status, _, log = call(*command)
    assert (status, "5 is damaged" in log, "from step 4" in log) == (0, True, True)
    assert_same_run(tmp_path, unbroken)


def test_a_damaged_best_checkpoint_never_predicts(trained, tmp_path):
    copy = shutil.copytree(trained(), tmp_path / "copy")
    flip_a_bit(copy / "joint" / "best")
    assert "is damaged" in refusal("evaluate", f"--run={copy}")


def test_a_full_disk_leaves_the_earlier_checkpoints(trained, command, tmp_path, before_update, monkeypatch):
    unbroken = trained()

    def fill(self, path, **_):
        (path.parent / f"{path.name}.orbax-checkpoint-tmp").mkdir()
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        before_update(5, lambda _: patch.setattr(ocp.Checkpointer, "save", fill))
        assert "No space left on device). Earlier checkpoints are intact" in refusal(*command)
    assert sorted(os.listdir(tmp_path / "joint" / "latest")) == ["3", "4"]
    assert predicted(tmp_path)
    run(*command)
    assert_same_run(tmp_path, unbroken)


@pytest.mark.slow
def test_a_really_full_disk_gets_one_message(command, tmp_path):
    """The run folder is a small file system that only the command sees."""
    script = 'mount -t tmpfs -o size=1500k tmpfs "$0" && exec "$@"'
    prefix = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, tmp_path]
    if not shutil.which("unshare") or subprocess.run([*prefix, "true"], check=False).returncode:
        pytest.skip("needs Linux's mount namespaces")
    log = start(*command, prefix=prefix).communicate()[1]
    assert "(No space left on device). Earlier checkpoints are intact" in log
    assert "Traceback" not in log


def test_a_loss_that_is_not_finite_replaces_no_checkpoint(command, tmp_path, before_update):
    before_update(5, lambda state: state._replace(params={k: v * float("nan") for k, v in state.params.items()}))
    assert "not finite at step 5" in refusal(*command)
    assert sorted(os.listdir(tmp_path / "joint" / "latest")) == ["3", "4"]
    assert os.listdir(tmp_path / "joint" / "best") == ["3"]


def test_a_second_trainer_is_refused(command, tmp_path):
    with filelock.FileLock(tmp_path / ".lock"):
        assert "Another process is training" in refusal(*command)


def test_running_out_of_memory_names_the_flags_that_help(command, before_update):
    before_update(1, lambda _: jax.block_until_ready(jax.numpy.ones(2**47, "int8")))
    assert "--micro_batch_size=1, --remat or --fsdp" in refusal(*command)


@pytest.mark.slow
def test_two_kills_at_random_times(checkpoint, tmp_path):
    assert kill_test.main([f"--model={checkpoint()}", f"--out={tmp_path}", "--kills=2", "--max_steps=8"]) == 0
