"""A frozen linear layer in 8-bit integers, as ONNX operators.

The weights are rounded once, and the inputs at each call, to 256 steps between their extremes.
"""

import math

import numpy as np
from numpy.typing import NDArray

from intona.runtime.arrays import Floats
from intona.runtime.onnx_graph import FLOAT, Graph, Value

_BLOCK = 32  # Wider blocks cost more, and round little better.


def rotation(width: int) -> Floats:
    """Hadamard's matrix, which is its own inverse, for blocks that divide `width`."""
    places = np.arange(size := math.gcd(width, _BLOCK))
    signs = (-1.0) ** np.bitwise_count(places & places[:, None])
    return np.asarray(signs / math.sqrt(size), np.float32)


def rounded(weight: Floats) -> tuple[NDArray[np.int8], Floats]:
    """Integers [outputs, inputs], and the size of one step in each row.

    An x86 processor without VNNI adds two neighbouring products in 16 bits, which saturate. With
    neighbours that sum to 128 at most they never do, so every processor gives the same sums.
    """
    pairs = np.abs(weight[:, :-1:2] + weight[:, 1::2]).max(1, initial=0)
    steps = np.maximum(np.abs(weight).max(1), pairs).clip(1e-20) / np.float32(127)
    return np.rint(weight / steps[:, None]).astype(np.int8), steps


def product(graph: Graph, x: Value, weight: Floats, bias: Floats | None) -> Value:
    """For x [rows, inputs] and weight [outputs, inputs]. ONNX Runtime fuses the integer steps.

    A few of a transformer's units are far larger than the rest, and would use up the 256 steps.
    Rotating the inputs and the weights alike spreads them out, and leaves the product as it was.
    """
    turn = rotation(width := weight.shape[1])
    integers, steps = rounded((weight.reshape(-1, len(turn)) @ turn).reshape(weight.shape))
    x = graph.Reshape(graph.MatMul(graph.Reshape(x, [-1, len(turn)]), turn), [-1, width])
    x, step, zero = graph.several(3, "DynamicQuantizeLinear", x)
    sums = graph.MatMulInteger(x, integers.T, zero, np.zeros(len(steps), np.int8))
    y = graph.Mul(graph.Cast(sums, to=FLOAT), graph.Mul(step, steps))
    return y if bias is None else graph.Add(y, bias)
