import csv
import io
import shutil
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import numpy as np
import pytest
import soundfile
from bundled import TINY_ARGUMENTS, conversation, demo, files, svm_bundle
from encoded import call

import intona
from intona.cli import main


@pytest.fixture(scope="module")
def recognizer():
    return intona.load(svm_bundle())


@pytest.fixture
def predict(capsys):
    def run(*arguments, bundle=None):
        bundle = bundle or svm_bundle()
        capsys.readouterr()
        status = main(["predict", str(bundle), *map(str, arguments)])
        printed = capsys.readouterr()
        return status, list(csv.DictReader(io.StringIO(printed.out))), printed.err

    return run


def test_an_array_gives_what_its_file_gives(recognizer):
    expected = recognizer.predict(files()[0])
    assert expected.predicted == demo().utterances[0].emotion
    for dtype in "float64", "int16", "int32":
        samples, rate_hz = soundfile.read(files()[0], dtype=dtype)
        assert recognizer.predict(samples, rate_hz) == expected
        assert recognizer.predict(np.column_stack([samples, samples]), rate_hz) == expected


@pytest.mark.parametrize(
    ("samples", "rate_hz", "message"),
    [
        (np.ones(9000), None, "sample rate"),
        (np.ones(9000), 16, "sample rate"),
        (np.ones((2, 9000)), 16000, "Transpose"),
        (np.ones(0), 16000, "not empty"),
        (np.full(9000, np.nan), 16000, "not finite"),
        (np.full(9000, 1e30), 16000, "overflow"),
        (np.ones(301 * 4000), 4000, "timeline"),
    ],
)
def test_a_wrong_array_is_refused(recognizer, samples, rate_hz, message):
    with pytest.raises(intona.IntonaError, match=message):
        recognizer.predict(samples, rate_hz)


def test_a_channel_is_asked_for_and_chosen_in_python(recognizer, tmp_path):
    samples, rate_hz = soundfile.read(path := call(tmp_path / "call.wav"))
    for given in (path,), (samples, rate_hz):
        with pytest.raises(intona.IntonaError, match=r"different voices.*channel=1"):
            recognizer.predict(*given)
        with pytest.raises(intona.IntonaError, match="different voices"):
            next(recognizer.timeline(*given))
        with pytest.raises(intona.IntonaError, match="no channel 3"):
            recognizer.predict(*given, channel=3)
        with pytest.raises(intona.IntonaError, match="names no channel"):
            recognizer.predict(*given, channel=0)
        for channel, alone in (
            (1, samples[:, 0]),
            ("right", samples[:, 1]),
            ("mix", samples.mean(1)),
        ):
            assert recognizer.predict(*given, channel=channel) == recognizer.predict(alone, rate_hz)
            parts = recognizer.timeline(*given, channel=channel)
            assert list(parts) == list(recognizer.timeline(alone, rate_hz))


@pytest.mark.parametrize("mode", [[], ["--timeline"]])
def test_a_channel_is_asked_for_and_chosen_on_the_command_line(predict, tmp_path, mode):
    path = call(tmp_path / "call.wav")
    status, rows, errors = predict(path, *mode)
    assert (status, rows) == (1, [])
    assert "--channel" in errors
    chosen = [predict(path, *mode, option) for option in ("--channel=right", "-Singest.channel=2")]
    soundfile.write(path, soundfile.read(path)[0][:, 1], 16000)
    assert [result[:2] for result in chosen] == 2 * [(0, predict(path, *mode)[1])]


def test_threads_can_share_a_recognizer(recognizer):
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(recognizer.predict, files())) == list(map(recognizer.predict, files()))


def test_bad_files_are_named_and_the_rest_predicted(predict, recognizer, tmp_path):
    (tmp_path / "a_broken.wav").write_text("no audio")
    soundfile.write(tmp_path / "b_long.wav", np.zeros(301 * 4000), 4000)
    soundfile.write(tmp_path / "c_silent.wav", np.zeros(16000), 16000)
    (tmp_path / "deeper").mkdir()
    good = shutil.copy(files()[0], tmp_path / "deeper" / "giận, dữ.wav")
    status, (silent, spoken), errors = predict(tmp_path / "absent.wav", tmp_path)
    assert status == 1
    assert all(word in errors for word in ("absent.wav", "a_broken.wav", "b_long", "--timeline"))
    assert (silent["predicted"], silent["p_anger"], silent["familiar"]) == ("no_speech", "", "")
    expected = recognizer.predict(good)
    assert spoken == {"path": str(good), "predicted": expected.predicted, "familiar": "true"} | {
        f"p_{label}": str(p) for label, p in expected.probabilities.items()
    }
    assert predict(good)[0] == 0


def test_the_timeline_follows_the_emotions_and_skips_pauses(predict, tmp_path):
    samples, times = conversation(files()[:10])
    soundfile.write(talk := tmp_path / "talk.flac", samples, 16000)
    status, rows, _ = predict(talk, "--timeline", "--plot", tmp_path / "plot.svg")
    assert status == 0
    np.testing.assert_allclose(
        [[float(r["start"]), float(r["end"])] for r in rows], times, atol=0.3
    )
    hits = [row["predicted"] == u.emotion for row, u in zip(rows, demo().utterances, strict=False)]
    assert sum(hits) >= 9
    plot = ElementTree.parse(tmp_path / "plot.svg").getroot()
    assert len(plot.findall("{*}rect[@opacity='1']")) == len(rows)
    assert "synthetic" in "".join(plot.itertext())


def test_a_timeline_without_speech_says_so(predict, tmp_path):
    soundfile.write(tmp_path / "quiet.wav", np.zeros(16000), 16000)
    _, (row,), _ = predict(tmp_path / "quiet.wav", "--timeline")
    assert (row["predicted"], row["start"]) == ("no_speech", "")


def test_an_adapted_bundle_on_the_command_line(predict, tmp_path):
    bundle, own = tmp_path / "adapted", files(demo().utterances[0].speaker)
    assert (
        main(["train", "demo", "--out", str(bundle), "-Sadapt.speaker=true", *TINY_ARGUMENTS]) == 0
    )
    with pytest.raises(SystemExit, match="--same-speaker"):
        predict(*own, bundle=bundle)
    status, rows, errors = predict(tmp_path / "absent.wav", *own, "--same-speaker", bundle=bundle)
    expected = [result.predicted for result in intona.load(bundle).predict_speaker(own)]
    assert [(row["path"], row["predicted"]) for row in rows] == list(
        zip(map(str, own), expected, strict=True)
    )
    assert status == 1
    assert "speaker-adapted" in errors

    soundfile.write(talk := tmp_path / "talk.wav", conversation(own)[0], 16000)
    _, rows, _ = predict(talk, "--timeline", "--same-speaker", bundle=bundle)
    assert sum(row["predicted"] == e for row, e in zip(rows, expected, strict=True)) >= 9
