"""The microphone, and the files that other browsers record."""

import io
import re

import av
import pytest
import soundfile
import soxr
from encoded import encode
from playwright.sync_api import expect

from intona.audio.loading import load_audio

FRAGMENTS = {"movflags": "empty_moov+default_base_moof+skip_trailer", "frag_duration": "1000000"}


def record(page):
    """Two seconds, by the keyboard."""
    page.locator("#record").press("Enter")
    expect(page.get_by_role("timer")).to_have_text(re.compile(r"0:0[2-9] of 5:00"))
    page.keyboard.press("Enter")


def asks_before_leaving(page):
    return not page.evaluate("dispatchEvent(new Event('beforeunload', { cancelable: true }))")


def test_recording_keeps_the_focus_shows_its_level_and_silences_the_player(page, talk):
    page.set_input_files("#file", talk)
    expect(page.locator("#predicted")).to_be_visible()
    page.locator("#player").press("Space")
    page.wait_for_function("() => !player.paused")
    page.locator("#record").press("Enter")
    expect(page.get_by_role("button", name="Stop")).to_be_focused()
    assert page.evaluate("player.paused")
    assert asks_before_leaving(page)
    page.wait_for_function("() => level.value > -30")
    page.wait_for_function("() => level.value < -35")
    expect(page.get_by_role("timer")).to_have_text(re.compile(r"0:0[2-9] of 5:00"))
    page.keyboard.press("Enter")
    expect(page.locator(".title")).to_have_text(["talk.wav", "recording.webm"])
    expect(page.locator("#tally")).to_have_text("2 of 2 recordings analysed")
    expect(page.locator("tr")).to_have_count(5)
    expect(page.get_by_role("button", name="Record", exact=True)).to_be_focused()
    expect(page.get_by_role("meter")).to_be_hidden()
    assert not asks_before_leaving(page)


def test_a_recording_outlives_a_server_that_is_down(page, site, recognizer, saved):
    site.stop()
    record(page)
    expect(page.locator("#error")).to_contain_text("Check that intona serve is running")
    page.wait_for_function("() => player.readyState > 0")
    assert asks_before_leaving(page)
    assert len(load_audio(saved("Save recording"))) > 1.5 * 16000
    assert not asks_before_leaving(page)
    site.start(recognizer)
    page.get_by_role("button", name="Try again").click()
    expect(page.locator("tr")).to_have_count(5)


def test_a_browser_with_mp4_alone_records_that(page, saved):
    page.evaluate("() => { MediaRecorder.isTypeSupported = (type) => type === 'audio/mp4'; }")
    record(page)
    expect(page.locator("tr")).to_have_count(5)
    expect(page.locator("#name")).to_have_text("recording.m4a")
    assert b"moof" in saved("Save recording").read_bytes()


def test_a_recording_stops_short_of_the_limit(page):
    page.click("#record")
    expect(page.locator("#record")).to_have_text("Stop")
    page.evaluate("() => { const ms = performance.now() + 298e3; performance.now = () => ms; }")
    expect(page.locator(".title")).to_have_text("recording.webm")
    expect(page.locator("#record")).to_have_text("Record")


def test_a_blocked_microphone_is_explained(page):
    page.evaluate("""() => {
      navigator.mediaDevices.getUserMedia = async () => {
        throw new DOMException("Permission denied", "NotAllowedError");
      };
    }""")
    page.locator("#record").press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("The microphone is blocked. Allow it")
    expect(page.get_by_role("button", name="Record")).to_be_focused()


class Pipe:
    """A recorder cannot go back to write the length into the header."""

    def __init__(self):
        self.buffer = io.BytesIO()
        self.write = self.buffer.write


@pytest.mark.parametrize(
    ("container", "codec", "options"),
    [
        pytest.param("ogg", "libopus", {}, id="Firefox's Ogg"),
        pytest.param("webm", "libopus", {"live": "1"}, id="WebM without a duration"),
        pytest.param("mp4", "aac", FRAGMENTS, id="Safari's fragmented MP4"),
        pytest.param("mp4", "libopus", FRAGMENTS, id="fragmented MP4 with Opus"),
    ],
)
def test_a_streamed_recording_is_analysed_and_can_be_sought_in(
    page, recognizer, talk, container, codec, options
):
    samples = soxr.resample(soundfile.read(talk)[0], 16000, 48000)
    body = encode(Pipe(), codec, samples, format=container, options=options).buffer.getvalue()
    if container == "webm":
        assert av.open(io.BytesIO(body)).duration is None
    if container == "mp4":
        assert body.count(b"moof") > 10
    kind = f"audio/{container}"
    page.set_input_files("#file", {"name": f"a.{container}", "mimeType": kind, "buffer": body})
    expected = list(recognizer.timeline(talk))
    expect(page.locator("#stretches li")).to_contain_text([s.predicted for s in expected])
    page.locator("#stretches button").last.click()
    page.wait_for_function("() => player.played.length")
    assert page.evaluate("player.duration") == pytest.approx(len(samples) / 48000, abs=0.1)
    assert page.evaluate("player.played.start(0)") == pytest.approx(expected[-1].start_s, abs=0.2)
