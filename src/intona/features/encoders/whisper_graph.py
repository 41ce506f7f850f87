"""The encoder of whisper.py as ONNX operators, to run in int8 and to be exported."""

import math

import numpy as np
import torch

from intona.features.encoders import int8
from intona.features.encoders.checkpoints import Checkpoint
from intona.features.encoders.weights import CONFIG, description
from intona.features.encoders.whisper import (
    FFT,
    HOP,
    STEPS,
    TAIL_STEPS,
    THINNING,
    layer_weights,
    mel_filters,
    reading,
    stored_padding,
)
from intona.runtime.arrays import Floats
from intona.runtime.onnx_graph import Graph, Value

_STORED = STEPS // THINNING


def _exact(g: Graph, x: Value, weight: Floats, bias: Floats) -> Value:
    return g.Gemm(x, weight, bias, transB=1)


def _log_mel(g: Graph, samples: Value, bands: int, steps: Value) -> Value:
    """[1, bands, 2 * steps]. The transform is a convolution, which is faster than ONNX's STFT."""
    missing = g.Sub(g.Mul(steps, 2 * HOP), g.Shape(samples))
    x = g.Pad(samples, g.Concat([0], missing, axis=0))
    x = g.Pad(x, [FFT // 2, FFT // 2 - 1], mode="reflect")
    waves = np.fft.rfft(np.diag(np.hanning(FFT + 1)[:-1])).T
    filters = np.concatenate([waves.real, waves.imag])[:, None]
    x = g.Conv(g.Reshape(x, [1, 1, -1]), filters, strides=[HOP])
    x = g.MatMul(np.tile(mel_filters(bands).numpy(), 2), g.Mul(x, x))
    x = g.Div(g.Log(g.Max(x, 1e-10)), math.log(10))
    return g.Div(g.Add(g.Max(x, g.Sub(g.ReduceMax(x), 8.0)), 4.0), 4.0)


def _attended(g: Graph, projected: Value, stored: list[Floats], first: Value, bias: Value) -> Value:
    """To the clip's own keys and values, and to the stored ones from `first` on."""
    heads, _, width = stored[0].shape
    x = g.Transpose(g.Reshape(projected, [-1, 3 * heads, width]), perm=[1, 0, 2])
    queries, *own = g.several(3, "Split", x, num_outputs=3)
    keys, values = (
        g.Concat(near, g.Slice(far, first, [_STORED], [1]), axis=1)
        for near, far in zip(own, stored, strict=True)
    )
    scores = g.Mul(g.MatMul(queries, g.Transpose(keys, perm=[0, 2, 1])), width**-0.5)
    x = g.MatMul(g.Softmax(g.Add(scores, bias)), values)
    return g.Reshape(g.Transpose(x, perm=[1, 0, 2]), [-1, heads * width])


def states(g: Graph, samples: Value, checkpoint: Checkpoint) -> Value:
    """The kept layers, [layers, steps, width], for one window of 0.1 to 30 s."""
    linear = int8.product if checkpoint.precision == "int8" else _exact
    with torch.inference_mode():
        padding = stored_padding(checkpoint, "cpu", torch.float32)
    spoken = g.Div(g.Add(g.Shape(samples), 2 * HOP - 1), 2 * HOP)
    steps = g.Min(g.Mul(g.Add(g.Div(spoken, TAIL_STEPS), 2), TAIL_STEPS), STEPS)
    first = g.Div(g.Add(steps, THINNING - 1), THINNING)
    bias = g.Expand(math.log(THINNING), g.Sub(_STORED, first))
    bias = g.Pad(bias, g.Concat(steps, [0], axis=0))
    with reading(checkpoint, "cpu") as reader:

        def read(name: str) -> Floats:
            return reader(name).float().numpy()

        x = _log_mel(g, samples, description(checkpoint.folder / CONFIG)["num_mel_bins"], steps)
        x = g.Gelu(g.Conv(x, read("conv1.weight"), read("conv1.bias"), pads=[1, 1]))
        # The second convolution as a product with three neighbouring rows, at every other row.
        x = g.Pad(g.Transpose(g.Squeeze(x, [0])), [1, 0, 1, 0])
        x = g.Concat(*(g.Slice(x, [row], [row - 3], [0], [2]) for row in range(3)), axis=1)
        weight = read("conv2.weight").transpose(0, 2, 1).reshape(checkpoint.width, -1)
        x = g.Gelu(linear(g, x, weight, read("conv2.bias")))
        x, kept = g.Add(x, g.Slice(read("embed_positions.weight"), [0], steps)), []
        for below, stored in enumerate(padding):
            project, merge, widen, narrow, *norms = (
                [tensor.float().numpy() for tensor in pair] for pair in layer_weights(reader, below)
            )
            projected = linear(g, g.LayerNormalization(x, *norms[0]), *project)
            attended = _attended(g, projected, [each[0].numpy() for each in stored], first, bias)
            x = g.Add(x, linear(g, attended, *merge))
            wide = g.Gelu(linear(g, g.LayerNormalization(x, *norms[1]), *widen))
            x = g.Add(x, linear(g, wide, *narrow))
            if below + 1 in checkpoint.layers:
                kept.append(g.Slice(x, [0], spoken))
    return g.Reshape(g.Concat(*kept, axis=0), [len(kept), -1, checkpoint.width])


def serialised(checkpoint: Checkpoint) -> bytes:
    """A model from `samples` to `states`."""
    g = Graph()
    g.name(states(g, "samples", checkpoint), "states")
    shape: list[int | str] = [len(checkpoint.layers), "steps", checkpoint.width]
    return bytes(g.model({"samples": ["samples"]}, {"states": shape}).SerializeToString())
