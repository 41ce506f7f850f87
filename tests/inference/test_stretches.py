"""A file's answer and its timeline."""

import numpy as np
import pytest
from bundled import conversation, files, svm_bundle, tiny
from hypothesis import given
from hypothesis import strategies as st

import intona
from intona.audio.loading import RATE_HZ, load_audio
from intona.audio.passages import Passage, utterance_of
from intona.inference.outcomes import summary
from intona.inference.stretches import Divider, Verdict, pooled

SAD, BORED, ANGRY, OTHER = np.eye(4) * 0.996 + 0.001
SAD_OR_BORED, BORED_OR_SAD = np.array([[0.6, 0.3, 0.05, 0.05], [0.3, 0.6, 0.05, 0.05]])


@pytest.mark.parametrize(
    ("lengths_s", "pause_s", "answers", "count"),
    [
        ((2.5, 2.5), 1.1, (SAD_OR_BORED, BORED_OR_SAD, SAD), 1),  # A sad sentence's own pause.
        ((1.8, 2.2), 1.1, (BORED, ANGRY, ANGRY), 2),
        ((1.8, 2.2), 0.4, (SAD_OR_BORED, BORED_OR_SAD, OTHER), 2),  # Neither has that emotion.
        ((0.7, 1.1), 2.0, (BORED, ANGRY, SAD), 1),  # Too short to be sentences.
        ((2.5, 2.5), 2.5, (SAD, SAD, SAD), 2),
        ((0.5, 0.5), 3.5, (SAD, SAD, SAD), 2),
        ((6.0, 6.0), 0.3, (SAD, SAD, SAD), 2),  # Too long for one utterance.
    ],
)
def test_where_a_pause_ends_a_stretch(lengths_s, pause_s, answers, count):
    edges = (np.cumsum([0, lengths_s[0], pause_s, lengths_s[1]]) * RATE_HZ).astype(int)
    first, second = map(tuple, edges.reshape(2, 2).tolist())
    heard = dict(zip([(first,), (second,), (first, second)], answers, strict=True))
    found = Divider(usual_s=2.7).stretches(
        Passage(0, np.ones(edges[-1], "f"), [first, second]),
        lambda phrases: Verdict(heard[tuple(phrases)], 0, heard[tuple(phrases)]),
    )
    expected = answers[2:] if count == 1 else answers[:2]
    np.testing.assert_array_equal([verdict.probabilities for _, verdict in found], expected)


@given(st.integers(0, 10_000))
def test_the_pooled_emotion_leads_in_a_stretch(seed):
    random = np.random.default_rng(seed)
    rows, durations = random.dirichlet([2] * 5, 3), random.uniform(1, 5, 3)
    found, mean = pooled(rows, durations), durations @ rows / durations.sum()
    assert found.sum() == pytest.approx(1)
    assert found.argmax() in rows.argmax(1)
    if mean.argmax() in rows.argmax(1):
        np.testing.assert_allclose(found, mean)


def test_a_runner_up_in_every_stretch_does_not_win():
    assert pooled(np.array([[0.55, 0, 0.45], [0, 0.55, 0.45]]), [2, 1]).argmax() == 0


@pytest.mark.parametrize("count", [1, 2, 20])
def test_a_file_and_its_timeline_agree(count):
    recognizer, (samples, _) = intona.load(svm_bundle()), conversation(files()[:count])
    result, timeline = (
        recognizer.predict(samples, RATE_HZ),
        [*recognizer.timeline(samples, RATE_HZ)],
    )
    assert result == summary(list(recognizer.sentences(samples, "", {}, {})))
    assert result.probabilities == pytest.approx(summary(timeline).probabilities, abs=0.02)
    assert result.predicted in {stretch.predicted for stretch in timeline}
    assert count > 1 or result.probabilities == timeline[0].probabilities


def test_speech_without_pauses_is_cut_up_and_none_is_lost(shared):
    paths = sorted((shared / "corpora" / "emodb").rglob("*.wav"))[:30]
    samples = np.concatenate([utterance_of(load_audio(path), tiny().audio) for path in paths])
    timeline = intona.load(svm_bundle()).timeline(samples, RATE_HZ)
    spans = np.array([(stretch.start_s, stretch.end_s) for stretch in timeline])
    assert np.diff(spans).max() <= 11
    assert (spans[1:, 0] >= spans[:-1, 1]).all()
    assert np.diff(spans).sum() > 0.95 * len(samples) / RATE_HZ


def test_real_sentences_keep_their_emotions(shared, tmp_path):
    emodb = shared / "corpora" / "emodb"
    recognizer = intona.load(intona.train(emodb, "svm", tmp_path / "bundle", tiny()))
    clips = {file.stem: file for file in emodb.rglob("*.wav")}
    noise = np.random.default_rng(0).standard_normal(2 * RATE_HZ).astype("f")
    quiet, click = 3e-4 * noise[:RATE_HZ], 0.15 * noise[:160]

    def emotions(*parts):
        samples = np.concatenate(parts)
        found = [s.predicted for s in recognizer.sentences(samples, "", {}, {})]
        assert {s.predicted for s in recognizer.timeline(samples, RATE_HZ)} == set(found)
        return found

    for name, emotion in {"03a01Fa": "happiness", "03a01Nc": "neutral"}.items():
        clip = load_audio(clips[name])
        assert emotions(clip) == emotions(clip, quiet, click, quiet[:1600]) == [emotion]
        assert emotions(clip[:12800], quiet, quiet, clip[12800:]) == [emotion]
    bored, angry = load_audio(clips["13a01Lb"]), load_audio(clips["13a01Wb"])
    assert emotions(bored, quiet, angry) == ["boredom", "anger"]
    sad = [load_audio(file) for name, file in clips.items() if name[5] == "T"]
    assert [emotions(clip) for clip in sad] == [["sadness"]] * 62
