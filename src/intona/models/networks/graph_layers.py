"""Graph convolution over a padded batch of frame graphs."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from intona.models.networks.layers import row_sums

_INTEGERS = {2: torch.int16, 4: torch.int32, 8: torch.int64}


class FrameGraphs:
    """The graphs of one batch, stretched from the table of `intona.graphs.build`.

    Each node has three `sources`, with `weights` on the edges from them and `reverse` on those
    to them.
    """

    def __init__(self, table: Tensor, lengths: Tensor, time: int) -> None:
        nodes, most = lengths.cpu().numpy(), len(table)
        sizes, places = np.minimum(nodes, most), np.arange(most + 1)
        # The two nodes at each end keep their places, and all between them are the middle one.
        # One more place, without edges, is the padding.
        counts = (places < sizes[:, None]).astype(np.int64)
        counts[:, 2] += nodes - sizes
        counts[:, most] = time - nodes
        edges = table.cpu().float().numpy()
        size, edge = sizes[:, None, None], np.arange(3)
        weights = np.zeros((2, len(nodes), most + 1, 3), np.float32)
        weights[0, :, :most] = edges[sizes - 1]
        weights[1, :, :most] = edges[size - 1, (places[:most, None] + edge - 1) % size, 2 - edge]
        stretched = torch.from_numpy(weights.reshape(2, -1, 3).repeat(counts.ravel(), 1)).to(table)

        rows = np.arange(len(nodes) * time, dtype=np.int32)
        sources = np.stack([rows - 1, rows, rows + 1], 1)
        first = rows[::time]
        sources[-1, 2] = 0
        sources[first, 0], sources[first + nodes - 1, 2] = first + nodes - 1, first
        self.sources = torch.from_numpy(sources).to(table.device)
        self.weights, self.reverse = stretched


def _bits(x: Tensor) -> Tensor:
    """Floats seen as integers, which have their sign and their 0, and need no conversion."""
    return x.view(_INTEGERS[x.itemsize])


class _Convolve(torch.autograd.Function):
    """The whole layer. Autograd would scatter the gradient of the sums, where this gathers it."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, graphs: FrameGraphs) -> Tensor:
        ctx.graphs, weight = graphs, weight.to(x.dtype)
        summed = row_sums(x, graphs.sources, graphs.weights)
        y = F.linear(summed, weight, bias.to(x.dtype))
        _bits(y).clamp_min_(0)
        ctx.save_for_backward(summed, weight, y)
        return y

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, Tensor, Tensor, None]:
        summed, weight, y = ctx.saved_tensors
        passed = _bits(y).clamp_max(1).mul_(_bits(gradients[0])).view(y.dtype)
        of_x = None
        if ctx.needs_input_grad[0]:
            of_x = row_sums(passed @ weight, ctx.graphs.sources, ctx.graphs.reverse)
        return of_x, (summed.T @ passed).T, passed.sum(0), None


class GraphLayer(nn.Module):
    """ReLU(P X W + b), as in eq. 4, for nodes [batch * time, width]. No node reads the padding."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.linear = nn.Linear(inputs, outputs)

    def forward(self, x: Tensor, graphs: FrameGraphs) -> Tensor:
        y: Tensor = _Convolve.apply(x, self.linear.weight, self.linear.bias, graphs)
        return y
