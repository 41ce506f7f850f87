"""The studies features and speakers, on corpora whose truth is known."""

import csv
import itertools
from dataclasses import replace

import numpy as np
import pytest
import soundfile
from made_up import made_up
from scipy import signal, stats

import intona
from intona import study_features, study_speakers
from intona.cli import main
from intona.features.store import Clips
from intona.runtime.errors import IntonaError
from intona.runtime.outputs import csv_text
from intona.studies import learning_curve
from intona.studies.cues import centred, contrasts, slopes
from intona.studies.draws import Draw, Size
from intona.studies.reply import Scores, t_test
from intona.studies.served import worst_served
from intona.studies.swaps import draw_donors, swapped, vary_within_speakers

SEMITONES = {"anger": 3, "neutral": 0, "sadness": -3}
SPEAKERS, TAKES = 8, 4
QUICK = ["audio.detector=energy", "svm.copies=[]", "split.folds=2", "split.inner_folds=2"]


def vowel(f0_hz, random):
    """Everything but the pitch is left to chance."""
    time = np.linspace(0, 1, random.integers(5000, 8000))
    contour = f0_hz * 2 ** (random.uniform(0.02, 0.1) * np.sin(6.28 * (time + random.random())))
    sound = signal.sawtooth(2 * np.pi * np.cumsum(contour) / 16_000)
    sound += random.uniform(0.02, 0.2) * random.normal(size=len(time))
    sound = signal.lfilter(*signal.iirpeak(random.uniform(400, 900), 1, fs=16_000), sound)
    return 0.2 * sound * (1 + random.uniform(0, 0.6) * np.sin(15 * time))


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    """Only the pitch tells the emotions apart, in the audio and in two tables of features."""
    folder, random = tmp_path_factory.mktemp("pitch"), np.random.default_rng(0)
    rows = [["path", "emotion", "speaker", "gender", "arousal"]]
    named = [["file", "pitch_mean", "loudness", "mfcc1", "mystery"]]
    frames = [["file", "start", "f0", "mfcc1"]]
    for who, emotion, take in itertools.product(range(SPEAKERS), SEMITONES, range(TAKES)):
        name, step = f"{who}{emotion}{take}.wav", SEMITONES[emotion] + random.normal(0, 0.4)
        soundfile.write(folder / name, vowel((170 + who) * 2 ** (step / 12), random), 16_000)
        rows.append([name, emotion, f"s{who}", ("female", "male")[who % 2], round(5 + step, 2)])
        named.append([name, step, *random.normal(size=3)])
        for frame in range(random.integers(8, 14)):
            frames.append([name, frame / 100, step + random.normal(0, 0.3), random.normal()])
    for name, table in {"table": rows, "named": named, "frames": frames}.items():
        (folder / f"{name}.csv").write_text(csv_text(table))
    return folder / "table.csv"


@pytest.fixture(autouse=True)
def few_repeats(monkeypatch):
    monkeypatch.setattr("intona.studies.questions.REPEATS", 3)


@pytest.fixture
def settings(corpus, tiny):
    tables = [f"precomputed.{n}={corpus.with_stem(n)}" for n in ("named", "frames")]
    return lambda *more: tiny(*QUICK, *tables, *more)


def rows(reply, table, keys=1):
    return {tuple(r[:keys]) if keys > 1 else r[0]: r[keys:] for r in reply.tables[table].rows}


def verdicts(reply):
    return {group: row[1] for group, row in rows(reply, "groups").items()}


def test_the_audio_shows_the_pitch_and_its_direction(corpus, settings):
    reply = study_features(corpus, "svm", config=settings("select.groups=[pitch,timing]"))
    assert verdicts(reply) == {"pitch": "needed", "timing": "no clear use"}
    cues, responses = rows(reply, "cues", 3), rows(reply, "responses", 3)
    for emotion in "anger", "sadness":
        key = emotion, "pitch", "Median F0 (semitones)"
        assert cues[key][0] == pytest.approx(SEMITONES[emotion], abs=0.5)
        assert responses[key][0] * np.sign(SEMITONES[emotion]) > 15
    assert "anger, against the same speaker's neutral speech, has higher pitch (+" in str(reply)
    assert "svm's probability of sadness rises with lower pitch" in str(reply)
    assert not any(row[-1] < 0.05 for key, row in cues.items() if key[1] == "energy")


@pytest.mark.parametrize(
    ("model", "changes", "others"),
    [
        ("svm", ["svm.features=named"], ["energy", "spectrum", "other"]),
        ("gmm", ["gmm.features=frames"], ["spectrum"]),
        ("cnn", ["network.features=frames", "model.epochs=8", "model.min_epochs=8"], ["spectrum"]),
        (
            "fusion",
            ["fusion.members=[svm,gmm]", "svm.features=named", "gmm.features=frames"],
            ["energy", "spectrum", "other"],
        ),
    ],
)
def test_only_the_group_that_differs_is_needed(corpus, settings, model, changes, others):
    reply = study_features(corpus, model, config=settings(*changes))
    assert verdicts(reply) == {"pitch": "needed"} | dict.fromkeys(others, "no clear use")
    assert reply.headline == f"{model} on table: it needs pitch."
    assert ("names tell no group: mystery" in str(reply)) == ("other" in others)
    assert ("'only energy', which leaves gmm no column" in str(reply)) == (model == "fusion")


def test_a_rating_follows_the_pitch(corpus, settings):
    reply = study_features(corpus, config=settings("svm.features=named", "target=arousal"))
    assert verdicts(reply)["pitch"] == "needed"
    slope = rows(reply, "cues", 3)["Higher arousal", "pitch", "Median F0 (semitones)"][0]
    assert slope == pytest.approx(1, abs=0.15)
    assert "svm's rating of arousal rises with higher pitch" in str(reply)


@pytest.mark.parametrize("name", ["features", "speakers"])
def test_the_command_prints_the_conclusions_and_writes_the_page(name, corpus, tmp_path, capsys):
    changes = [*QUICK, "run.workers=1", f"precomputed.named={corpus.with_stem('named')}"]
    flags = [word for change in (*changes, "svm.features=named") for word in ("-S", change)]
    assert main(["study", name, str(corpus), "--model", "svm", "--out", str(tmp_path), *flags]) == 0
    headline = capsys.readouterr().out.splitlines()[0]
    assert headline.startswith("svm on ") and headline in (tmp_path / "report.html").read_text()
    assert "svm.features,named" in (tmp_path / "tables" / "settings.csv").read_text("utf-8")
    with (tmp_path / "predictions.csv").open(encoding="utf-8-sig") as stream:
        keys = [(row["model"], row["path"]) for row in csv.DictReader(stream)]
    assert len(keys) == len(set(keys)) > 5 * SPEAKERS * TAKES * len(SEMITONES)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["features", "--model", "wrn"], "reads spectrum alone"),
        (["features", "-S", "select.columns=[zcr_mean]"], "cannot follow select.columns"),
        (["features", "--model", "best"], "reads an encoder.*svm, gmm"),
        (["features", "--model", "gmm", "-S", "gmm.columns=[f0_hz]"], "cannot follow gmm.columns"),
        (["features", "-S", "svm.features=[statistics,prm87]"], "cannot search among"),
        (["features", "-S", "select.groups=[[],[pitch,energy]]"], "cannot search among"),
        (["features", "--model", "gmm", "-S", "gmm.columns=[[],[f0_hz]]"], "cannot search among"),
        (["speakers", "other"], "one corpus and one model"),
        (["tibetan", "--model", "svm"], "Leave --model out"),
        (["tibetan", "other", "--audio", "wav"], "apply to one corpus"),
        (["speaker"], "speakers"),
    ],
)
def test_refusals_come_before_the_corpus_is_read(arguments, message, tmp_path):
    name, *rest = arguments
    with pytest.raises(SystemExit, match=message):
        main(["study", name, "absent", *rest, "--out", str(tmp_path / "out")])


def test_columns_without_names_are_refused(corpus, settings):
    (table := corpus.with_stem("unnamed")).write_text("file,x1,x2\na.wav,1,2\n")
    with pytest.raises(IntonaError, match=r"\(x1, x2\) belong to no group"):
        study_features(corpus, config=settings(f"precomputed.x={table}", "svm.features=x"))


def test_a_reply_names_the_paper_whose_settings_it_has(corpus, settings):
    config = settings("paper=ensemble", "svm.features=named")
    assert "That system is ensemble, not svm." in repr(study_speakers(corpus, "svm", config=config))


def test_no_curve_is_drawn_where_the_corpus_does_not_train(settings):
    with pytest.raises(IntonaError, match="under cross_corpus none does"):
        learning_curve.run(
            made_up().manifest, settings("split.protocol=cross_corpus"), "svm", [], 1
        )


def test_heard_speakers_and_too_few_are_refused(corpus, settings):
    with pytest.raises(IntonaError, match="unheard speakers"):
        study_speakers(corpus, config=settings("split.protocol=random"))
    few = corpus.with_stem("few")
    few.write_text("\n".join(corpus.read_text().splitlines()[: 1 + 3 * TAKES * len(SEMITONES)]))
    with pytest.raises(IntonaError, match="too small for a learning curve: a fold trains on 2 sp"):
        study_speakers(few, config=settings("split.protocol=loso"))


@pytest.mark.parametrize("target", ["emotion", "arousal"])
def test_every_size_scores_the_same_rows_and_the_whole_is_evaluate(corpus, settings, target):
    config = settings("svm.features=named", f"target={target}")
    reply = study_speakers(corpus, config=config)
    curve = reply.tables["curve"].rows
    assert [row[:2] for row in curve] == [["2", 24], ["4", 24], ["4", 48]]
    whole = intona.evaluate(corpus, ["svm"], config)
    assert curve[-1][2] == pytest.approx(whole.scores("svm")[whole.scoring.key])
    assert all(np.array_equal(run.rows, whole.runs[0].rows) for run in reply.evaluation.runs)
    assert reply.tables["equal-clips"].rows[0][3] == pytest.approx(curve[1][2] - curve[0][2])


def test_more_speakers_are_advised_where_speakers_differ(corpus, settings, monkeypatch):
    """Speakers come in four kinds, each marking the emotions in columns of its own."""
    monkeypatch.setattr("intona.studies.questions.REPEATS", 6)
    random, table = np.random.default_rng(0), [["file", *(f"x{i}" for i in range(12))]]
    for who, (k, emotion), take in itertools.product(
        range(SPEAKERS), enumerate(SEMITONES), range(TAKES)
    ):
        values = np.eye(12)[3 * (who % 4) + k] + 0.02 * random.normal(size=12)
        table.append([f"{who}{emotion}{take}.wav", *values])
    (kinds := corpus.with_stem("kinds")).write_text(csv_text(table))
    config = settings(f"precomputed.kinds={kinds}", "svm.features=kinds", "split.protocol=loso")
    reply = study_speakers(corpus, config=config)
    assert "record more speakers, rather than more clips of each" in reply.headline


def respelt(corpus, name, change):
    """The corpus with some fields changed, given each row's number."""
    old = list(csv.DictReader(corpus.read_text().splitlines()))
    new = [row | change(i, row) for i, row in enumerate(old)]
    (table := corpus.with_stem(name)).write_text(csv_text([new[0], *(r.values() for r in new)]))
    return table


def test_speakers_of_one_clip_each(corpus, settings):
    table = respelt(corpus, "crowd", lambda i, row: {"speaker": f"p{i}", "gender": ""})
    config = settings("svm.features=named", "repeats=2")
    features = study_features(table, config=config)
    assert verdicts(features)["pitch"] == "needed" and "cues" not in features.tables
    assert "permuted between speakers" in str(features) and "No directions" in str(features)
    speakers = study_speakers(table, config=config)
    assert [row[:2] for row in speakers.tables["curve"].rows] == [
        ["12", 12],
        ["24", 24],
        ["48", 48],
    ]
    assert "too few clips to compare" in str(speakers)


def test_a_named_validation_part_is_neither_thinned_nor_counted(corpus, settings):
    parts = ["train"] * 4 + ["dev"] + ["test"] * 3
    table = respelt(corpus, "parts", lambda i, row: {"fold": parts[int(row["speaker"][1])]})
    reply = study_speakers(table, config=settings("svm.features=named", "split.protocol=given"))
    assert [row[:2] for row in reply.tables["curve"].rows] == [["2", 24], ["4", 24], ["4", 48]]


def test_an_interval_allows_for_the_luck_of_the_draws():
    scores = Scores(made_up({"svm": 2.0, "a": 0.5, "b": 1.0, "c": 3.0}, takes=20))
    draws, inference = ["a", "b", "c"], scores.inference
    luck = stats.ttest_1samp(scores.each(["svm"]) - scores.each(draws), 0).confidence_interval()
    runs = scores.evaluation.runs
    plain = inference.difference(inference.measure(runs[:1]), inference.measure(runs[1:]))
    found = scores.gain(["svm"], draws)
    assert found.estimate == pytest.approx(plain.estimate)
    assert found.high - found.low == pytest.approx(np.hypot(np.ptp(luck), plain.high - plain.low))
    assert scores.of(["svm"]) == pytest.approx(inference.interval("svm"))


def test_the_gender_that_is_served_worst_is_named():
    evaluation = made_up({"svm": 9.0}, speakers=12, takes=8)
    male = np.array([u.gender == "male" for u in evaluation.manifest.utterances])
    (run,) = evaluation.runs
    wrong = np.where(male[:, None], np.roll(run.probabilities, 1, 1), run.probabilities)
    unfair = replace(evaluation, runs=[replace(run, probabilities=wrong)])
    assert "record male speakers first" in worst_served(unfair, "svm", "svm")[0][0]
    assert "is not clear" in worst_served(evaluation, "svm", "svm")[0][0]


@pytest.mark.parametrize("seed", range(5))
def test_draws_are_nested_balanced_and_equal_in_clips(seed):
    manifest = (evaluation := made_up(speakers=16, takes=8)).manifest
    train = np.flatnonzero(np.random.default_rng(seed).random(len(manifest.utterances)) < 0.9)
    draw = Draw.of(manifest, voices := evaluation.voices, (seed, 0))
    sides = {(a, b): draw.thinned(Size(a, b), train) for b in range(4) for a in range(b + 1)}
    assert sides[0, 0].tolist() == train.tolist()
    for (a, b), side in sides.items():
        assert len(side) == len(sides[b, b]) and len(set(voices[side])) == 16 >> a
        assert len({manifest.utterances[row].gender for row in side}) == 2
        assert len(set(evaluation.actual[side])) == 3
        assert not b or a == b or set(side) <= set(sides[a, b - 1])
        assert not b or a < b or set(side) <= set(sides[a - 1, b - 1])


def test_donors_stay_within_the_speaker_or_the_fold():
    evaluation, random = made_up(), np.random.default_rng(0)
    voices, folds = evaluation.voices, evaluation.runs[0].folds
    own, any_ = (draw_donors(evaluation, by_speaker, random) for by_speaker in (True, False))
    assert sorted(own) == sorted(any_) == list(range(len(voices)))
    assert (voices[own] == voices).all() and (evaluation.actual[own] != evaluation.actual).any()
    assert (folds[any_] == folds).all() and (voices[any_] != voices).any()
    assert vary_within_speakers(evaluation)
    rows = [replace(u, speaker=u.speaker + u.emotion) for u in evaluation.manifest.utterances]
    apart = replace(evaluation, manifest=replace(evaluation.manifest, utterances=tuple(rows)))
    assert not vary_within_speakers(apart)


def test_a_swapped_contour_is_stretched_and_the_rest_stays():
    short, long = np.array([[1.0, 7], [2, 8]]), np.array([[3.0, 0], [4, 0], [5, 0], [6, 0]])
    clips = Clips.of([short, long], ["f0", "zcr"])
    found = swapped("pitch", np.array([1, 0]), clips)
    assert found[0].tolist() == [[4, 7], [6, 8]] and found[1][:, 0].tolist() == [1, 1, 2, 2]
    assert clips[0].tolist() == short.tolist()


def test_statistics_agree_with_scipy():
    random = np.random.default_rng(0)
    voices, labels, _ = np.indices((5, 3, 4)).reshape(3, -1)
    x, y = random.normal(size=(2, len(voices))) + voices
    means = y.reshape(5, 3, 4).mean(2)
    expected = stats.ttest_rel(means[:, 2], means[:, 1])
    found = t_test(contrasts(y, labels, voices, 1)[2])
    assert found[1:] == pytest.approx([*expected.confidence_interval(), expected.pvalue])
    assert contrasts(y, labels, voices, None)[0] == pytest.approx(
        means[:, 0] - means[:, 1:].mean(1)
    )
    lines = [stats.linregress(x[voices == v], y[voices == v]).slope for v in range(5)]
    assert slopes(y, centred(x, voices), voices) == pytest.approx(lines)
    assert np.isnan(t_test([1.0, 2.0, np.nan]).estimate)
