"""format1/ holds what commit 1f44b07 stored and computed, all from its synthetic demo.

`bundle` fuses every model that needs no download. `variants` fuses the other settings of those
models, and two encoders with tiny random weights. scores.json has each member's own
log-probabilities for synthetic.flac, and features.npz every feature set of it.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import intona

FOLDER = Path(__file__).with_name("format1")
CLIP = FOLDER / "synthetic.flac"
SCORES = json.loads((FOLDER / "scores.json").read_bytes())
ENCODERS = {
    "encoder.checkpoints.whisper_base": str(FOLDER / "whisper"),
    "encoder.checkpoints.whisper_small": str(FOLDER / "wav2vec2"),
}
VIEWS = {
    "frame32": ("frame35", 32),
    "mfcc": ("prm87", 19),
    "mfcc_delta1": ("prm87", 38),
    "mfcc_delta12": ("prm87", 57),
    "prm60": ("prm87", 60),
    "prm79": ("prm87", 79),
}
SETS = ("frame35", "prm87", "spectrogram", "statistics", "whisper_base", "whisper_small")


@pytest.mark.parametrize("name", SCORES)
def test_each_model_of_a_released_bundle_gives_its_own_scores(name, tmp_path):
    bundle, model = name.split("/")
    folder = shutil.copytree(FOLDER / bundle, tmp_path / bundle)
    about = json.loads((folder / "bundle.json").read_bytes())
    (folder / "bundle.json").write_text(json.dumps(about | {"model": model}))
    result = intona.load(folder, intona.load_config(ENCODERS)).predict(CLIP)
    found, expected = np.log(list(result.probabilities.values())), np.array(SCORES[name])
    assert (list(result.probabilities), result.familiar) == (about["labels"], None)
    # Relative to their spread, since calibration leaves a weak model's scores nearly equal.
    assert np.abs(found - expected).max() < 0.002 * np.ptp(expected)


@pytest.mark.parametrize("name", [*SETS, *VIEWS])
def test_each_feature_set_has_its_released_columns_and_values(name, tmp_path):
    (tmp_path / "one.csv").write_text(f"path,emotion\n{CLIP},any\n")
    then = {"audio.detector": "energy", "frames.f0_tracker": "dio", "encoder.precision": "float32"}
    config = intona.load_config(ENCODERS | then)
    intona.extract_features(tmp_path / "one.csv", [name], tmp_path / "out", config)
    stored, width = VIEWS.get(name, (name, None))
    with np.load(FOLDER / "features.npz") as released:
        expected, columns = released[stored][:, :width], released[f"{stored}.columns"][:width]
    about = json.loads((tmp_path / "out" / name / "about.json").read_bytes())
    assert about["columns"] == columns.tolist()
    found = np.load(tmp_path / "out" / name / "values.npy")
    assert found.shape == expected.shape
    assert (np.abs(found - expected) <= 2e-3 * np.abs(expected).max(0) + 1e-4).all()
