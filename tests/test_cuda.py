"""Every model that uses a GPU, on a real one. test_devices.py has the choice of device."""

import numpy as np
import pytest
import torch
from bundled import files

import intona

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")

NETWORKS = ["lstm", "crnn", "cnn", "cnn_lstm", "gcn", "gcn_bilstm", "rnn", "wrn", "ensemble"]
CASES = [
    *([name] for name in (*NETWORKS, "gmm", "whisper_small", "w2v_bert", "whisper_lora")),
    ["gcn_bilstm", "model.loss=ce_center", "augment.mixup=0.4", "graph.topology=cycle"],
    ["gcn_bilstm", "network.pool_frames=1", "model.retrain=true"],
    ["rnn", "rnn.peepholes=true", "rnn.pooling=attention"],
    ["gmm", "gmm.method=em", "gmm.covariance=full", "gmm.features=frame32"],
]
cases = pytest.mark.parametrize("case", CASES, ids=" ".join)


@pytest.fixture(scope="module")
def settings(tiny, random_whisper, random_w2v_bert):
    encoders = [
        f"encoder.checkpoints.whisper_small={random_whisper}",
        f"encoder.checkpoints.w2v_bert={random_w2v_bert}",
        *("encoder.precision=float32", "finetune.depth=[0.25, 0.75]", "finetune.rank=4"),
    ]
    plain = [f"{section}.copies=[]" for section in ("augment", "gmm", "encoder")]
    return lambda device, *more: tiny(*encoders, *plain, f"model.device={device}", *more)


def allocations():
    return torch.cuda.memory_stats().get("allocation.all.allocated", 0)


@cases
def test_a_bundle_trained_on_the_gpu_answers_alike_on_the_cpu(case, settings, tmp_path):
    model, *changes = case
    bundle = intona.train("demo", model, tmp_path / "bundle", settings("cuda", *changes))
    found = {}
    for device in ("cpu", "cuda"):
        before, recognizer = allocations(), intona.load(bundle, settings(device))
        found[device] = [[*recognizer.predict(f).probabilities.values()] for f in files()[:10]]
        assert (allocations() > before) == (device == "cuda")
    np.testing.assert_allclose(found["cuda"], found["cpu"], atol=2e-3)


@cases
def test_a_seed_gives_the_same_bytes_with_any_workers(case, settings, tmp_path, monkeypatch):
    model, *changes = case
    found = []
    for workers in (1, 2):
        monkeypatch.setenv("INTONA_CACHE", str(tmp_path / str(workers)))
        config = settings("cuda", *changes, "encoder.precision=int8", f"run.workers={workers}")
        (run,) = intona.evaluate("demo", model, config).runs_of(model)
        found.append(run.probabilities.tobytes())
    assert found[0] == found[1]
