"""Layers over padded batches [batch, time, width] whose results never depend on the padding."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from intona.runtime.devices import has_bfloat16

# Over all of a batch's utterances. For many more, the LSTM's workspace is too large for malloc to
# keep, and every batch waits for fresh pages.
_STEPS_A_RUN = 4096
# Over so few columns, a strided convolution in bfloat16 can give NaN or huge gradients.
NARROW_IMAGE = 16


def frame_mask(x: Tensor, lengths: Tensor) -> Tensor:
    """[batch, time, 1]: 1 on an utterance's frames and 0 on its padding."""
    return (torch.arange(x.shape[1], device=x.device) < lengths[:, None]).to(x.dtype)[..., None]


def masked_mean(x: Tensor, lengths: Tensor) -> Tensor:
    return (frame_mask(x, lengths).mT @ x)[:, 0] / lengths[:, None]


def row_sums(x: Tensor, sources: Tensor, weights: Tensor) -> Tensor:
    """Row i is the weighted sum of the rows `sources[i]` of `x`. It has no gradient."""
    return F.embedding_bag(sources, x.detach(), mode="sum", per_sample_weights=weights)


class _MeanAndStd(torch.autograd.Function):
    """Pooling whose gradient takes two passes over the frames, where autograd's takes eight."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, shares: Tensor) -> Tensor:
        x = x.to(torch.promote_types(x.dtype, torch.float32), copy=True)
        weighted = x * shares
        mean = weighted.sum(1, keepdim=True)
        torch.mul(x.sub_(mean), shares, out=weighted)
        std = x.mul_(weighted).sum(1, keepdim=True).add_(1e-4).sqrt_()
        ctx.save_for_backward(weighted, std, shares)
        return torch.cat([mean, std], 2)[:, 0]

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        weighted, std, shares = ctx.saved_tensors
        of_mean, of_std = gradients[0][:, None].chunk(2, 2)
        return (weighted * (of_std / std)).addcmul_(of_mean, shares), None


def mean_and_std(x: Tensor, lengths: Tensor) -> Tensor:
    """[batch, 2 width], over each utterance's own frames, in float32 at the least."""
    shares = frame_mask(x, lengths).float() / lengths[:, None, None]
    both: Tensor = _MeanAndStd.apply(x, shares)
    return both


def stacked(x: Tensor, lengths: Tensor, frames: int) -> tuple[Tensor, Tensor]:
    """Windows of `frames` frames, [batch, steps, frames, width], and their numbers."""
    if x.shape[1] % frames:
        x = F.pad(x, (0, 0, 0, -x.shape[1] % frames))
    return x.reshape(len(x), -1, frames, x.shape[2]), (lengths + frames - 1) // frames


class _Windows(torch.autograd.Function):
    """Masks and sums windows of frames in one pass."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, shares: Tensor) -> Tensor:
        ctx.save_for_backward(shares)
        rows = torch.arange(shares.numel(), device=x.device).view_as(shares)
        return row_sums(x.flatten(0, 1), rows, shares).view(len(x), -1, x.shape[2])

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        (shares,), (batch, _, width) = ctx.saved_tensors, gradients[0].shape
        spread = gradients[0].reshape(-1, 1, width) * shares[..., None]
        return spread.view(batch, -1, width), None


def pooled(x: Tensor, lengths: Tensor, frames: int) -> tuple[Tensor, Tensor]:
    """The mean of each window. The padding counts as 0, also in a last, short window."""
    if frames == 1:
        return x, lengths
    if x.shape[1] % frames:
        x = F.pad(x, (0, 0, 0, -x.shape[1] % frames))
    shares = frame_mask(x, lengths).view(-1, frames) / frames
    means: Tensor = _Windows.apply(x, shares)
    return means, (lengths + frames - 1) // frames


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


def recur(lstm: nn.LSTM, steps: Tensor) -> Tensor:
    """The outputs for steps [time, batch, width], in the precision that it computes in."""
    steps = in_training_precision(lstm, steps)
    runs = (
        round(len(steps) * steps.shape[1] / _STEPS_A_RUN) if lstm.training and steps.is_cpu else 1
    )
    outputs, state = [], None
    with precision_of(steps):
        if runs <= 1:
            whole: Tensor = lstm(steps)[0]
            return whole
        for run in steps.chunk(runs):
            output, state = lstm(run, state)
            outputs.append(output)
    return torch.cat(outputs)


class _Mirror(torch.autograd.Function):
    """Reorders steps [time, batch, width]. The order is its own inverse, so it serves both ways."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, order: Tensor) -> Tensor:
        ctx.order = order
        return x.flatten(0, 1).index_select(0, order).view(x.shape)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        return _Mirror.forward(ctx, gradients[0], ctx.order), None


class BiLstm(nn.Module):
    """Two plain LSTMs, the second on each utterance reversed: far faster than packed input.

    The second half of the output stays reversed in time, which no pooling over time can tell.
    """

    def __init__(self, inputs: int, hidden: int) -> None:
        super().__init__()
        self.ahead = nn.LSTM(inputs, hidden)
        self.back = nn.LSTM(inputs, hidden)

    def forward(self, x: Tensor, lengths: Tensor) -> Tensor:
        steps = in_training_precision(self, x).transpose(0, 1).contiguous()  # As the kernel reads.
        time, batch, _ = steps.shape
        mirror = (lengths.cpu().numpy() - 1 - np.arange(time)[:, None]) % time
        order = torch.from_numpy((mirror * batch + np.arange(batch)).ravel()).to(x.device)
        mirrored = _Mirror.apply(steps, order)
        return torch.cat([recur(self.ahead, steps), recur(self.back, mirrored)], 2).transpose(0, 1)
