import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import scipy.linalg
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from intona.features.encoders import int8, running
from intona.features.encoders.checkpoints import checkpoint_of
from intona.features.encoders.dense import dense_in_int8
from intona.features.encoders.whisper_graph import serialised
from intona.runtime.onnx_graph import free_threads, session
from intona.runtime.workers import one_thread


@pytest.fixture
def whisper(tiny, random_whisper):
    config = tiny(f"encoder.checkpoints.whisper_base={random_whisper}", "encoder.precision=int8")
    return checkpoint_of("whisper_base", config.encoder, "cpu")


def noise(count):
    return np.random.default_rng(count).normal(0, 0.05, count).astype(np.float32)


def error(ours, exact):
    return np.linalg.norm(ours - exact) / np.linalg.norm(exact)


@pytest.mark.parametrize(("width", "block"), [(768, 32), (24, 8), (7, 1)])
def test_the_rotation_is_hadamards(width, block):
    expected = scipy.linalg.hadamard(block) / block**0.5
    np.testing.assert_allclose(int8.rotation(width), expected, atol=1e-7)


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.integers(1, 9), st.integers(1, 70), st.floats(-3, 3))
def test_no_two_neighbours_can_saturate_16_bits(rows, columns, shift):
    weight = np.random.default_rng(rows).normal(shift, 1, (rows, columns)).astype(np.float32)
    integers, steps = int8.rounded(weight)
    pairs = integers[:, :-1:2].astype(int) + integers[:, 1::2]
    assert 255 * np.abs(pairs).max(initial=0) < 2**15
    assert (np.abs(integers * steps[:, None] - weight) <= 0.501 * steps[:, None]).all()


def test_a_few_large_units_do_not_spoil_the_product():
    random = torch.Generator().manual_seed(0)
    x, weight, bias = (
        torch.randn(size, generator=random) for size in [(50, 256), (40, 256), (40,)]
    )
    x[:, 3], weight[:, 3], weight[5] = 40 * x[:, 3], weight[:, 3] / 40, 0
    exact = (x @ weight.T + bias).numpy()
    step = (x.max() - x.min()) / 255
    plain = ((x / step).round() * step @ weight.T + bias).numpy()
    ours = dense_in_int8(weight, bias)(x).numpy()
    assert error(ours, exact) < min(0.06, error(plain, exact) / 3)
    np.testing.assert_array_equal(ours[:, 5], exact[:, 5])


@pytest.mark.parametrize("count", [1600, 2560, 2561, 20_001, 479_000, 480_000])
def test_in_float32_the_graph_equals_torch(whisper, count):
    exact = replace(whisper, precision="float32")
    (states,) = session(serialised(exact)).run(None, {"samples": noise(count)})
    np.testing.assert_allclose(states, running.loaded(exact)(noise(count)), atol=2e-3, rtol=1e-3)


def test_int8_is_near_float32_and_does_not_ask_for_bfloat16(whisper, monkeypatch):
    exact = running.loaded(replace(whisper, precision="float32"))(noise(20_000))
    answers = []
    for present in (True, False):
        monkeypatch.setattr(running, "has_bfloat16", lambda device, present=present: present)
        answers.append(running.loaded.__wrapped__(whisper)(noise(20_000)))
    np.testing.assert_array_equal(*answers)
    assert 1e-4 < error(answers[0], exact) < 0.1


def test_a_job_has_one_thread_a_prediction_several_and_both_the_same_bytes(whisper, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr(os, "process_cpu_count", lambda: 3)
    with one_thread():
        assert free_threads() == 1
        alone = running.loaded.__wrapped__(whisper)(noise(50_000))
    assert free_threads() == 3
    np.testing.assert_array_equal(running.loaded.__wrapped__(whisper)(noise(50_000)), alone)


def test_once_its_graph_is_cached_whisper_runs_without_torch(whisper):
    running.loaded.__wrapped__(whisper)
    program = f"""
import sys, numpy
from pathlib import PosixPath
from intona.features.encoders.pooled import Checkpoint, extract
assert extract(numpy.ones(8000, "f4"), {whisper!r}).any() and "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)
