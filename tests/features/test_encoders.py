import os
import subprocess
import sys

import numpy as np
import pytest
import torch
import transformers

from intona.audio.level import prepare
from intona.audio.loading import load_audio
from intona.features.encoders import pooled
from intona.features.encoders.checkpoints import checkpoint_of
from intona.features.encoders.whisper import Whisper, log_mel
from intona.runtime.devices import has_bfloat16
from intona.runtime.errors import IntonaError

SAMPLES = np.random.default_rng(0).normal(0, 0.05, 20_000).astype(np.float32)


@pytest.fixture
def checkpoint(tiny):
    def of(name, *overrides):
        settings = [f"encoder.checkpoints.whisper_base={name}", "encoder.precision=float32"]
        return checkpoint_of("whisper_base", tiny(*settings, *overrides).encoder, "cpu")

    return of


def standard_input(samples, bands=80):
    extractor = transformers.WhisperFeatureExtractor(feature_size=bands)
    return extractor(samples, sampling_rate=16_000, return_tensors="pt").input_features


@torch.inference_mode()
def standard_states(checkpoint, samples):
    model = transformers.WhisperModel.from_pretrained(checkpoint.folder).encoder.float()
    states = model(standard_input(samples), output_hidden_states=True).hidden_states
    return torch.cat([states[layer] for layer in checkpoint.layers])


@pytest.mark.parametrize("bands", [80, 128])
def test_log_mel_equals_transformers(bands):
    ours = log_mel(torch.from_numpy(SAMPLES), bands, 1500)
    torch.testing.assert_close(ours.T, standard_input(SAMPLES, bands)[0], atol=1e-4, rtol=0)


@torch.inference_mode()
def test_padded_to_30_s_the_encoder_equals_transformers(random_whisper, checkpoint):
    found = checkpoint(random_whisper, "encoder.depth=[0.4, 0.8]")
    ours = Whisper(found, "cpu", torch.float32)
    assert found.layers == (2, 3)
    assert len(ours.layers) == 3  # It stops at the deepest layer used.
    states, _ = ours.run(torch.from_numpy(SAMPLES), 1500)
    torch.testing.assert_close(states, standard_states(found, SAMPLES), atol=1e-3, rtol=1e-3)


@torch.inference_mode()
def test_stored_padding_stands_in_for_real_padding(shared, checkpoint, tiny):
    try:
        found = checkpoint("openai/whisper-tiny")
    except IntonaError as error:
        pytest.skip(str(error))
    samples = prepare(load_audio(shared / "corpora/emodb/wav/03a01Fa.wav"), tiny().audio)
    ours = Whisper(found, "cpu", torch.float32)
    stored = ours(torch.from_numpy(samples))
    steps = stored.shape[1]
    bare, padded = ours.run(torch.from_numpy(samples), steps)[0], standard_states(found, samples)

    def likeness(states):
        return torch.cosine_similarity(states[-1], padded[-1, :steps], dim=1).mean()

    assert likeness(stored) > max(0.95, likeness(bare))


def test_a_clip_over_30_s_is_windowed_not_cut(random_whisper, checkpoint):
    found = checkpoint(random_whisper)
    early, late = np.resize(SAMPLES, 16 * 16_000), np.sin(np.arange(16 * 16_000, dtype="f4")) / 9
    means = np.array(["_mean_" in name for name in pooled.columns(found)])
    whole = pooled.extract(np.concatenate([early, late]), found)[0, means]
    halves = [pooled.extract(half, found)[0, means] for half in (early, late)]
    np.testing.assert_allclose(whole, np.mean(halves, 0), atol=1e-4)
    assert np.abs(whole - halves[0]).max() > 0.05


@pytest.mark.skipif(not has_bfloat16("cpu"), reason="needs a processor with bfloat16")
def test_bfloat16_agrees_with_float32(random_whisper, checkpoint):
    with torch.inference_mode():
        full, half = (
            Whisper(checkpoint(random_whisper), "cpu", dtype)(torch.from_numpy(SAMPLES))
            for dtype in (torch.float32, torch.bfloat16)
        )
    assert torch.cosine_similarity(full, half, dim=2).min() > 0.99


def test_a_wav2vec2_folder_works_through_the_same_setting(tmp_path, checkpoint):
    sizes = {"hidden_size": 16, "num_hidden_layers": 4, "num_attention_heads": 2}
    settings = transformers.Wav2Vec2Config(**sizes, intermediate_size=8, conv_dim=[8] * 7)
    model, inputs = (
        transformers.Wav2Vec2Model(settings).eval(),
        transformers.Wav2Vec2FeatureExtractor(),
    )
    model.save_pretrained(tmp_path)
    inputs.save_pretrained(tmp_path)
    with torch.inference_mode():
        values = inputs(SAMPLES, sampling_rate=16_000, return_tensors="pt").input_values
        state = model(values, output_hidden_states=True).hidden_states[2][0]
    row = pooled.extract(SAMPLES, checkpoint(tmp_path, "encoder.depth=[0.5, 0.5]"))[0]
    np.testing.assert_allclose(
        row, torch.cat([state.mean(0), state.std(0, correction=0)]), atol=1e-4
    )


def test_without_a_network_the_message_says_what_to_do(tmp_path, tiny_flags):
    command = ["features", "demo", "--set", "whisper_base", "--out", tmp_path / "out", *tiny_flags]
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path)}
    run = subprocess.run(
        [sys.executable, "-m", "intona", *command], env=offline, capture_output=True, text=True
    )
    assert run.returncode == 1
    assert "set encoder.checkpoints.whisper_base to that folder" in run.stderr
    assert "Traceback" not in run.stderr
