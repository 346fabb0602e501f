import subprocess
import sys

import pytest
from support import SAMPLE, refusal, run

from nli4ct_jax.cli import flags
from nli4ct_jax.main import COMMANDS


def test_help_lists_the_commands_and_each_has_only_its_own_flags():
    assert all(f"  {name} " in run("--help") for name in COMMANDS)
    train, score = run("train", "--help"), run("score", "--help")
    assert ("--adapter_layers=N" in train, "--gold=" in train) == (True, False)
    assert ("--adapter_layers=N" in score, "--gold=" in score) == (False, True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["trian"], "Unknown command 'trian'"),
        (["--epoch=2"], "Did you mean: epochs"),
        (["--mode=both"], "joint|pipeline|prompt"),
        (["--batch_size=0"], "--batch_size=0 is out of range"),
        (["--learning_rate=nan"], "out of range"),
        (["--layout=prose"], "--mode=prompt"),
        (["--out="], "--out is empty"),
        (["--flagfile=absent.flags"], "absent.flags: No such file"),
        (["--processes=2"], "--coordinator"),
        (["score", "--gold=x.json"], "needs --predictions"),
        (["evaluate", "--run=a,b", "--weights=1"], "2 runs but 1 --weights"),
        (["evaluate", "--run=a", "dev"], "'dev' is not a flag"),
    ],
)
def test_a_mistake_gets_one_message(arguments, message):
    assert message in refusal(*arguments)


def test_flag_files_nest_from_their_own_folder(tmp_path):
    (tmp_path / "rows").mkdir()
    (tmp_path / "common.flags").write_bytes("\ufeff# shared\r\n--epochs=2 \r\n\r\n--seed=1\r\n".encode())
    (tmp_path / "rows" / "row.flags").write_text("--flagfile=../common.flags\n--seed=2\n")
    found = flags.expand(["--flagfile", str(tmp_path / "rows" / "row.flags"), "--seed=3"])
    assert found == ["--epochs=2", "--seed=1", "--seed=2", "--seed=3"]
    (tmp_path / "loop.flags").write_text("--flagfile=loop.flags")
    assert "includes itself" in refusal(f"--flagfile={tmp_path / 'loop.flags'}")


def imported(*arguments):
    """The packages that a command loads, in a process of its own."""
    code = "import sys; from nli4ct_jax.main import main; status = main(); print(*sys.modules); sys.exit(status)"
    done = subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True, check=True)
    return set(done.stdout.splitlines()[-1].split())


def test_commands_load_only_what_they_need(trained, tmp_path):
    out = tmp_path / "out.json"
    predict = imported(
        "predict", f"--run={trained()}", f"--claims={SAMPLE / 'dev.json'}", "--trials=sample", f"--out={out}"
    )
    assert predict & {"jax", "torch", "transformers", "datasets", "matplotlib"} == {"jax"}
    assert "jax" not in imported("score", f"--predictions={out}", f"--gold={SAMPLE / 'dev.json'}") | imported("--help")
