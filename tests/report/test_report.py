import base64
import csv
import io
import re
import shutil
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
import soundfile
from crowded import MISPLACED_TEXT
from made_up import made_up
from sklearn.calibration import calibration_curve
from sklearn.metrics import brier_score_loss, calinski_harabasz_score

from intona.config.papers import statement
from intona.evaluation.statistics import interval
from intona.report.diagnostics import Reliability, spread_ratio
from intona.report.scoreboard import answer
from intona.report.subject import Subject
from intona.report.terminal import ranked_table
from intona.report.write import REPORT_FILES, write_report

MARKUP = "<img src=x> & a label too long for its place"
LABELS = ("ཁོང་ཁྲོ", "giận dữ", "愤怒", MARKUP)


def table(out, name):
    with (out / "tables" / f"{name}.csv").open(encoding="utf-8", newline="") as stream:
        return list(csv.DictReader(stream))


@pytest.fixture(scope="module")
def evaluation(tmp_path_factory):
    skills, root = {"gcn": 1.0, "svm": 2.0, "cnn": 0.5}, tmp_path_factory.mktemp("audio")
    settings = ["split.protocol=random", "adapt.speaker=true", "model.loss=ce_center"]
    return made_up(skills, LABELS, seeds=2, root=root, synthetic=True, settings=settings)


@pytest.fixture(scope="module")
def out(evaluation, tmp_path_factory):
    return write_report([evaluation], tmp_path_factory.mktemp("report")).parent


def test_the_terminal_table_is_ranked_and_marked(evaluation):
    lines = ranked_table(evaluation).splitlines()
    assert lines[0].startswith("mine (synthetic, speaker-dependent, speaker-adapted)")
    assert [line.split()[0] for line in lines[2:7]] == [
        "svm",
        "gcn",
        "cnn",
        "(no-voice)",
        "(chance)",
    ]
    uar, low, high = (f"{value:.3f}" for value in interval(evaluation, "svm"))
    assert lines[2].split()[1:5] == [uar, low, "to", high]


def test_the_marks_are_in_every_table_and_figure(out):
    assert sorted(p.name for p in out.iterdir()) == sorted(REPORT_FILES)
    files = [p for p in out.glob("*/*") if not p.name.startswith(".")]
    assert {p.suffix for p in files} == {".csv", ".md", ".tex", ".svg"}
    for path in files:
        for mark in ("synthetic", "speaker-dependent", "speaker-adapted"):
            assert mark in path.read_text(encoding="utf-8"), path


def test_the_tables_hold_the_right_scores(evaluation, out):
    models = table(out, "models")
    assert [row["Model"] for row in models] == ["svm", "gcn", "cnn", "no-voice", "chance"]
    assert float(models[1]["Macro F1"]) == pytest.approx(evaluation.scores("gcn")["macro_f1"])
    assert float(models[4]["UAR"]) == 0.25
    runs, utterances = evaluation.runs_of("gcn"), evaluation.manifest.utterances
    right = np.mean([run.predicted == evaluation.actual for run in runs], 0)
    for field in ("speaker", "gender"):
        row = table(out, f"{field}s")[1]
        own = [getattr(u, field) == row[field.capitalize()] for u in utterances]
        assert float(row["gcn"]) == pytest.approx(right[own].mean())
    brier = np.mean([brier_score_loss(evaluation.actual, run.probabilities) for run in runs])
    assert float(table(out, "calibration")[1]["Brier"]) == pytest.approx(brier)
    assert len(table(out, "pairs")) == 3
    emotion, label = table(out, "emotions")[4], evaluation.manifest.labels[0]
    assert (emotion["Model"], emotion["Emotion"], emotion["Utterances"]) == ("gcn", label, "24")
    assert float(emotion["Recall"]) == pytest.approx(right[evaluation.actual == 0].mean())
    assert float(table(out, "confusion-gcn")[0][label]) == right[evaluation.actual == 0].sum()


def test_f0_is_measured_on_the_audio(out):
    found = [float(row["F0 (Hz)"]) for row in table(out, "acoustics")]
    assert found == pytest.approx([120, 160, 200, 240], rel=0.02)


def test_the_clips_are_the_most_confident_mistakes(evaluation, out):
    run = evaluation.runs_of("svm")[0]
    worst = np.argmax(run.probabilities.max(1) * (run.predicted != evaluation.actual))
    assert table(out, "mistakes")[0]["Path"] == f"{worst}.wav"
    encoded = re.search('base64,([^"]+)', (out / "report.html").read_text(encoding="utf-8"))[1]
    samples, rate_hz = soundfile.read(io.BytesIO(base64.b64decode(encoded)))
    peak_hz = np.abs(np.fft.rfft(samples, rate_hz)).argmax()
    assert peak_hz == pytest.approx(120 + 40 * evaluation.actual[worst], abs=3)


def test_the_methods_follow_the_settings(out, tmp_path):
    text = (out / "tables/methods.md").read_text(encoding="utf-8")
    for phrase in ("96 utterances", "6 speakers", "2 folds drawn at random", "center loss"):
        assert phrase in text
    write_report([made_up({"svm": 1.0}, settings=["audio.trim_silence=false"])], tmp_path)
    text = (tmp_path / "tables/methods.md").read_text(encoding="utf-8")
    assert not re.search("Networks|Holm|trimmed|synthetic", text)


def test_the_bytes_repeat_and_name_no_folder(evaluation, out, tmp_path):
    again = write_report([evaluation], tmp_path).read_bytes()
    assert again == (out / "report.html").read_bytes()
    assert bytes(evaluation.manifest.roots["mine"]) not in again


def test_missing_audio_skipped_files_and_the_audit_are_reported(tmp_path):
    evaluation = made_up()
    rows = list(evaluation.manifest.utterances)
    rows[1] = replace(rows[1], digest=rows[0].digest)
    manifest = replace(
        evaluation.manifest,
        utterances=tuple(rows),
        roots={"mine": tmp_path},
        skipped=("x: silent",),
    )
    page = write_report([replace(evaluation, manifest=manifest)], tmp_path).read_text("utf-8")
    opening = page[: page.index("<nav")]
    assert "Left out: 1" in opening
    assert "1.wav" in opening
    assert "x: silent" in page
    assert "could not be read" in page
    assert "<audio" not in page


def test_several_corpora_keep_their_files_apart(tmp_path):
    write_report([made_up({"svm": 99}, name="a"), made_up({"svm": -99}, name="b")], tmp_path)
    assert [float(table(tmp_path, f"{n}-models")[0]["UAR"]) for n in "ab"] == [1, 0]


def test_the_page_stays_small_with_many_speakers(tmp_path):
    page = write_report([made_up(speakers=2000, takes=1)], tmp_path)
    assert page.stat().st_size < 200_000
    assert len(table(tmp_path, "speakers")) == 2000


def test_reliability_equals_scikit_learn(evaluation):
    run = evaluation.runs[0]
    found = Reliability.of(run.probabilities, evaluation.actual)
    right, top = run.predicted == evaluation.actual, run.probabilities.max(1)
    accuracy, confidence = calibration_curve(right, top, n_bins=10, strategy="uniform")
    assert found.accuracy == pytest.approx(accuracy)
    assert found.confidence == pytest.approx(confidence)
    assert Reliability.of(
        np.tile([0.9, 0.1], (4, 1)), np.array([0, 0, 1, 1])
    ).error == pytest.approx(0.4)


def test_the_spread_ratio_follows_from_calinski_harabasz(evaluation):
    points, actual = evaluation.runs[0].embeddings, evaluation.actual
    between_over_within = calinski_harabasz_score(points, actual) * (4 - 1) / (len(actual) - 4)
    assert spread_ratio(points, actual) == pytest.approx(between_over_within**-0.5)
    assert np.isnan(spread_ratio(points, np.zeros_like(actual)))


def test_the_speaker_chart_has_every_model_and_the_counts(out):
    svg = ElementTree.parse(out / "figures/speakers.svg")
    names = [text.text for text in svg.findall("{*}text") if "=" in text.text]
    by_name = {f"{row['Speaker']} (n\xa0=\xa016)": row for row in table(out, "speakers")}
    assert sorted(names) == sorted(by_name)
    grid = [float(line.get("x1")) for line in svg.findall("{*}line")[:6]]
    for model, dots in zip(("gcn", "cnn"), svg.findall("{*}path"), strict=True):
        xs = np.array(re.findall("M([0-9.]+)", dots.get("d")), float)
        expected = [float(by_name[name][model]) for name in names]
        assert (xs - grid[0]) / np.ptp(grid) == pytest.approx(expected, abs=0.005)


def test_a_search_shows_each_folds_choice_and_its_candidates(tmp_path):
    def searched(detail):
        tried = [
            {"settings": {"svm.c": c, "svm.copies": ["noise"]}, "score": score}
            for c, score in ((1e-5 * int(detail.name), 0.7), (0.5, None))
        ]
        found = {"model": "svm", "chosen": tried[0]["settings"], "score": 0.7, "candidates": tried}
        return replace(detail, searches=[found])

    evaluation = made_up()
    evaluation.runs[0] = replace(
        evaluation.runs[0], details=tuple(map(searched, evaluation.runs[0].details))
    )
    assert "1e-05</td>" in write_report([evaluation], tmp_path).read_text("utf-8")
    assert [list(row.values())[:6] for row in table(tmp_path, "search-svm")] == [
        ["svm", "1", "0", "1e-05", "[noise]", "0.7"],
        ["svm", "2", "0", "2e-05", "[noise]", "0.7"],
    ]
    assert [row["Validation UAR"] for row in table(tmp_path, "candidates-svm")] == ["0.7", ""] * 2
    assert not (tmp_path / "tables/search-gcn.csv").exists()


def test_a_papers_system_is_named_beside_the_scores():
    evaluation = made_up(settings=["paper=tibetan"])
    said = statement(evaluation.config, evaluation.models)
    assert "tibetan" in said
    assert said in ranked_table(evaluation)
    assert said in answer(Subject(evaluation), []).details


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_page_in_a_browser(evaluation, out):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto((out / "report.html").as_uri())
        headline = f"svm is the best of 3 models, with UAR {evaluation.scores('svm')['uar']:.3f}"
        assert page.inner_text(".headline").startswith(headline)
        assert {*LABELS[:3], "gcn"} <= set(page.locator("svg text").all_text_contents())
        assert MARKUP in page.locator("td").all_text_contents()
        assert page.locator("img, script").count() == 0
        page.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
        for width in (1366, 375):
            page.set_viewport_size({"width": width, "height": 760})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            assert page.evaluate(MISPLACED_TEXT) == []
        page.click("h1")  # Browsers play audio only after a gesture.
        played = "async audio => { await audio.play(); return audio.duration }"
        assert 0.3 <= page.locator("audio").first.evaluate(played) < 0.6
        assert [url for url in requests if not url.startswith("data:")] == [page.url]
