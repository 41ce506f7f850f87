"""Graph convolution over a padded batch of frame graphs."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class _Propagate(torch.autograd.Function):
    """Each node's weighted sum of three nodes. The gradient is that sum along reversed edges.

    With plain autograd, an epoch on one core takes 10% longer for gcn_bilstm and 12% for gcn.
    """

    @staticmethod
    def forward(ctx: Any, x: Tensor, sources: Tensor, weights: Tensor, reverse: Tensor) -> Tensor:
        ctx.save_for_backward(sources, reverse)
        return F.embedding_bag(sources, x, mode="sum", per_sample_weights=weights)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None, None]:
        sources, reverse = ctx.saved_tensors
        incoming = gradients[0].contiguous()
        summed = F.embedding_bag(sources, incoming, mode="sum", per_sample_weights=reverse)
        return summed, None, None, None


class FrameGraphs:
    """The graphs of one batch, stretched from the table of `intona.graphs.build`."""

    def __init__(self, table: Tensor, lengths: Tensor, time: int) -> None:
        node, nodes = torch.arange(time, device=lengths.device), lengths[:, None]
        real, size = node < nodes, nodes.clamp(max=len(table))
        # The two nodes at each end keep their places, and all between them are the middle one.
        place = torch.maximum(node.clamp(max=2), node - nodes + size).clamp(max=len(table) - 1)
        weights = (table[size - 1, place] * real[..., None]).flatten(0, 1)
        first = time * torch.arange(len(lengths), device=lengths.device)[:, None]
        before = torch.where(node > 0, node - 1, nodes - 1)
        after = torch.where(node + 1 < nodes, node + 1, 0)
        self.sources = (
            torch.stack([before, node.expand_as(real), after], 2) + first[..., None]
        ).flatten(0, 1)
        self.weights = weights
        opposite = torch.tensor([2, 1, 0], device=lengths.device)
        self.reverse = weights.take(self.sources * 3 + opposite) * real.view(-1, 1)

    def propagate(self, x: Tensor) -> Tensor:
        summed: Tensor = _Propagate.apply(x, self.sources, self.weights, self.reverse)  # type: ignore[no-untyped-call]
        return summed


class GraphLayer(nn.Module):
    """ReLU(P X W + b), as in eq. 4, for nodes [batch * time, width]. No node reads the padding."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.linear = nn.Linear(inputs, outputs)

    def forward(self, x: Tensor, graphs: FrameGraphs) -> Tensor:
        y: Tensor = self.linear(graphs.propagate(x))
        return y.relu_()
