"""A recording that is sent while it is made."""

import time

import pytest
from playwright.sync_api import expect
from starlette.testclient import TestClient

from intona.serve import following
from intona.serve.app import make_app


@pytest.fixture
def client(recognizer):
    with TestClient(make_app(recognizer), "http://127.0.0.1:8000") as client:
        yield client


def start(client):
    return f"/live/{client.post('/live').json()['stream']}"


def test_the_pieces_give_the_timeline_of_the_file(client, talk):
    stream, body = start(client), talk.read_bytes()
    pieces = [*(body[i : i + 9999] for i in range(0, len(body), 9999)), b""]
    answers = [client.post(stream, content=piece).json()["timeline"] for piece in pieces]
    expected = client.post("/predict", content=body).json()["timeline"]
    assert [answer for answer in answers if answer] == [[stretch] for stretch in expected]
    assert len(expected) == 5 and not answers[-1]
    assert client.post(stream, content=body[:99]).status_code == 404


def test_the_guards_of_an_upload_hold(client):
    stream = start(client)
    for path in "/live", stream:
        assert client.post(path, headers={"origin": "http://other.example"}).status_code == 403
        assert client.post(path, headers={"host": "other.example"}).status_code == 400
        assert client.post(path, files={"a": b"b"}).status_code == 415
    assert client.post(stream, content=bytes(following.MOST_PIECE_BYTES + 1)).status_code == 413
    assert client.post("/live/unknown").status_code == 404
    assert "names no channel" in client.post("/live?channel=0").json()["error"]
    refused = client.post(stream, content=b"no audio " * 9999)
    assert refused.status_code == 422 and "no format" in refused.json()["error"]


def test_streams_are_few_and_an_ended_one_makes_room(client):
    streams = [start(client) for _ in range(following.MOST_STREAMS)]
    assert client.post("/live").status_code == 429
    for stream in streams:
        client.post(stream)
    client.post(start(client))


@pytest.mark.parametrize("limit", ["IDLE_S", "LIFE_S"])
def test_a_stream_does_not_wait_forever(client, talk, monkeypatch, limit):
    stream = start(client)
    monkeypatch.setattr(following, limit, 0)
    client.post(stream, content=b"RIFF")
    time.sleep(0.3)
    assert client.post(stream, content=talk.read_bytes()[:999]).status_code == 404


def test_a_stream_ends_at_the_limit_of_a_recording(client, talk, monkeypatch):
    monkeypatch.setattr(following, "MAX_UTTERANCE_S", 7)
    answer = client.post(start(client), content=talk.read_bytes()).json()
    assert "limit of 7 s" in answer["error"] and answer["timeline"]


def test_the_page_shows_while_recording_what_the_saved_recording_gives(page, recognizer, saved):
    page.click("#record")
    expect(page.locator("#heard li").nth(1)).to_be_visible()
    shown = page.locator("#heard li").all_text_contents()
    page.click("#record")
    expect(page.locator("#predicted")).to_be_visible()
    assert page.locator("#stretches li").all_text_contents()[: len(shown)] == shown
    stretches = recognizer.timeline(saved("Save recording"))
    expect(page.locator("#stretches li")).to_contain_text([s.predicted for s in stretches])
