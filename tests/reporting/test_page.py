"""The HTML report."""

import json
import shutil

import pytest
from records import ID, saved, study
from support import editing, predicted, refusal, run
lazy from playwright.sync_api import sync_playwright

MARKUP = '<img src=x onerror="document.title=1"> & </h2><script>document.title=2</script>'


@pytest.fixture
def pages(trained, sample, tmp_path):
    """The reports of `evaluate`, on a claim and a line that look like markup, and of `check`, on a long section."""
    with editing(sample / "dev.json") as claims:
        claims["dev-01"]["Statement"] = MARKUP
    with editing(sample / "CT json" / "FICTION5.json") as trial:
        trial["Eligibility"][1] = MARKUP
    scored, checked = tmp_path / "scored.html", tmp_path / "checked.html"
    scores = json.loads(run("evaluate", f"--run={trained()}", f"--data={sample}", f"--html={scored}", "--json"))
    trials = (
        f"--trial={saved(tmp_path / 'a.json', study(filler=400))}",
        f"--secondary_trial={saved(tmp_path / 'b.json', study())}",
    )
    run(
        "check",
        f"--run={trained()}",
        *trials,
        "--claim=Diarrhea was a common adverse event",
        "--section=Adverse Events",
        f"--html={checked}",
    )
    return scored, checked, scores


def test_a_page_is_self_contained_and_text_stays_text(pages):
    scored, checked = (path.read_text() for path in pages[:2])
    assert ("&lt;img src=x" in scored, "Confusion matrix" in scored, "Confusion matrix" in checked) == (
        True,
        True,
        False,
    )
    for page in (scored, checked):
        assert not any(part in page for part in ("<script", "<img", "<link", "://"))
        assert page.count("not medical advice") == 1
    assert (checked.count('<div class="line'), ID in checked) == (814 + 14, True)


def test_a_page_replaces_only_an_earlier_one(trained, tmp_path):
    page = tmp_path / "page.html"
    assert predicted(trained(), f"--html={page}") == predicted(trained(), f"--html={page}")
    page.write_text("<p>Mine</p>")
    assert "not an unchanged file" in refusal("evaluate", f"--run={trained()}", f"--html={page}")


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_in_a_browser(pages):
    scored, checked, scores = pages
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(offline=True)
        tab.goto(scored.as_uri())
        assert (tab.title(), tab.locator("h2").first.text_content()) == ("Claims and their evidence", MARKUP)
        assert tab.locator("article:visible").count() == scores["claims"]
        tab.get_by_label("Show only the errors").check()
        assert tab.locator("article:visible").count() == round(scores["claims"] * (1 - scores["verdict"]["accuracy"]))

        tab.goto(checked.as_uri())
        left, right = (section.bounding_box() for section in tab.locator("section").all())
        assert (left["y"], left["x"] + left["width"] <= right["x"]) == (right["y"], True)
        folded = tab.locator(".line:visible").count()
        tab.locator("summary").first.click()
        assert folded < min(100, tab.locator(".line:visible").count())
        tab.set_viewport_size({"width": 375, "height": 700})
        assert tab.evaluate("document.documentElement.scrollWidth") <= 375
