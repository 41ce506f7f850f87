"""Whisper's upper layers with low-rank adapters (LoRA), and a linear layer on their states."""

import functools
import math
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from intona.features.encoders.checkpoints import Checkpoint
from intona.features.encoders.dense import Dense, dense
from intona.features.encoders.frames import STEPS_PER_FRAME
from intona.features.encoders.running import device_and_dtype
from intona.features.encoders.whisper import STEPS, THINNING, Layer, reading, stored_padding
from intona.features.store import Clips
from intona.models.interface import Output
from intona.runtime.arrays import Arrays, Floats, Ints

SNIPPET_FRAMES = 2  # The layers read the means of so many cached frames: 80 ms.


class _Frozen(torch.autograd.Function):
    """oneDNN's packed product has no gradient of its own, and frozen weights need none."""

    @staticmethod
    def forward(context: Any, x: Tensor, there: Dense, back: Dense) -> Tensor:
        context.back = back
        return there(x)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return context.back(gradient.contiguous()), None, None


class Adapter(nn.Module):
    """A frozen linear layer plus a product of low rank, which starts at 0."""

    def __init__(self, weight: Tensor, bias: Tensor, rank: int, random: torch.Generator) -> None:
        super().__init__()
        outputs, inputs = weight.shape
        self.products = dense(weight, bias), dense(weight.T.contiguous(), None)
        self.down = nn.Parameter(torch.randn(rank, inputs, generator=random) / math.sqrt(inputs))
        self.up = nn.Parameter(torch.zeros(outputs, rank))

    def forward(self, x: Tensor) -> Tensor:
        change = F.linear(F.linear(x, self.down.to(x.dtype)), self.up.to(x.dtype))
        frozen: Tensor = _Frozen.apply(x, *self.products)
        return frozen + change


def attend(qkv: Tensor, stored: tuple[Tensor, Tensor], steps: Tensor) -> Tensor:
    """Attention to a clip's own snippets, and to the stored padding after its `steps`.

    Each key counts for as many of Whisper's steps as it stands for. torch's own attention would
    need a copy of the padding for each clip.
    """
    queries, keys, values = qkv.transpose(1, 2)  # [heads, clips, snippets, width]
    heads, clips, count, width = queries.shape
    queries, (far_keys, far_values) = queries / math.sqrt(width), (each[0] for each in stored)
    places = THINNING * torch.arange(far_keys.shape[1], device=steps.device)
    own_weights, far_weights = steps[:, None] / count, THINNING * (places >= steps[:, None])
    bias = torch.cat([own_weights.expand(-1, count), far_weights], 1).log()[:, None]
    far = (queries.flatten(1, 2) @ far_keys.mT).view(heads, clips, count, -1)
    shares = (torch.cat([queries @ keys.mT, far], 3) + bias.to(far.dtype)).softmax(3)
    padding = (shares[..., count:].flatten(1, 2) @ far_values).view(queries.shape)
    attended: Tensor = shares[..., :count] @ values + padding
    return attended.transpose(0, 1)


@functools.lru_cache(maxsize=1)
def _padding(checkpoint: Checkpoint) -> list[tuple[Tensor, Tensor]]:
    return stored_padding(checkpoint, *device_and_dtype(checkpoint))[checkpoint.layers[0] :]


class Adapted(nn.Module):
    """Its `state_dict` is all that fine-tuning changes."""

    mean: Tensor
    scale: Tensor

    def __init__(self, checkpoint: Checkpoint, rank: int, outputs: int, seed: int = 0) -> None:
        super().__init__()
        (device, dtype), self.padding = device_and_dtype(checkpoint), _padding(checkpoint)
        self.adapters, random = nn.ModuleList(), torch.Generator().manual_seed(seed)

        def adapter(weight: Tensor, bias: Tensor) -> Dense:
            return self.adapters.append(Adapter(weight, bias, rank, random))[-1]

        heads, tuned = (
            self.padding[0][0].shape[1],
            range(checkpoint.layers[0], checkpoint.layers[-1]),
        )
        with reading(checkpoint, device) as read:
            self.layers = [Layer(read, below, heads, dtype, adapter) for below in tuned]
        width = 2 * checkpoint.width * len(tuned)
        self.weights = nn.Parameter(torch.zeros(outputs, width))
        self.bias = nn.Parameter(torch.zeros(outputs))
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("scale", torch.ones(width))
        self.to(device)

    def embed(self, snippets: Floats, frames: Ints) -> Tensor:
        """Each layer's mean and deviation, standardised, for [clips, snippets, width] that are
        taken from so many `frames` of each clip.
        """
        x = torch.from_numpy(snippets).to(self.mean.device)
        steps, pooled = torch.tensor(frames * STEPS_PER_FRAME).to(x).clamp_max(STEPS), []
        for layer, stored in zip(self.layers, self.padding, strict=True):
            x = layer.after_attention(x, attend(layer.before_attention(x), stored, steps))
            mean = x.mean(1)
            pooled += [mean, ((x - mean[:, None]).square().mean(1) + 1e-6).sqrt()]
        return (torch.cat(pooled, 1) - self.mean) * self.scale

    def forward(self, embeddings: Tensor) -> Tensor:
        return F.linear(embeddings, self.weights, self.bias)

    def _score(self, clip: Floats) -> Floats:
        """The mean over equal windows of at most 30 s, each with all its snippets."""
        scores = []
        for window in np.array_split(clip, math.ceil(len(clip) * STEPS_PER_FRAME / STEPS)):
            count = max(1, len(window) // SNIPPET_FRAMES)
            snippets = window[: count * SNIPPET_FRAMES].reshape(1, count, -1, clip.shape[1]).mean(2)
            scores.append(self(self.embed(snippets, np.array([len(window)]))))
        return np.asarray(torch.cat(scores).mean(0).cpu())

    @torch.no_grad()
    def read(self, clips: Clips) -> Output:
        """One clip at a time, so that not even rounding depends on the others."""
        return Output(np.array([self._score(clips[i]) for i in range(len(clips))]))

    def arrays(self) -> Arrays:
        return {f"net.{k}": v.cpu().numpy() for k, v in self.state_dict().items()}

    def restore(self, state: Arrays) -> None:
        self.load_state_dict({k: torch.tensor(state[f"net.{k}"]) for k in self.state_dict()})
