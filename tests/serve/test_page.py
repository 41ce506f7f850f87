"""`intona serve` in a real browser."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from bundled import files, svm_bundle
from encoded import call
from playwright.sync_api import expect, sync_playwright

import intona

LABEL = "<img src=x> giận"
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
DROP = """([bytes, name]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
  document.dispatchEvent(new DragEvent("drop", { dataTransfer }));
}"""

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    """A server whose name for the first file's emotion looks like markup."""
    bundle = shutil.copytree(svm_bundle(), tmp_path_factory.mktemp("serve") / "bundle")
    about = json.loads((bundle / "bundle.json").read_text())
    about["labels"][about["labels"].index(intona.load(bundle).predict(files()[0]).predicted)] = (
        LABEL
    )
    (bundle / "bundle.json").write_text(json.dumps(about))
    command = [Path(sys.executable).with_name("intona"), "serve", bundle, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.terminate()


@pytest.fixture(scope="module")
def browser():
    microphone = [
        "--use-fake-ui-for-media-stream",
        "--use-fake-device-for-media-stream",
        f"--use-file-for-fake-audio-capture={files()[0]}",
    ]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=OFFLINE + microphone
        )


@pytest.fixture
def page(browser, address):
    page, asked, failures = browser.new_page(viewport={"width": 360, "height": 700}), [], []
    page.on("request", lambda request: asked.append(request.url))
    page.on("pageerror", lambda error: failures.append(error))
    page.goto(address)
    expect(page.locator("#record")).to_be_enabled()
    yield page
    page.close()
    assert not failures
    assert all(url.startswith((address, "data:", f"blob:{address}")) for url in asked)


def test_a_chosen_file_shows_probabilities_and_figures(page):
    page.set_input_files("#file", files()[0])
    expect(page.locator("#predicted")).to_have_text(LABEL)
    best = max(intona.load(svm_bundle()).predict(files()[0]).probabilities.values())
    expect(page.locator("tr").first).to_have_text(f"{LABEL}{best:.0%}")
    expect(page.locator("#headline")).to_contain_text("synthetic")
    assert page.evaluate(
        "Promise.all([...document.images].map((image) => image.decode().then(() => image.id)))"
    ) == ["timeline", "pitch"]
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_dropped_file_replaces_an_error(page):
    page.evaluate(DROP, [[1, 2, 3], "<b>bad.wav"])
    expect(page.locator("#error")).to_contain_text("<b>bad.wav")
    page.evaluate(DROP, [list(files()[0].read_bytes()), "good.wav"])
    expect(page.locator("#predicted")).to_have_text(LABEL)
    expect(page.locator("#error")).to_be_hidden()


def test_the_page_asks_which_channel(page, tmp_path):
    page.set_input_files("#file", call(tmp_path / "call.wav"))
    expect(page.locator("#question")).to_contain_text("call.wav has different voices")
    page.get_by_role("button", name="Left").click()
    expect(page.locator("#predicted")).to_have_text(LABEL)
    page.get_by_role("button", name="Right").click()
    right = intona.load(svm_bundle()).predict(tmp_path / "call.wav", channel=2)
    expect(page.locator("#predicted")).to_have_text(right.predicted)
    page.set_input_files("#file", files()[0])
    expect(page.locator("#channels")).to_be_hidden()


def test_a_recording_is_analysed(page):
    page.click("#record")
    expect(page.locator("#record")).to_have_text("Stop")
    page.wait_for_timeout(2000)
    page.click("#record")
    expect(page.locator("#name")).to_contain_text("recording.webm")
    expect(page.locator("tr")).to_have_count(5)
