import argparse
import dataclasses
import itertools
import json

import numpy as np
import pytest

from intona.cli import inspect
from intona.corpus.audit import Spread, audit, audit_text
from intona.corpus.manifest import Manifest, Utterance
from intona.settings import load_config


def balanced(change=lambda u: {}):
    """Four speakers, three emotions and five sentences, with nothing to warn of."""
    rows = []
    for speaker, emotion, text in itertools.product("1234", ["anger", "calm", "悲伤"], "abcde"):
        path = f"{speaker}{emotion}{text}.wav"
        facts = {"duration_s": 1 + int(speaker), "rate_hz": 16_000, "level_db": -20}
        u = Utterance("c", path, emotion, speaker, text, digest=path, **facts)
        rows.append(dataclasses.replace(u, **change(u)))
    return Manifest("c", tuple(rows), {})


def test_a_sound_corpus_is_counted_and_has_no_warnings():
    result = audit(balanced())
    assert result.warnings == ()
    assert (result.utterances, result.total_s, result.sentences) == (60, 210, 5)
    assert result.speaker_emotions["3"] == {"anger": 5, "calm": 5, "悲伤": 5}
    assert result.duration_s == Spread(2, 3.5, 5)
    assert json.loads(json.dumps(dataclasses.asdict(result)))["rates_hz"] == {"16000": 60}
    lines = audit_text(result).splitlines()
    assert lines[2:4] == ["speaker  anger  calm  悲伤  all", "1            5     5     5   15"]
    assert lines[0].endswith("4 speakers, 5 sentences")
    assert audit_text(audit(balanced(lambda u: {"text": ""}))).split("\n")[0].endswith("4 speakers")


@pytest.mark.parametrize(
    ("factor", "fields"),
    [
        ("speaker", {"speaker": "5"}),
        ("sentence", {"text": "f"}),
        ("duration", {"duration_s": 9.0}),
        ("sample rate", {"rate_hz": 44_100}),
    ],
)
def test_a_shortcut_to_an_emotion_is_named(factor, fields):
    result = audit(balanced(lambda u: fields if u.emotion == "calm" else {}))
    (found,) = [s for s in result.shortcuts if s.emotion == "calm"]
    assert (found.factor, found.hits, found.false_alarms) == (factor, 1, 0)
    assert f"The {factor} alone predicts" in result.warnings[0]


@pytest.mark.parametrize("seed", range(10))
def test_unique_sentences_and_random_durations_predict_nothing(seed):
    rng = np.random.default_rng(seed)
    manifest = balanced(lambda u: {"text": u.path, "duration_s": rng.uniform(1, 3)})
    assert audit(manifest).warnings == ()


@pytest.mark.parametrize(
    ("fields", "warning"),
    [
        ({"digest": "1angerb.wav"}, "Duplicate audio: 1angera.wav = 1angerb.wav."),
        ({"digest": "1calma.wav"}, "conflicting labels: 1angera.wav (anger) = 1calma.wav (calm)"),
        ({"digest": "2angera.wav"}, "several speakers: 1angera.wav (1) = 2angera.wav (2)"),
        ({"speaker": "01"}, "different speakers: 01 and 1"),
        ({"speaker": ""}, "1 of 60 utterances have no speaker"),
        ({"clipped": 0.02}, "Clipped in over 0.1% of the samples (1 of 60): 1angera.wav"),
        ({"duration_s": 0.1}, "Shorter than 0.25 s"),
        ({"emotion": "angr"}, "only one speaker has: angr"),
    ],
)
def test_one_faulty_row_gives_one_warning(fields, warning):
    (found,) = audit(balanced(lambda u: fields if u.path == "1angera.wav" else {})).warnings
    assert warning in found


def test_labels_that_look_alike_are_named():
    manifest = balanced(lambda u: {"emotion": "calm."} if u.path[1:] == "calma.wav" else {})
    assert "different emotions: calm and calm.." in audit_text(audit(manifest))


def test_a_speaker_with_one_emotion_and_a_fold_that_cannot_learn_it():
    manifest = balanced(lambda u: {"emotion": "fear"} if u.speaker == "1" else {})
    first, rest = np.arange(15), np.arange(15, 60)
    text = audit_text(audit(manifest, [("A", rest, first), ("B", np.arange(45), rest[30:])]))
    assert "Speakers with only one emotion: 1 (fear)" in text
    assert "Fold A cannot train on fear" in text
    assert text.count("cannot train") == 1


def test_inspect_shows_a_refused_protocol_as_a_warning(record, capsys):
    root = record("sad/1.wav", "sad/2.wav", "calm/1.wav")
    parser = argparse.ArgumentParser()
    inspect.add_arguments(parser)
    parser.set_defaults(target=None)
    assert inspect.run(parser.parse_args([str(root), "--json"]), load_config()) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["emotions"] == {"calm": 1, "sad": 2}
    assert result["warnings"][-1].startswith("The protocol 'speaker' cannot be used.")
