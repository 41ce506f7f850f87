"""Each example of docs/plugins.md, in each place where a model or feature set can be used."""

import csv
import html
import io
import json
import re
import shlex

import numpy as np
import pytest
from bundled import TINY, TINY_ARGUMENTS, files
from starlette.testclient import TestClient

import intona
from intona.cli import main
from intona.serve.app import make_app

# gmm reads the feature set of bands.py, and svm the table.
MODELS = ["forest", "svc", "selected", "gru", "nearest", "gmm", "svm"]


@pytest.fixture(scope="module")
def settings(examples):
    return TINY | {
        "plugins": sorted(map(str, examples.glob("*.py"))),
        "precomputed.egemaps": str(examples / "egemaps.csv"),
        "forest.trees": 10,
        "gru.hidden": 12,
        "bands.count": 7,
        "model.epochs": 30,
        "model.min_epochs": 30,
        "model.learning_rate": 0.02,
        "model.batch_size": 4,
        "gmm.features": "bands",
        "svm.features": "egemaps",
        "svm.copies": ["noise"],
        "fusion.members": MODELS,
    }


def flags(settings):
    return [f"-S{key}={value}" for key, value in settings.items()]


def test_the_commands_on_the_page_run(page, here, capsys):
    lines = "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL)).splitlines()
    for line in lines:
        assert main([*shlex.split(line)[1:], *TINY_ARGUMENTS]) == 0
    assert len(re.findall(r"^clip\.wav,[a-z]+,0\.\d", capsys.readouterr().out, re.MULTILINE)) == 2
    assert (here / "comparison" / "report.html").exists()


def test_all_are_scored_reported_and_the_same_on_two_workers(settings, tmp_path, monkeypatch):
    made = []
    for workers in (1, 2):
        monkeypatch.setenv("INTONA_CACHE", str(tmp_path / f"cache{workers}"))
        own = settings | {"models": [*MODELS, "fusion"], "run.workers": workers}
        out, bundle = tmp_path / f"out{workers}", tmp_path / f"bundle{workers}"
        assert main(["evaluate", "demo", "--out", str(out), *flags(own)]) == 0
        intona.train("demo", "forest", bundle, intona.load_config(own))
        made.append([f.read_bytes() for f in (out / "predictions.csv", bundle / "bundle.json")])
    assert made[0] == made[1]
    scores = json.loads((out / "summary.json").read_bytes())["demo"]
    assert min(scores[model]["uar"] for model in (*MODELS, "fusion")) > 0.25  # Chance is 0.2.
    report = html.unescape((out / "report.html").read_text("utf-8"))
    for phrase in (
        "forest (a random forest, reading statistics)",
        "gru (a GRU, reading frame35)",
        "reading egemaps from egemaps.csv, without altered copies",
        "For forest: trees 10.",
        "For gru: hidden 12.",
        "For bands: count 7.",
    ):
        assert phrase in report


@pytest.mark.parametrize("model", [*MODELS, "fusion"])
def test_each_is_bundled_predicts_and_is_served(model, settings, tmp_path, capsys):
    intona.train("demo", model, tmp_path / "model", intona.load_config(settings))
    machine = {key: settings[key] for key in ("plugins", "precomputed.egemaps")}
    clips = list(map(str, files()[:10]))
    assert main(["predict", str(tmp_path / "model"), *clips, *flags(machine)]) == 0
    rows = list(csv.reader(io.StringIO(capsys.readouterr().out)))[1:]
    assert len({row[1] for row in rows}) > 1
    recognizer = intona.load(tmp_path / "model", intona.load_config(machine))
    if model in ("svm", "fusion"):
        with pytest.raises(intona.IntonaError, match="reads egemaps from a table"):
            make_app(recognizer)
        return
    client = TestClient(make_app(recognizer), "http://127.0.0.1:8000")
    served = client.post("/predict", content=files()[0].read_bytes()).json()["probabilities"]
    np.testing.assert_allclose(list(served.values()), np.float64(rows[0][2:-1]), atol=1e-4)


def test_settings_reach_the_code(settings, tmp_path):
    import skops.io

    from intona.inference.bundle import read_bundle

    intona.train("demo", "fusion", tmp_path / "model", config := intona.load_config(settings))
    states = read_bundle(tmp_path / "model").states
    forest = skops.io.loads(states["forest"]["estimator"].tobytes(), ["sklearn.tree._tree.Tree"])
    assert (len(forest.estimators_), forest.random_state) == (10, config.seed)
    assert states["gru"]["net.classify.1.weight"].shape == (5, 12)
    intona.extract_features("demo", ["bands"], tmp_path / "features", config)
    assert np.load(tmp_path / "features" / "bands" / "values.npy").shape[1] == 7


def test_a_margin_of_two_emotions_points_the_right_way(settings):
    two = settings | {"ingest.drop_labels": ["fear", "happiness", "neutral"]}
    assert intona.evaluate("demo", ["svc"], intona.load_config(two)).scores("svc")["uar"] > 0.8


def test_a_module_may_pool_for_itself_and_have_frozen_or_unused_layers(here):
    (here / "pool.py").write_text(
        """
import intona
from torch import nn

class Pool(nn.Module):
    def __init__(self, columns):
        super().__init__()
        self.frozen = nn.Linear(columns, 9, bias=False).requires_grad_(False)
        self.unused, self.out = nn.Linear(2, 2), nn.Sequential(nn.Linear(9, 6), nn.BatchNorm1d(6))

    def forward(self, x, lengths):
        return self.out(self.frozen(x).sum(1) / lengths[:, None])

pool = intona.network("pool", Pool)
"""
    )
    config = intona.load_config(TINY | {"plugins": ["pool.py"]})
    assert intona.evaluate("demo", ["pool"], config).runs[0].embeddings.shape == (40, 6)
