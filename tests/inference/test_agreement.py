"""A bundle gives what evaluation gave."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from bundled import demo, files, tiny

import intona
from intona import api
from intona.inference.bundle import save_bundle
from intona.registry import Registry
from intona.splits.protocols import make_folds

MODELS = Registry().models


def random_whisper(folder, seed):
    import torch
    from transformers import WhisperConfig, WhisperModel

    torch.manual_seed(seed)
    sides = {"layers": 2, "attention_heads": 2, "ffn_dim": 32}
    sizes = {f"{side}_{k}": v for side in ("encoder", "decoder") for k, v in sides.items()}
    WhisperModel(WhisperConfig(d_model=16, **sizes)).save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def whisper(tmp_path_factory):
    return random_whisper(tmp_path_factory.mktemp("encoders") / "tiny-whisper", 0)


def fitted(model, config, folder):
    """A fold's bundle, its scored utterances, and evaluation's probabilities for them."""
    fold = make_folds(demo(), config.split)[0]
    trial = api.trial(demo(), [model], config, [fold])
    with api.temporary_features([trial]) as features:
        (run,) = api.cross_validate([trial], features)[0].runs
        save_bundle(api.fit_bundle(replace(trial, folds=[]), features, fold), folder / "bundle")
    return folder / "bundle", [demo().utterances[row] for row in run.rows], run.probabilities


def table(results):
    return [list(result.probabilities.values()) for result in results]


@pytest.mark.parametrize("model", MODELS)
def test_every_model_gives_the_probabilities_of_evaluation(model, request, tmp_path):
    folders = {"whisper_base": "whisper", "w2v_bert": "random_w2v_bert"}
    folders |= dict.fromkeys(("whisper_small", "whisper_medium", "whisper_large"), "random_whisper")
    if model == "general":  # It needs the real encoder.
        folders = {}
    changes = {
        f"encoder.checkpoints.{k}": str(request.getfixturevalue(v)) for k, v in folders.items()
    }
    bundle, scored, expected = fitted(model, tiny(changes), tmp_path)
    recognizer = intona.load(bundle, intona.load_config({"model.device": "cpu"}))
    found = table(recognizer.predict(demo().file(u)) for u in scored)
    np.testing.assert_allclose(found, expected, atol=1e-5)
    assert np.ptp(expected, axis=0).max() > 1e-4, "constant probabilities would prove nothing"


def test_the_bundle_uses_its_own_settings_and_the_gender(tmp_path):
    changes = {"praat.gender_ceilings": True, "frames.hop_ms": 20, "audio.trim_silence": False}
    bundle, scored, expected = fitted("gmm", tiny(changes), tmp_path)
    recognizer = intona.load(bundle)
    found = table(recognizer.predict(demo().file(u), gender=u.gender) for u in scored)
    np.testing.assert_allclose(found, expected, atol=1e-5)
    with pytest.raises(intona.IntonaError, match="--gender"):
        recognizer.predict(files()[0])


def test_an_adapted_bundle_needs_one_speakers_batch(tmp_path):
    bundle, scored, expected = fitted("svm", tiny({"adapt.speaker": True}), tmp_path)
    recognizer, speaker = intona.load(bundle), scored[0].speaker
    assert "speaker-adapted" in (bundle / "README.md").read_text()
    own = [u.speaker == speaker for u in scored]
    # A clip without speech is reported, and takes no part in the speaker's statistics.
    silence, *results = recognizer.predict_speaker([np.zeros(16000), *files(speaker)], 16000)
    np.testing.assert_allclose(table(results), expected[own], atol=1e-5)
    assert not silence.speech
    with pytest.raises(intona.IntonaError, match="--same-speaker"):
        recognizer.predict(files()[0])
    with pytest.raises(intona.IntonaError, match="at least 5"):
        recognizer.predict_speaker(files(speaker)[:4])


def test_an_encoder_bundle_holds_no_path_and_refuses_other_weights(whisper, tmp_path, monkeypatch):
    key = "encoder.checkpoints.whisper_base"
    bundle, scored, expected = fitted("whisper_base", tiny({key: str(whisper)}), tmp_path)
    text = (bundle / "bundle.json").read_text()
    assert json.loads(text)["encoders"]["whisper_base"]["name"] == "tiny-whisper"
    assert str(whisper.parent) not in text

    monkeypatch.setenv("INTONA_CACHE", str(tmp_path / "another machine"))
    with pytest.raises(intona.IntonaError, match=f"-S {key}=FOLDER"):
        intona.load(bundle)
    moved = shutil.copytree(whisper, tmp_path / "moved")
    result = intona.load(bundle, tiny({key: str(moved)})).predict(demo().file(scored[0]))
    np.testing.assert_allclose(table([result]), expected[:1], atol=1e-5)
    with pytest.raises(intona.IntonaError, match="has other weights"):
        intona.load(bundle, tiny({key: str(random_whisper(tmp_path / "other", 1))}))


@pytest.mark.parametrize("encoder", ["whisper_base", "w2v_bert"])
def test_a_network_on_an_encoders_frames_finds_that_encoder(encoder, request, tmp_path):
    folder = request.getfixturevalue("random_w2v_bert" if encoder == "w2v_bert" else "whisper")
    key = f"encoder.checkpoints.{encoder}"
    changes = {key: str(folder), "network.features": f"{encoder}_frames", "model.loss": "ce_center"}
    bundle, scored, expected = fitted("gcn_bilstm", tiny(changes), tmp_path)
    recognizer = intona.load(bundle)
    found = table(recognizer.predict(demo().file(u)) for u in scored)
    np.testing.assert_allclose(found, expected, atol=1e-5)
    other = random_whisper(tmp_path / "other", 1)
    with pytest.raises(intona.IntonaError, match=f"has other weights .* Set {key} to"):
        intona.load(bundle, tiny({key: str(other)}))


def test_prediction_needs_none_of_the_training_libraries(tmp_path):
    bundle, _, _ = fitted("gcn_bilstm", tiny(), tmp_path)
    code = (
        "import sys, intona; assert intona.load(sys.argv[1]).predict(sys.argv[2]).speech;"
        "print({'sklearn', 'mlflow', 'matplotlib', 'transformers'} & set(sys.modules))"
    )
    printed = subprocess.check_output([sys.executable, "-c", code, bundle, files()[0]])
    assert printed.strip() == b"set()"
