"""Servers in this process, whose recognizer a test may alter, and a browser that opens them."""

import json
import shutil
import socket
import threading
from dataclasses import replace
from itertools import chain, repeat
from urllib.parse import urlsplit

import pytest
import soundfile
from bundled import conversation, files, svm_bundle, tiny
from playwright.sync_api import expect, sync_playwright

import intona
from intona.serve import analysis
from intona.serve.app import HOST, make_server

OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
PATIENCE_S = 30

expect.set_options(timeout=1000 * PATIENCE_S)


class Site:
    """One address, at which servers are started and stopped."""

    def __init__(self):
        self.port, self._thread = 0, None

    def start(self, recognizer, **settings):
        self.stop()
        listener = socket.create_server((HOST, self.port))
        self.port, self.server = listener.getsockname()[1], make_server(recognizer, **settings)
        self.address = f"http://{HOST}:{self.port}/"
        self._thread = threading.Thread(target=self.server.run, args=([listener],), daemon=True)
        self._thread.start()

    def stop(self):
        if self._thread:
            self.server.should_exit = True
            self._thread.join(PATIENCE_S)
            assert not self._thread.is_alive()


class Gate:
    """Holds a recognizer's timeline before each stretch but the first, and counts the stretches."""

    def __init__(self, recognizer):
        self.stretches, self.reached, self.opened = 0, threading.Event(), threading.Event()
        self._timeline, recognizer.timeline = recognizer.timeline, self._held

    def _held(self, *args, **options):
        for index, stretch in enumerate(self._timeline(*args, **options)):
            if index:
                self.reached.set()
                assert self.opened.wait(PATIENCE_S)
            self.stretches += 1
            yield stretch


@pytest.fixture
def recognizer():
    return intona.load(svm_bundle())


@pytest.fixture
def site(recognizer):
    (site := Site()).start(recognizer)
    yield site
    site.stop()


@pytest.fixture
def gate(recognizer, site):
    yield (gate := Gate(recognizer))
    gate.opened.set()


@pytest.fixture
def judged(recognizer, monkeypatch):
    """judged(familiar, [familiar of each stretch], probabilities=...) alters the results."""

    def alter(familiar, stretches=(), **changes):
        timeline, overall = recognizer.timeline, analysis._overall

        def altered_timeline(*args, **options):
            flags = chain(stretches, repeat(familiar))
            for stretch in timeline(*args, **options):
                yield replace(stretch, familiar=next(flags), **changes)

        def altered_overall(*args):
            result, averaged = overall(*args)
            return replace(result, familiar=familiar, **changes), averaged

        recognizer.timeline = altered_timeline
        monkeypatch.setattr(analysis, "_overall", altered_overall)

    return alter


@pytest.fixture
def relabelled(tmp_path):
    """relabelled(name, {old: new}) is the same model under other labels."""

    def load(name, labels):
        bundle = shutil.copytree(svm_bundle(), tmp_path / name)
        about = json.loads((bundle / "bundle.json").read_text())
        about["labels"] = [labels.get(label, label) for label in about["labels"]]
        counts = about["card"]["utterances"]
        about["card"]["utterances"] = {labels.get(k, k): count for k, count in counts.items()}
        (bundle / "bundle.json").write_text(json.dumps(about))
        return intona.load(bundle)

    return load


@pytest.fixture(scope="module")
def gendered(tmp_path_factory):
    """A recognizer that needs the speaker's gender, and was not scored."""
    config = tiny({"praat.gender_ceilings": True, "demo.sentences": 1})
    return intona.load(intona.train("demo", "gmm", tmp_path_factory.mktemp("gendered"), config))


@pytest.fixture(scope="module")
def talk(tmp_path_factory):
    """Five sentences, with pauses between them."""
    path = tmp_path_factory.mktemp("talk") / "talk.wav"
    soundfile.write(path, conversation(files()[:5])[0], 16000)
    return path


@pytest.fixture(scope="module")
def window(tmp_path_factory):
    """Shared, as a window costs far more than a tab."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium")
    heard = tmp_path_factory.mktemp("microphone") / "looped.wav"
    soundfile.write(heard, conversation(files()[:1], 0.6)[0], 16000)
    microphone = [
        "--use-fake-ui-for-media-stream",
        "--use-fake-device-for-media-stream",
        f"--use-file-for-fake-audio-capture={heard}",
    ]
    with sync_playwright() as playwright:
        arguments = [*OFFLINE, *microphone, "--disable-gpu"]
        browser = playwright.chromium.launch(executable_path=chromium, args=arguments)
        window = browser.new_context(viewport={"width": 1100, "height": 900})
        window.new_page()  # The window would close with its last tab.
        yield window


@pytest.fixture
def page(window, site):
    """The page, which must throw nothing, keep to its policy and ask no other host."""
    page, asked, faults = window.new_page(), [], []
    page.on("request", lambda request: asked.append(request.url))
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
    page.goto(site.address)
    expect(page.locator("#record")).to_be_enabled()
    yield page
    page.close()
    assert not faults
    assert {urlsplit(url.removeprefix("blob:")).hostname for url in asked} <= {HOST, None}


@pytest.fixture
def drop(page):
    """drop(paths) lets go of files and folders over the page, as a file manager would."""

    def let_go(*paths):
        session = page.context.new_cdp_session(page)
        data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
        for step in ("dragEnter", "dragOver", "drop"):
            session.send("Input.dispatchDragEvent", {"type": step, "x": 99, "y": 99, "data": data})

    return let_go


@pytest.fixture
def saved(page):
    """saved(button) is the file that pressing it downloads."""

    def press(button="Save as CSV"):
        with page.expect_download() as download:
            page.get_by_role("button", name=button).click()
        return download.value.path()

    return press
