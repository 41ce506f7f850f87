"""A bundle that predicts a number."""

import json
import shutil
from xml.etree import ElementTree

import numpy as np
import pytest
from bundled import conversation, demo, files, rating_bundle, tiny
from starlette.testclient import TestClient

import intona
from intona.audio.loading import RATE_HZ
from intona.audio.passages import Passage
from intona.inference.card import Rating, headline
from intona.inference.judge import Judge
from intona.inference.stretches import Divider, Verdict, levels
from intona.report.timeline import answers_figure
from intona.serve.app import make_app
from intona.tracking.models import _load_pyfunc


@pytest.fixture(scope="module")
def recognizer():
    return intona.load(rating_bundle())


def clip(emotion):
    return next(demo().file(u) for u in demo().utterances if u.emotion == emotion)


def test_the_answer_is_a_number_in_the_ratings_units(recognizer):
    sad, angry = (recognizer.predict(clip(emotion)) for emotion in ("sadness", "anger"))
    assert 1 <= sad.predicted < 2
    assert 4 < angry.predicted <= 5
    cells = dict(zip(recognizer.columns, sad.cells(recognizer.labels), strict=True))
    assert cells == {"predicted": sad.value, "familiar": True}
    silent = recognizer.predict(np.zeros(RATE_HZ, "f"), RATE_HZ)
    assert (silent.speech, silent.cells(recognizer.labels)) == (False, ["no_speech", None])


def test_a_recording_gets_the_mean_of_its_stretches_and_the_figure_shows_each(recognizer):
    samples, _ = conversation([clip("sadness"), clip("anger")])
    low, high = stretches = list(recognizer.timeline(samples, RATE_HZ))
    parts = list(recognizer.sentences(samples, "", {}, {}))
    assert [s.value for s in parts] == pytest.approx([low.value, high.value], abs=0.05)
    mean = np.average([s.value for s in parts], weights=[s.end_s - s.start_s for s in parts])
    assert recognizer.predict(samples, RATE_HZ).predicted == pytest.approx(mean)
    svg = ElementTree.fromstring(answers_figure(stretches, recognizer.card).svg)
    first, second = (float(part.get("y")) for part in svg if part.get("height") == "3")
    assert (first - second) / 170 == pytest.approx((high.value - low.value) / 4, abs=0.01)
    assert "No speech" in answers_figure([], recognizer.card).svg


@pytest.mark.parametrize(("values", "count"), [((3, 3.2, 4.5), 1), ((1.5, 4.5, 3), 2)])
def test_a_pause_ends_a_stretch_where_the_rating_changes(values, count):
    first, second = (0, 2 * RATE_HZ), (3 * RATE_HZ, 5 * RATE_HZ)
    heard = dict(zip([(first,), (second,), (first, second)], values, strict=True))

    def judge(phrases):
        value = heard[tuple(phrases)]
        return Verdict(np.array([value]), 0, levels(value, Rating("arousal", 1, 5, 3, 1)))

    passage = Passage(0, np.ones(5 * RATE_HZ, "f"), [first, second])
    assert len(Divider(usual_s=2.7).stretches(passage, judge)) == count


def test_the_card_gives_the_scale_and_the_ccc(recognizer):
    text, score = (rating_bundle() / "README.md").read_text(), recognizer.card.score
    assert "from 1 to 5, with a mean of 3.10" in text
    assert f"| {score.ccc:.3f} | {score.pearson:.3f} | {score.rmse:.3f} |" in text
    assert "UAR" not in text
    assert f"CCC {score.ccc:.3f}" in headline("svm", recognizer.card)


@pytest.mark.parametrize("damage", [lambda a: a.pop("target"), lambda a: a["card"].pop("rating")])
def test_a_bundle_that_lost_its_target_is_refused(tmp_path, damage):
    file = shutil.copytree(rating_bundle(), tmp_path / "bundle") / "bundle.json"
    damage(about := json.loads(file.read_text()))
    file.write_text(json.dumps(about))
    with pytest.raises(intona.IntonaError, match=r"target in bundle\.json"):
        intona.load(file.parent)


def test_the_endpoint_and_the_mlflow_model_give_the_same_number(recognizer):
    client = TestClient(make_app(recognizer), "http://127.0.0.1:8000")
    answer = client.post("/predict?figures", content=files()[0].read_bytes()).json()
    value = recognizer.predict(files()[0]).predicted
    assert answer["predicted"] == answer["timeline"][0]["predicted"] == value
    assert "arousal over time" in answer["figures"]["timeline"]
    assert client.get("/model").json()["rating"]["high"] == 5
    table = _load_pyfunc(str(rating_bundle())).predict(files()[:1])
    assert table.to_dict("records") == [
        {"path": str(files()[0]), "predicted": value, "familiar": True}
    ]


def test_an_embedding_is_given_only_when_asked_for():
    recognizer, (samples, _) = intona.load(rating_bundle()), conversation(files()[:2])
    assert recognizer.predict(samples, RATE_HZ).embedding is None
    recognizer.embeds = True
    first, second = (s.embedding for s in recognizer.timeline(samples, RATE_HZ))
    whole = recognizer.predict(samples, RATE_HZ).embedding
    assert (first != second).any()
    assert ((whole - first) * (whole - second) <= 1e-9).all()


def test_a_speaker_adapted_bundle_extracts_each_clip_once(tmp_path, monkeypatch):
    table = rating_bundle().parent / "rated.csv"
    config = tiny({"target": "arousal", "adapt.speaker": True})
    recognizer, calls = intona.load(intona.train(table, "svm", tmp_path / "b", config)), []
    extract, clips = Judge.extract, files(demo().utterances[0].speaker)
    monkeypatch.setattr(Judge, "extract", lambda *args: calls.append(1) or extract(*args))
    values = [result.value for result in recognizer.predict_speaker(clips)]
    assert len(calls) == len(clips)
    assert np.ptp(values) > 3
