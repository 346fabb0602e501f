"""The shipped checker, its committed predictions and the documented examples."""

import json
import re
import shlex
import shutil

import pytest
from support import ROOT, run

import nli4ct_jax
from nli4ct_jax.cli import flags
from nli4ct_jax.config import TrainConfig, full_model_name
from nli4ct_jax.data.release import Release
from nli4ct_jax.store.run_folder import SHIPPED, RunFolder

RESULTS = ROOT / "experiments" / "results"


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def test_its_flag_file_has_its_settings_and_it_is_under_15_mb():
    given = flags.parse("train", [TrainConfig], [f"--flagfile={ROOT / 'experiments' / 'checker.flags'}"])
    folder = RunFolder(SHIPPED)
    assert folder.record().config == TrainConfig(**given | {"model": full_model_name(given["model"])})
    assert sum(path.stat().length for path in folder.path.iterdir()) < 15e6


def test_the_committed_test_predictions_cover_every_claim_and_line(official):
    claims = json.loads((official / "nli4ct-2023" / "test.json").read_text())
    release = Release(str(official / "nli4ct-2023" / "training_data.zip"))
    predictions = json.loads((RESULTS / "test.json").read_text())
    assert list(predictions) == list(claims)
    for name, claim in claims.items():
        lines = release.find_trial(claim["Primary_id"]).sections[claim["Section_id"]]
        assert len(predictions[name]["Primary_evidence_probability"]) == len(lines)


@pytest.fixture(scope="module")
def checker():
    return nli4ct_jax.Checker()


@pytest.mark.slow
def test_it_gives_its_committed_dev_predictions(official, checker):
    release = Release(str(official / "nli4ct-2023" / "training_data.zip"))
    predictions = json.loads((RESULTS / "dev.json").read_text())
    for claim in (case.claim for case in release.split("dev")[:3]):
        result = checker.check(claim.statement, *map(release.find_trial, claim.trial_ids), section=claim.section)
        expected = predictions[claim.id]
        assert result.entailment_probability == pytest.approx(expected["Entailment_probability"], abs=1e-3)
        assert result.prediction.evidence_probabilities[0] == pytest.approx(
            expected["Primary_evidence_probability"], abs=1e-3
        )


@pytest.mark.slow
def test_the_documented_examples_run(official, checker, tmp_path, monkeypatch, capsys):
    shutil.copy(official / "registry" / "NCT01933932.json", tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(nli4ct_jax, "Checker", lambda: checker)
    for code in examples("README.md", "python") + examples("docs/reviewing.md", "python"):
        exec(code, {})
        assert capsys.readouterr().out.splitlines() == re.findall(r"print\(.*  # (.*)", code)
    command = re.search(r"^nli4ct (check .*)", examples("README.md", "sh")[0].replace("\\\n", ""), re.MULTILINE)[1]
    shown, documented = (
        re.sub(r"\d\.\d\d", "", text) for text in (run(*shlex.split(command)), examples("README.md", "text")[0])
    )
    assert (shown, (tmp_path / "report.html").exists()) == (documented, True)
