import json

import numpy as np
import pytest
import transformers
from support import predicted, refusal, run
lazy import torch

from nli4ct_jax.models.pretrained import Pretrained
from nli4ct_jax.sources.release import Release

pytestmark = pytest.mark.slow

LEARNS = ("--learning_rate=3e-3", "--max_steps=2")
CLAIM = Release("sample").split("dev")[2]
LINES = [line.strip() for line in CLAIM.texts[0]]


def exported(folder, out, *flags):
    run("export", f"--run={folder}", f"--out={out}", *flags)
    return out


def probability(folder, premise):
    model, report = transformers.AutoModelForSequenceClassification.from_pretrained(folder, output_loading_info=True)
    assert not any(report.values())
    pair = transformers.AutoTokenizer.from_pretrained(folder)(premise, CLAIM.text, return_tensors="pt")
    return model(**pair).logits.softmax(-1)[0, model.config.label2id["entailment"]].item()


@pytest.mark.parametrize(
    ("name", "flag"),
    [
        ("deberta", "--adapter_layers=1"),
        ("deberta_conv", "--nokeep_classifier"),
        ("gpt2", "--adapter_layers=1"),
        ("bart", "--keep_classifier"),
        *((name, "--keep_classifier") for name in ("bert", "roberta", "electra", "albert", "ernie")),
    ],
)
def test_a_prompt_run_gives_the_same_probability_in_transformers(trained, checkpoint, tmp_path, name, flag):
    folder = trained("--mode=prompt", f"--model={checkpoint(name)}", flag, *LEARNS)
    # Byte-level vocabularies join a comma to the word before it; the others do not tell the two spellings apart.
    lines = (", " if name in ("gpt2", "bart", "roberta") else " , ").join(LINES)
    found = probability(exported(folder, tmp_path / "out"), f"Intervention of the primary trial: {lines}")
    assert found == pytest.approx(json.loads(predicted(folder))[CLAIM.id]["Entailment_probability"], abs=1e-5)


def test_so_does_a_pipelines_verdict_stage(trained, tmp_path):
    folder = trained("--mode=pipeline")
    said = json.loads(predicted(folder))[CLAIM.id]
    chosen = said["Primary_evidence_index"] or [np.argmax(said["Primary_evidence_probability"])]
    headings = range(min(max(chosen), 2))  # A line is read with the heading and title above it.
    lines = " ".join(LINES[index] for index in sorted({*headings, *chosen}))
    found = probability(exported(folder, tmp_path / "out"), f"primary trial: {lines}")
    assert found == pytest.approx(said["Entailment_probability"], abs=1e-5)


def test_a_joint_run_exports_its_encoder_alone(trained, checkpoint, tmp_path):
    out = exported(trained(), tmp_path / "out")
    ids = np.arange(5, 25)[None]
    hidden = transformers.AutoModel.from_pretrained(out)(torch.tensor(ids))[0].detach()
    np.testing.assert_allclose(Pretrained(str(out)).load_encoder()(ids), hidden, atol=1e-4)
    assert not Pretrained(str(out)).classifier(keep=True).pretrained
    assert "is in use" in refusal("export", f"--run={trained()}", f"--out={out}")
    assert "no evidence stage" in refusal("export", f"--run={trained()}", f"--out={tmp_path / 'b'}", "--stage=evidence")
