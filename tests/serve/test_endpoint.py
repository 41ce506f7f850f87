import base64
import dataclasses
import io
import json
import socket
from xml.etree import ElementTree

import httpx
import numpy as np
import pytest
import soundfile
from bundled import files
from encoded import call
from starlette.testclient import TestClient

import intona
from intona.audio.loading import load_audio
from intona.inference.card import Card, Score
from intona.report.timeline import timeline_figure
from intona.serve.app import make_app, serve
from intona.serve.description import plain_words

LIMIT = 900_000


@pytest.fixture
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


def test_several_sentences_give_the_mean_of_their_timeline(client, recognizer, talk):
    answer = client.post("/predict", content=talk.read_bytes()).json()
    parts = answer["timeline"]
    anger_s = sum((part["end"] - part["start"]) * part["probabilities"]["anger"] for part in parts)
    speech_s = sum(part["end"] - part["start"] for part in parts)
    assert (answer["averaged"], len(parts)) == (True, 5)
    assert answer["probabilities"]["anger"] == pytest.approx(anger_s / speech_s, abs=0.01)
    assert answer["probabilities"] == recognizer.predict(talk).probabilities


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


def test_the_gender_is_asked_for_in_the_endpoints_own_terms(gendered):
    client, body = TestClient(make_app(gendered), "http://localhost"), files()[0].read_bytes()
    refused = client.post("/predict", content=body)
    assert (refused.status_code, "&gender=female" in refused.json()["error"]) == (422, True)
    answer = client.post("/predict?gender=male", content=body).json()
    assert answer["probabilities"] == gendered.predict(files()[0], gender="male").probabilities


@pytest.mark.parametrize("familiar", [True, False, None])
def test_familiar_is_passed_on(client, judged, talk, familiar):
    judged(familiar, [True, False, None, False, True])
    answer = client.post("/predict", content=talk.read_bytes()).json()
    assert answer["familiar"] is familiar
    assert [part["familiar"] for part in answer["timeline"]] == [True, False, None, False, True]


def test_an_answer_names_its_bundle(client, relabelled):
    other = TestClient(make_app(relabelled("other", {"anger": "rage"})), "http://localhost")
    answer = client.post("/predict", content=files()[0].read_bytes()).json()
    assert answer["bundle"] == client.get("/model").json()["bundle"]
    assert answer["bundle"] != other.get("/model").json()["bundle"]


def test_progress_comes_stretch_by_stretch_before_the_same_answer(client, talk):
    reply = client.post("/predict?progress", content=talk.read_bytes())
    *steps, answer = map(json.loads, reply.text.splitlines())
    assert answer == client.post("/predict", content=talk.read_bytes()).json()
    ends = [part["end"] for part in answer["timeline"]]
    assert [step["done_s"] for step in steps] == [0, *ends, answer["duration_s"]]
    assert client.post("/predict?progress", content=b"no audio").status_code == 422


def test_a_failure_after_some_progress_is_the_last_line(client, recognizer):
    def failing(*args, **options):
        raise intona.IntonaError("The encoder is gone.")

    recognizer.timeline = failing
    reply = client.post("/predict?progress", content=files()[0].read_bytes())
    assert json.loads(reply.text.splitlines()[-1]) == {"error": "The encoder is gone."}


@pytest.mark.parametrize("query", ["", "?progress"])
def test_hanging_up_ends_the_work_and_frees_the_server(site, gate, talk, query):
    with socket.create_connection(("127.0.0.1", site.port)) as caller:
        body = talk.read_bytes()
        head = f"POST /predict{query} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}"
        caller.sendall(f"{head}\r\n\r\n".encode() + body)
        assert gate.reached.wait(30)
    httpx.get(f"{site.address}model", trust_env=False)  # By now the server has seen the first go.
    gate.opened.set()
    body = files()[0].read_bytes()
    assert httpx.post(f"{site.address}predict", content=body, trust_env=False).json()["speech"]
    assert gate.stretches == 2 + 1, "two of the first recording's five, and the second's one"


def test_stopping_the_server_does_not_wait_for_an_analysis(site, gate, talk):
    address = f"{site.address}predict?progress"
    with httpx.stream("POST", address, content=talk.read_bytes(), trust_env=False) as reply:
        assert gate.reached.wait(30)
        site.server.should_exit = True
        gate.opened.set()
        assert "was stopped" in json.loads(list(reply.iter_lines())[-1])["error"]
    assert gate.stretches == 2


@pytest.mark.parametrize("gain", [1, 2**15])
def test_audio_is_what_the_model_heard(client, tmp_path, gain):
    samples = load_audio(files()[0])
    samples /= np.abs(samples).max()
    soundfile.write(tmp_path / "float.wav", gain * samples, 16000, "FLOAT")
    answer = client.post("/predict?audio", content=(tmp_path / "float.wav").read_bytes()).json()
    heard, rate_hz = soundfile.read(io.BytesIO(base64.b64decode(answer["audio"])))
    assert rate_hz == 16000
    np.testing.assert_allclose(heard, samples, atol=1e-4)


def texts(svg):
    return [text.text for text in ElementTree.fromstring(svg).findall("{*}text")]


def test_figures_are_svg(client, talk):
    figures = client.post("/predict?figures", content=talk.read_bytes()).json()["figures"]
    assert {"anger", "0:10"} <= set(texts(figures["timeline"]))
    assert {"Pitch", "0:10"} <= set(texts(figures["pitch"]))


@pytest.mark.parametrize(
    ("duration_s", "axis"),
    [
        (2.5, "0:00 0:01 0:02 Time (m:ss)"),
        (130, "0:00 0:30 1:00 1:30 2:00 Time (m:ss)"),
        (7300, "0:00 0:30 1:00 1:30 2:00 Time (h:mm)"),
        (30_000, "0:00 2:00 4:00 6:00 8:00 Time (h:mm)"),
    ],
)
def test_a_figure_counts_time_as_a_player_does(duration_s, axis):
    assert " ".join(texts(timeline_figure([], [], duration_s=duration_s).svg)).endswith(axis)


def test_plain_words_do_not_flatter_a_model():
    score = Score("random", 5, ("speaker-dependent", "confounded"), 0.99, 0.932, 0.9)
    card = Card(("a", "b"), {"calm": 900, "cross": 300}, 0, 61.4, 0, (), score)
    words = plain_words(card)
    assert (
        words["training"] == "1,200 recordings, about 61 minutes in all, from the corpora a and b."
    )
    assert words["accuracy"].startswith("93 times in 100, in a test on new recordings of speakers")
    assert "Guessing gets 50." in words["accuracy"]
    dependent, confounded = words["cautions"]
    assert "new speakers" in dependent
    assert "without hearing the voice" in confounded
    assert "not measured" in plain_words(dataclasses.replace(card, score=None))["accuracy"]
