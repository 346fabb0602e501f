"""The shipped checker, its committed predictions and the documented examples."""

import json
import re
import shlex
import shutil

import pytest
from records import EXAMPLE
from support import ROOT, run

import nli4ct_jax
from nli4ct_jax.checking.system import SHIPPED
from nli4ct_jax.cli import flags
from nli4ct_jax.engine.config import TrainConfig
from nli4ct_jax.engine.store.run_folder import RunFolder
from nli4ct_jax.models.aliases import full_model_name
from nli4ct_jax.sources.release import Release

RESULTS = ROOT / "experiments" / "results"


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


@pytest.mark.parametrize(("name", "flag_file"), [("joint", "checker.flags"), ("reader", "reader.flags")])
def test_a_flag_file_has_its_models_settings(name, flag_file):
    given = flags.parse("train", [TrainConfig], [f"--flagfile={ROOT / 'experiments' / flag_file}"])
    config = RunFolder(str(SHIPPED / name)).manifest().config
    assert config == TrainConfig(**given | {"model": full_model_name(given["model"])})


def test_the_shipped_files_are_under_30_mb():
    assert sum(path.stat().st_size for path in SHIPPED.rglob("*")) < 30e6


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
    for claim in release.split("dev")[:3]:
        result = checker.check(claim.text, *claim.trials, section=claim.section)
        expected = predictions[claim.id]
        assert result.entailment_probability == pytest.approx(expected["Entailment_probability"], abs=0.03)
        assert result.prediction.evidence_probabilities[0] == pytest.approx(
            expected["Primary_evidence_probability"], abs=0.03
        )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("claim", "finding", "line"),
    [
        ("Patients had lung cancer", "supported", "ung"),
        ("Patients received docetaxel", "supported", "ocetaxel"),
        ("The trial met its primary endpoint", "contradicted", "0.4355"),
        ("Selumetinib was given at 25 mg twice daily", "contradicted", "75"),
        ("Median OS was 8.7 against 7.9 months (HR 0.75)", "contradicted", "1.05"),
        ("Febrile neutropenia was more common on selumetinib, and rash was rarer", "contradicted", "Rash"),
        ("Nausea was more common than any other adverse event", "contradicted", "Diarrhoea"),
        ("The trial was sponsored by AstraZeneca", "supported", "Sponsor: AstraZeneca"),
    ],
)
def test_the_deciding_lines_are_found_wherever_they_are(official, checker, claim, finding, line):
    result = checker.check(claim, official / "registry" / "NCT01933932.json")
    assert (result.finding, any(line in each.text for each in result.evidence[:5])) == (finding, True)


@pytest.mark.slow
def test_the_documented_examples_run(official, checker, tmp_path, monkeypatch, capsys):
    shutil.copy(official / "registry" / "NCT01933932.json", tmp_path)
    (tmp_path / "nli4ct_jax" / "web").mkdir(parents=True)
    (tmp_path / "nli4ct_jax" / "web" / "static").symlink_to(EXAMPLE)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(nli4ct_jax, "Checker", lambda: checker)
    for page in ("README.md", "docs/reviewing.md", "docs/python.md"):
        for code in examples(page, "python"):
            exec(code, {})
            assert capsys.readouterr().out.splitlines() == re.findall(r"print\(.*  # (.*)", code)
    script = "".join(examples("README.md", "sh")).replace("\\\n", "")
    audited, checked = (
        run(*shlex.split(each)) for each in re.findall(r"^nli4ct ((?:audit|check) .*)", script, re.MULTILINE)
    )
    assert ("Conflict:" in audited, (tmp_path / "audit.html").exists()) == (True, True)
    assert checked.startswith(examples("README.md", "text")[0])
