"""The flag files, the table runner and the benchmark."""

import dataclasses
import json
import subprocess
import sys

import jax
import numpy as np
import pytest
from support import ROOT, call, metrics

from experiments.benchmark import ours
from experiments.compilation import covered
from experiments.tables import run as tables
from experiments.tables.spec import read_table
from nli4ct_jax.cli import flags
from nli4ct_jax.engine.config import TrainConfig
from nli4ct_jax.models import attention, distances
from nli4ct_jax.models.dropout import Dropout

TABLES = sorted((ROOT / "experiments" / "tables").glob("*.toml"))


def distinct_settings():
    """A flag file for each setting that differs in more than its backbone."""
    found = {}
    for row in (row for path in TABLES for row in read_table(path).rows.values() if not row.members):
        config = flags.build(TrainConfig, flags.parse("train", [TrainConfig], [f"--flagfile={row.flags}"]))
        found.setdefault(dataclasses.replace(config, model=""), row.flags.resolve())
    return list(found.values())


def test_every_flag_file_is_in_a_table():
    used = {row.flags.resolve() for path in TABLES for row in read_table(path).rows.values()}
    papers = (path for name in ("sebis", "knowcomp") for path in (ROOT / "experiments" / name).rglob("*.flags"))
    assert [path.name for path in papers if path.resolve() not in used] == ["common.flags"]
    assert len(distinct_settings()) == 5


@pytest.mark.slow
@pytest.mark.parametrize("path", distinct_settings(), ids=lambda path: path.stem)
def test_each_distinct_setting_trains(checkpoint, tmp_path, path):
    status, _, log = call(f"--flagfile={path}", f"--model={checkpoint()}", f"--out={tmp_path}", "--max_steps=3")
    assert status == 0, log
    assert all(0 < loss < 10 for loss in metrics(tmp_path))
    assert json.loads((tmp_path / "run.json").read_text())["config"]["long_sections"] == "truncate"


def test_a_table_runs_skips_what_is_done_and_says_what_was_not_run(checkpoint, tmp_path, monkeypatch):
    commands = []

    def in_process(*arguments):
        commands.append(arguments[0])
        status, out, _ = call(*arguments)
        return None if status else out

    monkeypatch.setattr(tables, "nli4ct", in_process)
    for name, text in {"a": "--mode=joint", "b": "--mode=prompt", "bad": "--mode=x", "both": "--weights=1,2"}.items():
        (tmp_path / f"{name}.flags").write_text(text)
    rows = [f'[rows.{name}]\ntitle = "{name}"\nflags = "{name}.flags"\n' for name in ("bad", "a", "b", "both")]
    head = 'title = "T"\nsplit = "dev"\nseeds = [0, 1]\nmeasures = ["verdict.f1"]\n'
    (tmp_path / "t.toml").write_text(head + "".join(rows) + 'members = ["a", "b"]\npublished.test = [79.8]\n')
    given = [
        str(tmp_path / "t.toml"),
        "--data=sample",
        f"--out={tmp_path / 'out'}",
        f"--model={checkpoint()}",
        "--max_steps=1",
    ]

    def table(*more):
        commands.clear()
        status = tables.main([*given, *more])
        lines = (tmp_path / "out" / "table.md").read_text().splitlines()
        return status, {cells[1]: cells[2:-1] for line in lines[6:] if (cells := [c.strip() for c in line.split("|")])}

    status, cells = table("--rows=a,bad")
    assert (status, cells["bad"][0], cells["a"][0], cells["both"]) == (1, "failed", "2 of 2", ["not run", "", "79.8"])
    status, cells = table("--rows=both")
    assert (status, commands.count("train"), "±" in cells["both"][1]) == (0, 2, True)
    assert (table("--rows=both")[1], commands) == (cells, [])
    assert "Not the paper's settings" in (tmp_path / "out" / "table.md").read_text()
    assert (tmp_path / "out" / "table.png").read_bytes().startswith(b"\x89PNG")


def test_programs_that_compile_side_by_side_count_once():
    assert covered([(5, 9), (0, 4), (1, 2), (8, 10)]) == 9


def test_the_benchmarks_fused_attention_equals_ours():
    query, key, value = np.random.default_rng(0).normal(size=(3, 2, 2, 16, 8)).astype(np.float32)
    positions = attention.Positions(*np.random.default_rng(1).normal(size=(2, 2, 32, 8)).astype(np.float32))
    inputs = (query, key, value, positions, np.arange(16) < np.array([16, 9])[:, None, None], Dropout(), "float32")
    fused, own = jax.jit(lambda: (ours.library_attention(*inputs, "xla"), attention.attend(*inputs)))()
    np.testing.assert_allclose(fused, own, atol=1e-5)


@pytest.mark.parametrize(("n", "others"), [(1, 20), (20, 1), (131, 131), (224, 224)])
def test_the_shift_and_its_gradient_equal_a_gather(n, others):
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(2, 2, n, 4)), rng.normal(size=(2, n + others, 4))

    def value_and_gradients(scores):
        found, back = jax.vjp(lambda *given: scores(*given, others, "float32"), *inputs)
        return found, *back(found)

    both = jax.jit(lambda: [value_and_gradients(each) for each in (distances.scores, ours.gathered_scores)])()
    for shifted, gathered in zip(*both, strict=True):
        np.testing.assert_allclose(shifted, gathered, atol=1e-3)


@pytest.mark.slow
def test_the_benchmark_runs_offline_without_datasets(tmp_path, monkeypatch):
    (tmp_path / "datasets.py").write_text("raise ImportError")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    options = (
        "--models tiny --works joint-train joint-predict --systems jax torch peft jax-adapters onnx openvino".split()
    )
    command = [sys.executable, "-m", "experiments.benchmark", *options, "--batches=1", "--repeats=1"]
    table = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stdout
    assert [
        line.split("|")[4].strip() for line in table.splitlines()[4:]
    ] == "jax torch peft jax-adapters jax torch onnx openvino".split()


@pytest.mark.slow
def test_the_profile_finds_the_products_and_its_shares_add_up():
    command = [sys.executable, "-m", "experiments.benchmark.profile", "--models=tiny", "--works=prompt-train"]
    table = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stdout
    optimizer, products, *others = (int(cell.strip(" %")) for cell in table.splitlines()[-1].split("|")[3:-1])
    assert (products > 0, optimizer + products + sum(others)) == (True, pytest.approx(100, abs=3))


@pytest.mark.slow
def test_the_accelerator_checks_pass_on_a_cpu():
    command = [sys.executable, "-m", "experiments.accelerator", "--model=tiny", "--at_once=2", "--systems"]
    lines = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stdout.splitlines()
    assert [line.split()[0] for line in lines] == ["joint", "pipeline", "prompt", "precision"]
