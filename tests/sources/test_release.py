"""The official layouts, and the download."""

import hashlib
import pathlib
import shutil
import zipfile

import pytest
from support import editing, refusal, run, serving

from nli4ct_jax.core.errors import UserError
from nli4ct_jax.sources import download
from nli4ct_jax.sources.release import Release


def zipped(sample, path, top="", trials="CT json"):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for file in sample.rglob("*.json"):
            name = file.relative_to(sample).as_posix().replace("CT json", trials)
            archive.write(file, top + name)
            archive.writestr(f"__MACOSX/{top}._{file.name}", b"\0\5")
    return path


@pytest.mark.parametrize(("top", "trials"), [("", "CT json"), ("training_data/", "CT json"), ("data/", "CTs")])
def test_each_layout_reads_the_same_zipped_or_unpacked(sample, tmp_path, top, trials):
    archive = zipped(sample, tmp_path / "data.zip", top, trials)
    shutil.unpack_archive(archive, tmp_path / "unpacked")
    expected = Release("sample").split("train")
    assert Release(str(archive)).split("train") == Release(str(tmp_path / "unpacked")).split("train") == expected


def test_the_labelled_test_file_is_preferred(sample):
    shutil.copy(sample / "dev.json", sample / "Gold_test.json")
    (sample / "test.json").write_text("{}")
    assert Release(str(sample)).split("test") == Release("sample").split("dev")


def test_a_zip_writes_nothing(sample, tmp_path, monkeypatch):
    (tmp_path / "inside").mkdir()
    monkeypatch.chdir(tmp_path / "inside")
    archive = zipped(sample, tmp_path / "inside" / "data.zip")
    with zipfile.ZipFile(archive, "a") as file:
        file.writestr("../escaped.json", "{}")
    before = set(tmp_path.rglob("*"))
    assert len(Release(str(archive)).split("dev")) == 12
    assert set(tmp_path.rglob("*")) == before


def test_a_cut_zip_is_refused(sample, tmp_path):
    archive = zipped(sample, tmp_path / "data.zip")
    archive.write_bytes(archive.read_bytes()[:2000])
    assert "not a folder or a whole zip" in refusal(f"--data={archive}")


@pytest.mark.parametrize(("year", "has_evidence"), [(2023, True), (2024, False)])
def test_the_official_zips(official, year, has_evidence):
    release = Release(str(official / f"nli4ct-{year}" / "training_data.zip"))
    train, dev = release.split("train"), release.split("dev")
    assert (len(train), len(dev), sum(len(claim.places) for claim in dev)) == (1700, 200, 4224)
    assert {claim.evidence is not None for claim in train} == {has_evidence}


def test_without_evidence_labels_only_the_prompt_trains(sample, tmp_path, checkpoint):
    for split in ("train", "dev"):
        with editing(sample / f"{split}.json") as claims:
            for key, claim in claims.items():
                claims[key] = {name: value for name, value in claim.items() if "evidence" not in name}
    flags = (f"--data={sample}", f"--model={checkpoint()}", f"--out={tmp_path / 'run'}", "--max_steps=1")
    for mode in ("joint", "pipeline"):
        assert "no evidence labels" in refusal(f"--mode={mode}", *flags)
    assert "verdict accuracy" in run("--mode=prompt", *flags)


@pytest.fixture
def content(sample, tmp_path, monkeypatch):
    """Stands in for the official zip."""
    content = zipped(sample, tmp_path / "served.zip", "Complete_dataset/").read_bytes()
    monkeypatch.setattr(download, "SHA256", hashlib.sha256(content).hexdigest())
    monkeypatch.setenv("NLI4CT_CACHE", str(tmp_path / "cache"))
    return content


def test_the_download_is_cached_and_a_damaged_copy_replaced(content, monkeypatch):
    with serving(lambda path: (200, content)) as (url, requests):
        monkeypatch.setenv("NLI4CT_DATA_URL", f"{url}/data.zip")
        assert Release("nli4ct").split("dev") == Release("nli4ct").split("dev") == Release("sample").split("dev")
        assert len(requests) == 1
        download.fetch_dataset().write_bytes(b"damaged")
        assert download.fetch_dataset().read_bytes() == content


@pytest.mark.parametrize(("status", "message"), [(200, "checksum"), (404, "404")])
def test_a_wrong_download_is_not_kept(content, tmp_path, monkeypatch, status, message):
    with serving(lambda path: (status, content + b"x")) as (url, _):
        monkeypatch.setenv("NLI4CT_DATA_URL", url)
        with pytest.raises(UserError, match=message):
            Release("nli4ct")
    assert not list(pathlib.Path(tmp_path / "cache").glob("*"))


def test_offline_it_says_what_to_download(content, monkeypatch):
    with serving(lambda path: (200, content)) as (url, _):
        monkeypatch.setenv("NLI4CT_DATA_URL", url)
    said = refusal("--data=nli4ct")
    assert download.URL in said
    assert "--data=Complete_dataset.zip" in said
