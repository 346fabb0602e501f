"""`serve`, in a process of its own and in a real browser."""

import json
import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests
from records import EXAMPLE
from support import refusal, start
lazy from playwright.sync_api import expect, sync_playwright

MARKUP = '<img src=x onerror="document.title=1"> was given.'
REQUEST = {"text": (EXAMPLE / "example.txt").read_text(), "trial": "NCT00000000"}


@pytest.fixture(scope="module")
def url(trained):
    with start("serve", "--port=0", f"--run={trained()}", f"--trials={EXAMPLE / 'example.json'}", devices=1) as process:
        try:
            opening = process.stdout.readline()
            assert opening, process.stderr.read()
            yield re.search(r"http://127\.0\.0\.1:\d+", opening)[0]
        finally:
            process.kill()


def test_two_requests_at_once_both_get_every_sentence(url):
    with ThreadPoolExecutor(2) as pool:
        replies = list(pool.map(lambda _: requests.post(f"{url}/audit", json=REQUEST).text.splitlines(), range(2)))
    assert replies[0][:-1] == replies[1][:-1]
    assert [json.loads(line).get("sentence") for line in replies[0]] == [None, *range(1, 10), None]


@pytest.mark.parametrize(
    ("given", "status", "message"),
    [
        ({"json": REQUEST, "headers": {"Host": "example.org"}}, 403, "own page"),
        ({"json": REQUEST, "headers": {"Origin": "http://example.org"}}, 403, "own page"),
        ({"json": REQUEST | {"text": "word " * 70_000}}, 400, "limit of 300,000"),
        ({"json": REQUEST | {"trial": str(EXAMPLE / "example.json")}}, 400, "is not in"),
        ({"data": iter([b"{}"])}, 413, "limit of 32 MB"),
        ({"data": b"{"}, 400, "malformed"),
    ],
)
def test_what_it_refuses(url, given, status, message):
    reply = requests.post(f"{url}/audit", **given)
    assert (reply.status_code, message in reply.json()["error"]) == (status, True)


def test_a_port_in_use_is_refused_before_a_model_is_loaded(url):
    assert "Choose another --port" in refusal("serve", "--run=never-opened", f"--port={url.rpartition(':')[2]}")


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_in_a_browser(url, tmp_path):
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        asked = []
        tab.on("request", lambda request: asked.append(request.url))
        tab.goto(url)
        (tmp_path / "claim.txt").write_text(MARKUP)
        tab.locator("#file").set_input_files(tmp_path / "claim.txt")
        expect(tab.locator("#text")).to_have_value(MARKUP)
        tab.get_by_role("button", name="Check").click()
        expect(tab.get_by_role("alert")).to_contain_text("no NCT number")
        expect(tab.locator("#text")).to_have_value(MARKUP)

        tab.on("dialog", lambda dialog: dialog.accept())
        tab.get_by_role("button", name="Load a fictional example").click()
        expect(tab.locator("#text")).to_have_value(REQUEST["text"])
        tab.locator("#text").fill(REQUEST["text"] + MARKUP)
        tab.get_by_role("button", name="Check").press("Enter")
        expect(tab.locator("#progress")).to_contain_text("10 sentences in the whole text", timeout=60_000)
        assert (tab.locator("img").count(), MARKUP in tab.locator("#manuscript").inner_text()) == (0, True)

        sentence = tab.locator(".sentence").nth(4)
        sentence.press("Enter")
        expect(tab.locator("#details")).to_contain_text("7.4 (6.2 to 8.5)")
        for keys in ("Tab", "Space", "Tab"):
            tab.keyboard.press(keys)
        tab.keyboard.type("Asked the <b>authors</b>")
        tab.keyboard.press("Escape")
        expect(sentence).to_be_focused()
        with tab.expect_download() as download:
            tab.get_by_role("button", name="Download the report").click()
        report = download.value.path().read_text()
        assert ("Asked the &lt;b&gt;authors" in report, "Sentence 5, dismissed by the reviewer" in report) == (
            True,
            True,
        )

        tab.set_viewport_size({"width": 375, "height": 700})
        assert tab.evaluate("document.documentElement.scrollWidth") <= 375
        assert all(each.removeprefix("blob:").startswith(url) for each in asked)
