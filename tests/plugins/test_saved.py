"""What a bundle takes from the machine that opens it: no code unasked, and no default."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from bundled import files, svm_bundle, tiny

import intona
from intona import settings
from intona.inference.bundle import read_bundle, save_bundle

FORMAT_1 = Path(__file__).parents[1] / "inference" / "format1"
ENABLED = {"plugins": ["forest.py", "bands.py"]}


def rewrite(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def predicted(bundle, overrides=()):
    return intona.load(bundle, intona.load_config(overrides)).predict(files()[0]).probabilities


@pytest.fixture
def bundle(here):
    """A forest on bands, whose count is left at its default."""
    rewrite(here / "forest.py", "settings=Forest,", "settings=Forest, features='bands',")
    return intona.train("demo", "forest", here / "model", tiny(ENABLED | {"forest.trees": 5}))


def test_a_plugin_that_is_only_named_is_not_run(bundle, here, monkeypatch):
    for folder in here, bundle:
        (folder / "forest.py").write_text(f"open({str(here / 'ran')!r}, 'w').close()")
    (bundle / "params.yaml").write_text("plugins: [forest.py]")
    about = json.loads((bundle / "bundle.json").read_bytes())
    about["models"]["forest"]["settings"]["plugins"] = about["plugins"] = ["forest.py"]
    (bundle / "bundle.json").write_text(json.dumps(about))
    monkeypatch.chdir(bundle)
    with pytest.raises(intona.IntonaError, match=r"needs forest .* 'plugins=\[PATH/forest.py\]'"):
        intona.load(bundle)
    assert not (here / "ran").exists()
    with pytest.raises(intona.IntonaError, match="defines no model"):
        predicted(bundle, {"plugins": ["forest.py"]})
    assert (here / "ran").exists()


def test_each_plugin_must_be_enabled(bundle):
    with pytest.raises(intona.IntonaError, match=r"needs bands from the plug-in bands\.py"):
        predicted(bundle, {"plugins": ["forest.py"]})


def test_a_stored_estimator_may_not_bring_functions(bundle):
    import skops.io
    from sklearn.preprocessing import FunctionTransformer
    from sklearn.utils import check_array

    saved = read_bundle(bundle)
    for function in print, check_array:
        stored = np.frombuffer(skops.io.dumps(FunctionTransformer(function)), np.uint8)
        save_bundle(
            replace(saved, states={"forest": saved.states["forest"] | {"estimator": stored}}),
            bundle,
        )
        with pytest.raises(intona.IntonaError, match=f"{function.__name__}, which is not safe"):
            predicted(bundle, ENABLED)


def test_a_plugins_new_default_or_comment_changes_no_prediction(bundle, here, caplog):
    before = predicted(bundle, ENABLED)
    rewrite(here / "bands.py", "import intona", "import intona  # A remark.")
    assert (predicted(bundle, ENABLED), caplog.text) == (before, "")
    rewrite(here / "bands.py", "count: int = 16", "count: int = 4")
    assert predicted(bundle, ENABLED) == before
    assert "bands.py or its libraries have changed" in caplog.text


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("bands.py", "count: int = 16", "count: int = 16\n    low: int = 0", "'bands.low' is miss"),
        ("bands.py", "settings=Bands", "settings=Bands, version=2", "version 1 of bands"),
        ("bands.py", "power, settings.count", "power, 3", "bands has other columns"),
        ("forest.py", "features='bands'", "features='frame35'", "does not describe frame35"),
    ],
)
def test_a_plugin_that_no_longer_fits_is_refused(bundle, here, file, old, new, message):
    rewrite(here / file, old, new)
    with pytest.raises(intona.IntonaError, match=message):
        predicted(bundle, ENABLED)


def test_members_in_another_order_are_refused(here):
    (here / "first.py").write_text(
        "import intona\n"
        "fit = lambda t: intona.Fit({}, range(len(t.labels)), t.data.members[:, 0])\n"
        "load = lambda state: lambda data: intona.Output(data.members[:, 0])\n"
        "first = intona.Model('first', fit, load, members=['svm', 'svc'])\n"
    )
    config = tiny({"plugins": ["first.py", "margins.py"]})
    assert intona.load(intona.train("demo", "first", "model", config), config).predict(files()[0])
    rewrite(here / "first.py", "'svm', 'svc'", "'svc', 'svm'")
    with pytest.raises(intona.IntonaError, match="first, which was trained on other inputs"):
        intona.load("model", config)


def test_new_installed_defaults_change_no_prediction(tmp_path, monkeypatch):
    bundles = svm_bundle(), FORMAT_1 / "bundle"
    before = [predicted(bundle) for bundle in bundles]
    params = Path(shutil.copy(settings.template_folder() / "params.yaml", tmp_path))
    for old, new in (
        ("hop_ms: 10", "hop_ms: 15"),
        ("trim_silence: true", "trim_silence: false"),
        ("features: statistics", "features: frame35"),
        ("pool_frames: 4", "pool_frames: 2"),
    ):
        rewrite(params, old, new)
    monkeypatch.setattr(settings, "template_folder", lambda: tmp_path)
    monkeypatch.chdir(tmp_path)
    assert intona.load_config().frames.hop_ms == 15
    assert [predicted(bundle) for bundle in bundles] == before


def test_format_1_lacking_a_setting_is_refused(tmp_path):
    folder = shutil.copytree(FORMAT_1 / "bundle", tmp_path / "old")
    rewrite(folder / "bundle.json", '"hop_ms": 10,', "")
    with pytest.raises(intona.IntonaError, match=r"'frames\.hop_ms' is missing"):
        intona.load(folder)


def test_format_1_can_be_saved_again_and_trained_over(tmp_path):
    again, over = (shutil.copytree(FORMAT_1 / "bundle", tmp_path / name) for name in "ab")
    before = predicted(again)
    save_bundle(read_bundle(again), again)
    intona.train("demo", "svm", over, tiny())
    assert (predicted(again), predicted(over)) == (before, predicted(svm_bundle()))
    for folder in again, over:
        assert json.loads((folder / "bundle.json").read_bytes())["format_version"] == 2
        assert not list(folder.glob("README.edited*"))
