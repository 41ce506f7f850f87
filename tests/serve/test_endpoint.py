import io
import socket

import numpy as np
import pytest
import soundfile
from bundled import conversation, files, svm_bundle
from encoded import call
from starlette.testclient import TestClient

import intona
from intona.serve.analysis import analyse
from intona.serve.app import make_app, serve

LIMIT = 900_000


@pytest.fixture(scope="module")
def recognizer():
    return intona.load(svm_bundle())


@pytest.fixture(scope="module")
def client(recognizer):
    return TestClient(make_app(recognizer, LIMIT), "http://127.0.0.1:8000")


def test_an_upload_gives_the_probabilities_of_its_file(client, recognizer):
    answer = client.post("/predict?name=a.WAV", content=files()[0].read_bytes()).json()
    expected = recognizer.predict(files()[0])
    assert answer["probabilities"] == expected.probabilities
    assert [part["predicted"] for part in answer["timeline"]] == [expected.predicted]
    assert answer["marks"] == ["synthetic"]


@pytest.mark.parametrize("query", ["", "?name=note", "?name=a.amr"])
def test_an_upload_may_have_any_name(client, recognizer, query):
    answer = client.post(f"/predict{query}", content=files()[0].read_bytes()).json()
    assert answer["probabilities"] == recognizer.predict(files()[0]).probabilities


def test_two_voices_are_a_question_that_channel_answers(client, recognizer, tmp_path):
    body = call(tmp_path / "call.wav").read_bytes()
    asked = client.post("/predict?name=call.wav", content=body)
    assert (asked.status_code, asked.json()["channels"]) == (422, 2)
    assert "&channel=" in asked.json()["error"]
    answer = client.post("/predict?channel=right", content=body).json()
    expected = recognizer.predict(tmp_path / "call.wav", channel=2)
    assert answer["probabilities"] == expected.probabilities
    assert "names no channel" in client.post("/predict?channel=0", content=body).json()["error"]


def test_several_sentences_give_the_mean_of_their_timeline(recognizer, tmp_path):
    soundfile.write(tmp_path / "talk.wav", conversation(files()[:5])[0], 16000)
    answer = analyse(recognizer, tmp_path / "talk.wav", "", figures=False)
    parts = answer["timeline"]
    anger_s = sum((part["end"] - part["start"]) * part["probabilities"]["anger"] for part in parts)
    speech_s = sum(part["end"] - part["start"] for part in parts)
    assert (answer["averaged"], len(parts)) == (True, 5)
    assert answer["probabilities"]["anger"] == pytest.approx(anger_s / speech_s)


def test_a_steady_buzz_has_a_pitch_and_no_emotion(client):
    soundfile.write(body := io.BytesIO(), np.arange(16000) % 80 / 160 - 0.25, 16000, format="WAV")
    answer = client.post("/predict?name=a.wav", content=body.getvalue()).json()
    assert (answer["predicted"], answer["probabilities"], answer["timeline"]) == (
        "no_speech",
        {},
        [],
    )
    assert answer["pitch"]["f0_hz"][50] == pytest.approx(200, abs=2)


@pytest.mark.parametrize(
    ("name", "sent", "status", "message"),
    [
        ("mine.wav", {"content": b"no audio"}, 422, "mine.wav "),
        ("mine.m4a", {"content": b"no audio"}, 422, "mine.m4a "),
        ("mine.wav", {"content": b""}, 422, "is empty"),
        ("mine.txt", {"content": b"x"}, 422, "mine.txt "),
        ("mine.wav", {"files": {"file": b"x"}}, 415, "--data-binary"),
        ("mine.wav", {"content": bytes(LIMIT + 1)}, 413, "limit"),
        ("mine.wav", {"content": iter([bytes(LIMIT), b"x"])}, 413, "limit"),
        ("mine.wav", {"headers": {"origin": "http://site.invalid"}}, 403, "other sites"),
    ],
)
def test_a_bad_upload_is_explained(client, name, sent, status, message):
    response = client.post("/predict", params={"name": name}, **sent)
    assert response.status_code == status
    assert message in response.json()["error"]
    assert "intona-" not in response.text, "the temporary folder is no business of the caller's"


def test_only_this_machines_names_are_answered(client):
    assert client.get("/", headers={"host": "site.invalid"}).status_code == 400
    page = client.get("/", headers={"host": "localhost:8000"})
    assert "default-src 'none'" in page.headers["content-security-policy"]


def test_a_taken_port_is_explained(recognizer):
    with (
        socket.create_server(("127.0.0.1", 0)) as taken,
        pytest.raises(intona.IntonaError, match="--port"),
    ):
        serve(recognizer, taken.getsockname()[1])
