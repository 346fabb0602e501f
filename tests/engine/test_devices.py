"""The same command on 1 device, 8 devices, 8 with FSDP, and 2 processes. Each needs a process of its own."""

import itertools
import json
import re
import shutil
import signal
import subprocess
import sys
import time

import pytest
from support import editing, finish, metrics, predicted, probabilities, start

STEPS = ("--max_steps=6", "--eval_every=3")


def assert_like(folder, reference):
    assert metrics(folder) == pytest.approx(metrics(reference), abs=1e-5)
    assert probabilities(predicted(folder)) == pytest.approx(probabilities(predicted(reference)), abs=1e-4)


def stop_early(process, folder):
    """Sends SIGTERM once the first update is logged."""
    log = folder / "metrics.jsonl"
    while process.poll() is None and not (log.exists() and log.stat().st_size):
        time.sleep(0.005)
    process.send_signal(signal.SIGTERM)


@pytest.mark.slow
def test_1_device_and_8_give_the_same_losses(trained, checkpoint, tmp_path):
    devices = {"one": 1, "eight": 8}
    for process in [
        start(f"--model={checkpoint()}", f"--out={tmp_path / k}", *STEPS, devices=n) for k, n in devices.items()
    ]:
        finish(process)
    for name in devices:
        assert_like(tmp_path / name, trained())


def test_7_claims_on_8_devices_give_7_ordered_predictions(trained, sample):
    with editing(sample / "dev.json") as claims:
        for key in list(claims)[7:]:
            del claims[key]
    flags = (f"--claims={sample / 'dev.json'}", "--trials=sample")
    text = finish(start("predict", f"--run={trained()}", *flags, devices=8))
    assert list(json.loads(text)) == list(claims)
    assert probabilities(text) == pytest.approx(probabilities(predicted(trained(), *flags)), abs=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("order", [(8, 1), (1, 8)])
def test_a_run_moves_between_1_device_and_8_with_fsdp(trained, checkpoint, tmp_path, order):
    command = (f"--model={checkpoint()}", f"--out={tmp_path}", *STEPS, "--fsdp")
    first = start(*command, devices=order[0])
    stop_early(first, tmp_path)
    assert "Saved at step" in first.communicate()[1]
    finish(start(*command, devices=order[1]))
    assert_like(tmp_path, trained())


HOLD_LOOPBACK = """
import fcntl, socket, struct, sys
fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH22x", b"lo", 1))  # SIOCSIFFLAGS, IFF_UP
print("up", flush=True)
sys.stdin.read()
"""


@pytest.fixture
def two_processes():
    """Starts a command twice, in a network that has only loopback: Gloo would otherwise bind the host's address."""
    if not shutil.which("unshare"):
        pytest.skip("needs Linux's network namespaces")
    command = ["unshare", "--map-root-user", "--net", sys.executable, "-c", HOLD_LOOPBACK]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            pytest.skip("this user may not make a network namespace")
        prefix = ["nsenter", f"--target={holder.pid}", "--user", "--net", "--preserve-credentials"]
        ports, started = itertools.count(29500), []

        def start_both(*arguments):
            hosts = (f"--coordinator=127.0.0.1:{next(ports)}", "--processes=2")
            started.extend(start(*arguments, *hosts, f"--process_id={i}", prefix=prefix) for i in (0, 1))
            return started[-2:]

        yield start_both
        for process in started:
            process.kill()
            process.communicate()


def results(processes):
    """What each printed, without the notes of Gloo, which joins CPU processes. Its threads mix their pieces up."""
    pieces = r"\[Gloo\] Rank | is connected to | peer ranks\. |Expected number of connected peer ranks is : |\d+"
    return [re.sub(rf"(?m)^(?:{pieces})+$", "", finish(process)).strip() for process in processes]


@pytest.mark.slow
def test_2_processes_train_stop_resume_and_predict_as_one(trained, checkpoint, sample, tmp_path, two_processes):
    folder = tmp_path / "run"
    command = (f"--model={checkpoint()}", f"--out={folder}", *STEPS, "--fsdp")
    processes = two_processes(*command)
    stop_early(processes[1], folder)  # Preemption comes to one host, and both must save and stop.
    assert [process.wait(300) for process in processes] == [128 + signal.SIGTERM] * 2
    leader, follower = results(two_processes(*command))
    assert ("Dev scores" in leader, follower) == (True, "")
    assert_like(folder, trained())
    flags = (f"--run={folder}", f"--claims={sample / 'dev.json'}", "--trials=sample", f"--out={tmp_path / 'out.json'}")
    results(two_processes("predict", *flags))
    found = probabilities((tmp_path / "out.json").read_text())
    assert found == pytest.approx(probabilities(predicted(trained())), abs=1e-4)


@pytest.mark.slow
def test_the_shipped_recipe_runs_on_2_processes_that_share_compiled_programs(
    trained, checkpoint, tmp_path, two_processes
):
    recipe = ("--adapter_layers=1", "--line_readers=2")
    results(two_processes(f"--model={checkpoint()}", f"--out={tmp_path / 'run'}", *STEPS, *recipe, "--fsdp"))
    assert metrics(tmp_path / "run") == pytest.approx(metrics(trained(*recipe)), abs=1e-3)
    assert any((tmp_path / "run.compiled").iterdir())
