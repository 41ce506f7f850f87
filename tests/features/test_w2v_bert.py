import json
import shutil

import numpy as np
import pytest
import torch
import transformers

import intona
from intona.features.encoders import pooled
from intona.features.encoders.w2v_bert import W2vBert, filter_banks
from intona.registry import Resolver
from intona.runtime.devices import has_bfloat16

NOISE = np.random.default_rng(0).normal(0, 0.05, 40_000)
SAMPLES = (NOISE * np.sin(np.arange(40_000) / 3000) + 0.01).astype(np.float32)


@pytest.fixture
def spec(tiny, random_w2v_bert):
    def of(*overrides, folder=random_w2v_bert):
        settings = [f"encoder.checkpoints.w2v_bert={folder}", "encoder.precision=float32"]
        return Resolver(tiny(*settings, "model.device=cpu", *overrides)).features("w2v_bert").spec

    return of


def standard_inputs(clips):
    extractor = transformers.SeamlessM4TFeatureExtractor()
    return extractor(clips, sampling_rate=16_000, return_tensors="pt")


@pytest.mark.parametrize("length", [1600, 1760, 40_000])
def test_filter_banks_equal_transformers(length):
    theirs = standard_inputs(SAMPLES[:length])
    real = theirs.input_features[0, theirs.attention_mask[0] == 1]
    ours = filter_banks(torch.from_numpy(SAMPLES[:length]), 160)
    torch.testing.assert_close(ours, real, atol=1e-4, rtol=0)


@torch.inference_mode()
def test_each_clip_alone_equals_transformers_on_a_padded_batch(spec):
    (found,) = spec().arguments
    ours = W2vBert(found, "cpu", torch.float32)
    assert (found.layers, len(ours.blocks)) == ((2, 3, 4), 4)
    # The longest goes past the 64 steps of distance that have embeddings of their own.
    clips = [SAMPLES, SAMPLES[:9000], SAMPLES[:9160]]
    inputs, model = standard_inputs(clips), transformers.AutoModel.from_pretrained(found.folder)
    states = torch.stack(model(**inputs, output_hidden_states=True).hidden_states[2:5], 1)
    for clip, theirs, mask in zip(clips, states, inputs.attention_mask, strict=True):
        found = ours(torch.from_numpy(clip))
        torch.testing.assert_close(found, theirs[:, mask == 1], atol=1e-3, rtol=0)


@pytest.mark.skipif(not has_bfloat16("cpu"), reason="needs a processor with bfloat16")
def test_bfloat16_agrees_with_float32(spec):
    full, half = spec().extract(SAMPLES), spec("encoder.precision=auto").extract(SAMPLES)
    assert 0 < np.abs(full - half).max() < 0.03


def test_int8_agrees_with_float32(spec):
    full, rounded = spec().extract(SAMPLES), spec("encoder.precision=int8").extract(SAMPLES)
    assert 0 < np.abs(full - rounded).max() < 0.03


@pytest.mark.parametrize("samples", [SAMPLES[:1], np.zeros(8000, np.float32)])
def test_one_sample_and_digital_silence_give_a_row(spec, samples):
    assert spec().extract(samples).shape == (1, 3 * 2 * 16)


def test_a_checkpoint_with_a_task_head_gives_the_same(spec, random_w2v_bert, tmp_path):
    tuned = transformers.Wav2Vec2BertForSequenceClassification.from_pretrained(random_w2v_bert)
    tuned.save_pretrained(tmp_path)
    shutil.copy(random_w2v_bert / "preprocessor_config.json", tmp_path)
    np.testing.assert_array_equal(spec(folder=tmp_path).extract(SAMPLES), spec().extract(SAMPLES))


@pytest.mark.parametrize(
    ("file", "key", "value"),
    [
        ("config.json", "position_embeddings_type", "rotary"),
        ("config.json", "hidden_act", "gelu"),
        ("preprocessor_config.json", "stride", 4),
    ],
)
def test_another_kind_of_conformer_is_refused(spec, random_w2v_bert, tmp_path, file, key, value):
    path = shutil.copytree(random_w2v_bert, tmp_path / "other") / file
    path.write_text(json.dumps(json.loads(path.read_text()) | {key: value}))
    with pytest.raises(intona.IntonaError, match=f"has another {key} than"):
        spec(folder=path.parent).extract(SAMPLES)


def test_its_depth_and_copies_are_its_own(spec, tiny):
    assert spec("encoder.depth=[0, 1]").key == spec().key
    assert pooled.columns(*spec("w2v_bert.depth=[1, 1]").arguments)[0] == "layer6_mean_0"
    with pytest.raises(intona.IntonaError, match=r"^w2v_bert\.depth must be"):
        spec("w2v_bert.depth=[0.6, 0.2]").extract(SAMPLES)
    for changes, copies in ([], [""]), (["w2v_bert.copies=[noise]"], ["", "noise"]):
        assert [r.copy for r in Resolver(tiny(*changes)).model("w2v_bert").requests] == copies
