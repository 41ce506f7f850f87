"""Layers over padded batches [batch, time, width] whose results never depend on the padding."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from intona.devices import has_bfloat16


def frame_mask(x: Tensor, lengths: Tensor) -> Tensor:
    """[batch, time, 1]: 1 on an utterance's frames and 0 on its padding."""
    return (torch.arange(x.shape[1], device=x.device) < lengths[:, None]).to(x.dtype)[..., None]


def masked_mean(x: Tensor, lengths: Tensor) -> Tensor:
    return (frame_mask(x, lengths).mT @ x)[:, 0] / lengths[:, None]


def mean_and_std(x: Tensor, lengths: Tensor) -> Tensor:
    mean = masked_mean(x, lengths)
    variance = masked_mean((x - mean[:, None]).square(), lengths)
    return torch.cat([mean, (variance + 1e-4).sqrt()], 1)


def stacked(x: Tensor, lengths: Tensor, frames: int) -> tuple[Tensor, Tensor]:
    """Windows of `frames` frames, [batch, steps, frames, width], and their numbers."""
    if x.shape[1] % frames:
        x = F.pad(x, (0, 0, 0, -x.shape[1] % frames))
    return x.reshape(len(x), -1, frames, x.shape[2]), (lengths + frames - 1) // frames


def pooled(x: Tensor, lengths: Tensor, frames: int) -> tuple[Tensor, Tensor]:
    """The mean of each window. `x` must be 0 on the padding, as a last, short window is too."""
    if frames == 1:
        return x, lengths
    windows, steps = stacked(x, lengths, frames)
    return windows.sum(2) * (1 / frames), steps


class Convolution(nn.Module):
    """Convolution over time and ReLU. The input is 0 on the padding, and so is the output."""

    def __init__(self, inputs: int, outputs: int, frames: int = 5) -> None:
        super().__init__()
        self.convolve = nn.Conv2d(inputs, outputs, (1, frames), padding=(0, frames // 2))

    def forward(self, x: Tensor, lengths: Tensor) -> Tensor:
        # Seen as an image of height 1, [batch, time, width] is already channels-last.
        y: Tensor = self.convolve(x[:, None].permute(0, 3, 1, 2)).permute(0, 2, 3, 1)[:, 0]
        return (y * frame_mask(y, lengths)).relu_()


def recur(layer: nn.Module, x: Tensor) -> Tensor:
    """A recurrent layer's outputs. It trains in bfloat16 on a processor that has it."""
    reduced = layer.training and isinstance(layer, nn.LSTM) and x.is_cpu and has_bfloat16("cpu")
    with torch.autocast("cpu", torch.bfloat16, enabled=reduced):
        states: Tensor = layer(x.bfloat16() if reduced else x)[0]
    return states.float()


class BiLstm(nn.Module):
    """Two plain LSTMs, the second on each utterance reversed: far faster than packed input.

    The second half of the output stays reversed in time, which no pooling over time can tell.
    """

    def __init__(self, inputs: int, hidden: int) -> None:
        super().__init__()
        self.ahead = nn.LSTM(inputs, hidden, batch_first=True)
        self.back = nn.LSTM(inputs, hidden, batch_first=True)

    def forward(self, x: Tensor, lengths: Tensor) -> Tensor:
        batch, time, _ = x.shape
        mirror = (lengths[:, None] - 1 - torch.arange(time, device=x.device)) % time
        rows = mirror + time * torch.arange(batch, device=x.device)[:, None]
        mirrored = x.flatten(0, 1).index_select(0, rows.flatten()).view_as(x)
        return torch.cat([recur(self.ahead, x), recur(self.back, mirrored)], 2)


class _Propagate(torch.autograd.Function):
    """Each node's weighted sum of three nodes. The gradient is the same along reversed edges."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, sources: Tensor, weights: Tensor, reverse: Tensor) -> Tensor:
        ctx.save_for_backward(sources, reverse)
        return F.embedding_bag(sources, x, mode="sum", per_sample_weights=weights)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None, None]:
        sources, reverse = ctx.saved_tensors
        incoming = gradients[0].contiguous()
        return F.embedding_bag(sources, incoming, mode="sum", per_sample_weights=reverse), *[
            None
        ] * 3  # type: ignore[return-value]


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
        self.real = real.view(-1, 1).to(table.dtype)

    def propagate(self, x: Tensor) -> Tensor:
        summed: Tensor = _Propagate.apply(x, self.sources, self.weights, self.reverse)  # type: ignore[no-untyped-call]
        return summed


class GraphLayer(nn.Module):
    """ReLU(P X W + b), as in eq. 4, for nodes [batch * time, width]; 0 on the padding."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.linear = nn.Linear(inputs, outputs)

    def forward(self, x: Tensor, graphs: FrameGraphs) -> Tensor:
        y = F.linear(graphs.propagate(x), self.linear.weight)
        return y.addmm_(graphs.real, self.linear.bias[None]).relu_()
