"""Silero's voice activity network (MIT) as ONNX operators, with the weights of its package.

The package's own graph convolves each frame's four spectra in turn. Here every convolution is one
matrix product over all frames, which is three times as fast.
"""

import functools
import hashlib
from collections.abc import Callable
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from intona.runtime.arrays import Floats
from intona.runtime.keys import code_key, digest
from intona.runtime.onnx_graph import Graph, Value, cached_session

FRAME, OVERLAP = 512, 64  # The network reads 32 ms at a time, with the 4 ms before them.
_HOP, _SPECTRA = 128, 4  # Each of a frame's spectra covers two hops.
_STRIDES = (1, 2, 2, 1)


@functools.cache
def packaged() -> bytes:
    """Read from the package's files, since importing the package would import torch."""
    file = distribution("silero-vad").locate_file("silero_vad/data/silero_vad_16k_sequence.onnx")
    return Path(str(file)).read_bytes()


@functools.cache
def network_key() -> str:
    return hashlib.sha256(packaged()).hexdigest()


def _weights(operator: str) -> list[list[Floats]]:
    """Of each of the packaged graph's nodes of this kind."""
    import onnx

    graph = onnx.load_from_string(packaged()).graph
    arrays = {each.name: onnx.numpy_helper.to_array(each) for each in graph.initializer}
    nodes = (node for node in graph.node if node.op_type == operator)
    return [[arrays[name] for name in node.input if name in arrays] for node in nodes]


def _as_matrix(filters: Floats, steps: int, stride: int) -> Floats:
    """A padded convolution of width 3, from rows of [steps, inputs] to rows of [fewer, outputs]."""
    taps = sliding_window_view(np.eye(steps, steps + 2, 1, np.float32), 3, 1)[:, ::stride]
    matrix: Floats = np.einsum("stk,oik->sito", taps, filters)
    return matrix.reshape(steps * filters.shape[1], -1)


def probabilities(g: Graph, frames: Value) -> Value:
    """Of speech, for a run of [frames, OVERLAP + FRAME]."""
    (waves,), *layers, (weights, bias) = _weights("Conv")
    hops = g.Reshape(g.Pad(frames, [0, 0, 0, OVERLAP], mode="reflect"), [-1, _SPECTRA + 1, _HOP])
    windows = g.Concat(*(g.Slice(hops, [at], [at + _SPECTRA], [1]) for at in (0, 1)), axis=2)
    real, imaginary = (g.MatMul(windows, part.T) for part in np.split(waves[:, 0], 2))
    x = g.Flatten(g.Sqrt(g.Add(g.Mul(real, real), g.Mul(imaginary, imaginary))))
    steps = _SPECTRA
    for (filters, biases), stride in zip(layers, _STRIDES, strict=True):
        matrix, steps = _as_matrix(filters, steps, stride), -(-steps // stride)
        x = g.Relu(g.Gemm(x, matrix, np.tile(biases, steps)))
    x = g.LSTM(g.Unsqueeze(x, [1]), *_weights("LSTM")[0], hidden_size=weights.size)
    x = g.Gemm(g.Relu(g.Flatten(x)), weights.reshape(-1, 1), bias)
    return g.Reshape(g.Sigmoid(x), [-1])


def _serialised() -> bytes:
    g = Graph()
    g.name(probabilities(g, "frames"), "speech")
    model = g.model({"frames": ["count", OVERLAP + FRAME]}, {"speech": ["count"]})
    return bytes(model.SerializeToString())


@functools.cache
def network() -> Callable[[Floats], Floats]:
    """`probabilities` on ONNX Runtime."""
    model = cached_session(digest(network_key(), code_key(__name__)), _serialised)
    return lambda frames: model.run(None, {"frames": frames})[0]
