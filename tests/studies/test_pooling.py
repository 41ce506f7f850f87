import csv
import json
from dataclasses import replace

import numpy as np
import pytest
from made_up import made_up
from scipy import stats

from intona.api import read_corpus
from intona.cli import main
from intona.settings import load_config
from intona.studies.claims import Claim, Comparison, Finding
from intona.studies.evidence import Evidence, Score, sample_of
from intona.studies.pooled_report import pooled_finding
from intona.studies.pooling import Estimate, pooled, spread
from intona.training import fitting

CLAIM = Claim("It helps")


def test_pooling_agrees_with_statsmodels():
    """From statsmodels 0.15.0: combine_effects(..., method_re="iterated"), the HKSJ interval."""
    each = [Estimate(*e, 9) for e in ((-3, 1.2), (1.5, 2.5), (8, 1.8), (4.2, 3), (12, 2.2))]
    assert pooled(each).interval() == pytest.approx((4.44195362, -2.8987143, 11.78262154))
    assert spread(each) ** 2 == pytest.approx(30.18478322)


def test_equal_errors_give_the_t_test_over_corpora():
    values = [-4, 1, 3, 9]
    ends = pooled([Estimate(value, 1, 9) for value in values]).interval()[1:]
    assert ends == pytest.approx(tuple(stats.ttest_1samp(values, 0).confidence_interval()))


def test_corpora_that_agree_by_luck_keep_their_own_errors():
    same = pooled([Estimate(3, 2, 9)] * 4)
    assert (same.value, same.error, same.freedom) == pytest.approx((3, 1, 36))


@pytest.mark.parametrize("corpora", [2, 4])
@pytest.mark.parametrize("between", [0, 2, 5])
def test_a_pooled_replication_agrees_in_size_about_95_times_in_100(corpora, between):
    random, shape = np.random.default_rng(0), (600, corpora)
    errors, freedoms = random.uniform(1, 4, shape), random.choice([4, 5, 9, 23], shape)
    values = random.normal(2.3, np.hypot(errors, between))
    seen = errors * np.sqrt(random.chisquare(freedoms) / freedoms)
    sizes = [
        Comparison("rival", pooled([Estimate(*each) for each in trial]), (2.3,)).size
        for trial in np.stack([values, seen, freedoms], -1)
    ]
    assert 0.92 <= np.mean([size.startswith("agrees") for size in sizes]) <= 0.995


def test_each_rival_is_pooled_over_the_corpora_that_have_it():
    def finding(*values):
        each = (
            Comparison(name, v and Estimate(v, 1, 9)) for name, v in zip("ab", values, strict=True)
        )
        return Finding(CLAIM, "all tests", tuple(each))

    both = pooled_finding([finding(2, 20), finding(20, 2), finding(11, None)])
    assert [c.estimate.value for c in both.comparisons] == pytest.approx([11, 11])


def saved(folder, value, **changes):
    """A study's folder, with nothing but its evidence."""
    marks = changes.pop("marks", ())
    comparison = Comparison("rival", Estimate(value, 1, 9), (2.3,))
    findings, scores = [Finding(CLAIM, "speaker", (comparison,), marks)], [Score("s", "c", 50, 9)]
    name, settings = folder.name, {"seed": "0"}
    evidence = Evidence("tibetan", False, name, marks, name, settings, findings, scores, [])
    replace(evidence, **changes).save(folder)
    return str(folder)


def rows_of(path):
    with path.open(newline="", encoding="utf-8") as stream:
        return list(csv.DictReader(stream))


def test_saved_studies_decide_together_what_none_decides_alone(tmp_path, capsys):
    folders = [
        saved(tmp_path / "a", 1.9, caveats=["Its test1 differs."]),
        saved(tmp_path / "b", 2.0, marks=("synthetic",)),
        saved(tmp_path / "c", 2.1, settings={"seed": "1"}),
    ]
    assert main(["study", "tibetan", *folders, "--out", str(tmp_path)]) == 0
    (row,), (each,) = (rows_of(tmp_path / f"tables/{t}.csv") for t in ("claims", "by-corpus"))
    assert (row["Verdict"], row["Size"], float(each["Spread"])) == ("holds", "agrees", 0)
    assert float(row["Difference"]) == pytest.approx(2)
    assert all(each[name].startswith("undecided") for name in ("a", "b (synthetic)", "c"))
    printed = capsys.readouterr().out
    assert "| It helps | speaker (synthetic), 3 corpora | rival |" in printed
    assert "a: Its test1 differs." in printed
    assert "differ in seed: 0 on a, 0 on b and 1 on c" in printed


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"sounds": "a"}, [], "are the same recordings"),
        ({"study": "ensemble"}, [], "holds the ensemble study"),
        ({"full": True}, [], "cannot be pooled with --full"),
        ({}, ["--full"], "cannot be pooled with --full"),
        ({}, ["--protocol", "loso"], "None of these studies ran loso"),
        ({}, ["--out", "a"], "holds one corpus's study"),
        ({}, ["--pattern", "{emotion}"], "one corpus"),
    ],
)
def test_what_cannot_be_pooled_is_refused(tmp_path, monkeypatch, changes, options, message):
    monkeypatch.chdir(tmp_path)
    folders = saved(tmp_path / "a", 1), saved(tmp_path / "b", 2, **changes)
    with pytest.raises(SystemExit, match=message):
        main(["study", "tibetan", *folders, "--out", "out", *options])
    assert not (tmp_path / "out").exists()


def test_a_part_of_a_corpus_is_not_pooled_with_the_whole(tmp_path):
    whole = made_up().manifest
    part = replace(whole, utterances=whole.utterances[::3])
    folders = [saved(tmp_path / n, 1, sample=sample_of(m)) for n, m in (("a", whole), ("b", part))]
    with pytest.raises(SystemExit, match="share recordings"):
        main(["study", "tibetan", *folders, "--out", str(tmp_path / "out")])


def test_damaged_or_absent_evidence_is_refused(tmp_path):
    command = ["study", "tibetan", saved(tmp_path / "a", 1), "--out", str(tmp_path / "out")]
    path = tmp_path / "a/claims.json"
    text = path.read_text()
    newer = json.dumps(json.loads(text) | {"format": 2})
    for damaged in (text[:50], "[1]", newer, text.replace('"error": 1', '"error": 0')):
        path.write_text(damaged)
        with pytest.raises(SystemExit, match="cannot be read"):
            main(command)
    (tmp_path / "a/tables").mkdir()
    path.rename(tmp_path / "a/tables/claims.csv")
    with pytest.raises(SystemExit, match="pooled report or an older study"):
        main(command)


def test_two_corpora_pool_as_their_folders_do(tmp_path, capsys, monkeypatch):
    tiny = ["demo.speakers=4", "demo.sentences=2", "split.folds=2", "run.workers=1"]
    tiny += ["model.epochs=1", "rnn.hidden=8", "augment.copies=[]", "model.device=cpu"]
    demo = read_corpus("demo", load_config(tiny))
    monkeypatch.chdir(tmp_path)
    for name, text in zip("ab", sorted({u.text for u in demo.utterances}), strict=True):
        rows = [(demo.file(u), u.speaker, u.emotion) for u in demo.utterances if u.text == text]
        (tmp_path / name).mkdir()
        with (tmp_path / name / "table.csv").open("w", newline="") as stream:
            csv.writer(stream).writerows([("path", "speaker", "emotion"), *rows])
    options = [word for setting in tiny for word in ("-S", setting)]
    assert main(["study", "ensemble", "a/table.csv", "b/table.csv", "--out", "o", *options]) == 0
    first = capsys.readouterr().out
    assert first.count("speaker, augmented, 2 corpora") == 6
    assert len(json.loads((tmp_path / "o/a/claims.json").read_bytes())["sample"]) == 20

    monkeypatch.setattr(fitting, "fit_model", lambda *args: pytest.fail("It trained again."))
    for corpora in (["o/a", "o/b"], ["a/table.csv", "b/table.csv"]):
        assert main(["study", "ensemble", *corpora, "--out", "o", *options]) == 0
        assert capsys.readouterr().out == first
