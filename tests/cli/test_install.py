"""Installed outside the checkout, with no PyTorch, the same job runs."""

import subprocess
import sys

import pytest
from records import EXAMPLE
from support import ROOT, metrics


@pytest.mark.slow
def test_from_a_wheel_and_from_a_git_url(trained, checkpoint, tmp_path):
    def shell(*command):
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return done.stdout

    shell(sys.executable, "-m", "venv", "env")
    pip, nli4ct = tmp_path / "env" / "bin" / "pip", tmp_path / "env" / "bin" / "nli4ct"
    shell(pip, "wheel", "--no-deps", ROOT)
    sources = {"wheel": next(tmp_path.glob("*.whl")), "git": f"git+{ROOT.as_uri()}"}
    for name, source in sources.items() if (ROOT / ".git").exists() else list(sources.items())[:1]:
        shell(pip, "uninstall", "--yes", "nli4ct_jax")
        shell(pip, "install", "--no-compile", "--prefer-binary", "--constraint", ROOT / "requirements.txt", source)
        assert "torch" not in shell(pip, "freeze")
        assert "Verdict:" in shell(
            nli4ct, f"--model={checkpoint()}", f"--out={name}", "--max_steps=6", "--eval_every=3"
        )
        trial, run = f"--trial={EXAMPLE / 'example.json'}", f"--run={name}"
        assert "Participants enrolled: 420" in shell(nli4ct, "check", trial, run, "--claim=It enrolled 420 patients")
        shell(
            nli4ct,
            "audit",
            trial,
            run,
            f"--text={EXAMPLE / 'example.txt'}",
            f"--html={name}.html",
            f"--out={name}.xlsx",
        )
        assert "Called primary in the text" in (tmp_path / f"{name}.html").read_text()
        assert metrics(tmp_path / name) == pytest.approx(metrics(trained()), abs=1e-4)
