"""The same command on 1 device, 8 devices, 8 with FSDP, and 2 processes. Each needs a process of its own."""

import json
import signal
import socket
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


def two_processes(*arguments):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    return [start(*arguments, f"--coordinator={address}", "--processes=2", f"--process_id={i}") for i in (0, 1)]


def results(processes):
    """What each printed, without the notes of Gloo, which joins CPU processes."""
    return ["".join(line for line in finish(p).splitlines(True) if "[Gloo]" not in line).strip() for p in processes]


@pytest.mark.slow
def test_2_processes_train_stop_resume_and_predict_as_one(trained, checkpoint, sample, tmp_path):
    folder = tmp_path / "run"
    command = (f"--model={checkpoint()}", f"--out={folder}", *STEPS, "--fsdp")
    processes = two_processes(*command)
    try:
        stop_early(processes[1], folder)  # Preemption comes to one host, and both must save and stop.
        assert [process.wait(300) for process in processes] == [128 + signal.SIGTERM] * 2
    finally:
        for process in processes:
            process.kill()
            process.communicate()
    leader, follower = results(two_processes(*command))
    assert ("Dev scores" in leader, follower) == (True, "")
    assert_like(folder, trained())
    flags = (f"--run={folder}", f"--claims={sample / 'dev.json'}", "--trials=sample", f"--out={tmp_path / 'out.json'}")
    results(two_processes("predict", *flags))
    found = probabilities((tmp_path / "out.json").read_text())
    assert found == pytest.approx(probabilities(predicted(trained())), abs=1e-4)
