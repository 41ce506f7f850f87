"""Layers over padded batches [batch, time, width] whose results never depend on the padding."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from intona.runtime.devices import has_bfloat16


def frame_mask(x: Tensor, lengths: Tensor) -> Tensor:
    """[batch, time, 1]: 1 on an utterance's frames and 0 on its padding."""
    return (torch.arange(x.shape[1], device=x.device) < lengths[:, None]).to(x.dtype)[..., None]


def masked_mean(x: Tensor, lengths: Tensor) -> Tensor:
    return (frame_mask(x, lengths).mT @ x)[:, 0] / lengths[:, None]


class _MeanAndStd(torch.autograd.Function):
    """Pooling whose gradient takes two passes over the frames, where autograd's takes eight.

    With plain autograd, an epoch on one core takes 4% longer for gcn_bilstm and 6% for gcn.
    """

    @staticmethod
    def forward(ctx: Any, x: Tensor, shares: Tensor) -> Tensor:
        mean = shares.mT @ x
        centred = x - mean
        std = (shares.mT @ (centred * centred) + 1e-4).sqrt()
        ctx.save_for_backward(centred, std, shares)
        return torch.cat([mean, std], 2)[:, 0]

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        centred, std, shares = ctx.saved_tensors
        of_mean, of_std = gradients[0][:, None].chunk(2, 2)
        return torch.addcmul(of_mean, centred, of_std / std).mul_(shares), None


def mean_and_std(x: Tensor, lengths: Tensor) -> Tensor:
    """[batch, 2 width], over each utterance's own frames."""
    shares = frame_mask(x, lengths) / lengths[:, None, None]
    both: Tensor = _MeanAndStd.apply(x, shares)  # type: ignore[no-untyped-call]
    return both


def stacked(x: Tensor, lengths: Tensor, frames: int) -> tuple[Tensor, Tensor]:
    """Windows of `frames` frames, [batch, steps, frames, width], and their numbers."""
    if x.shape[1] % frames:
        x = F.pad(x, (0, 0, 0, -x.shape[1] % frames))
    return x.reshape(len(x), -1, frames, x.shape[2]), (lengths + frames - 1) // frames


def pooled(x: Tensor, lengths: Tensor, frames: int) -> tuple[Tensor, Tensor]:
    """The mean of each window. The padding counts as 0, also in a last, short window."""
    if frames == 1:
        return x, lengths
    windows, steps = stacked(x * (frame_mask(x, lengths) / frames), lengths, frames)
    return windows.sum(2), steps


class Convolution(nn.Module):
    """Convolution over time and ReLU. The input is 0 on the padding, and so is the output."""

    def __init__(self, inputs: int, outputs: int, frames: int = 5) -> None:
        super().__init__()
        self.convolve = nn.Conv2d(inputs, outputs, (1, frames), padding=(0, frames // 2))

    def forward(self, x: Tensor, lengths: Tensor) -> Tensor:
        # Seen as an image of height 1, [batch, time, width] is already channels-last.
        y: Tensor = self.convolve(x[:, None].permute(0, 3, 1, 2)).permute(0, 2, 3, 1)[:, 0]
        return (y * frame_mask(y, lengths)).relu_()


def in_training_precision(layer: nn.Module, x: Tensor) -> Tensor:
    """Layers train in bfloat16 on a processor that has it. They always predict in float32."""
    return x.bfloat16() if layer.training and x.is_cpu and has_bfloat16("cpu") else x


def precision_of(x: Tensor) -> torch.autocast:
    """Within it, layers cast their weights to the type of `x`."""
    return torch.autocast("cpu", torch.bfloat16, enabled=x.dtype == torch.bfloat16)


def recur(layer: nn.Module, x: Tensor) -> Tensor:
    """A recurrent layer's outputs, in float32."""
    if isinstance(layer, nn.LSTM):
        x = in_training_precision(layer, x)
    with precision_of(x):
        states: Tensor = layer(x)[0]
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
