"""Training batches: utterances of like length, drawn from their copies, then masked and mixed."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from intona.models.interface import class_weights
from intona.models.networks.base import Network
from intona.models.networks.declaration import Augment, NetworkTask
from intona.runtime.arrays import Floats, Ints

# Relative odds of drawing the clean audio ("") or a copy. Copies not listed have 1. `channel` is
# drawn most, since a narrow band changes the features most.
_DRAWS = {"": 2.0, "channel": 2.5}
_LENGTH_JITTER = 0.02  # Sorting by a noisy length makes other batches in every epoch.


def _outside_runs(sizes: Ints, longest_share: float, size: int, rng: np.random.Generator) -> Floats:
    """[len(sizes), size]: 0 on one random run within each size, and 1 elsewhere."""
    widths = np.floor(rng.random(len(sizes)) * (longest_share * sizes + 1))
    starts = np.floor(rng.random(len(sizes)) * (sizes - widths + 1))
    since = np.arange(size) - starts[:, None]
    outside = (since < 0) | (since >= widths[:, None])
    return np.asarray(outside, np.float32)


def augmented(
    x: Tensor, lengths: Tensor, targets: Tensor, settings: Augment, rng: np.random.Generator
) -> tuple[Tensor, Tensor, Tensor]:
    batch, time, columns = x.shape

    def tensor(values: Floats) -> Tensor:
        return torch.from_numpy(values).to(x.device, x.dtype)

    if settings.offset:
        x += tensor(rng.normal(0, settings.offset, (batch, 1, columns)))
    if settings.feature_mask:
        x *= tensor(_outside_runs(np.full(batch, columns), settings.feature_mask, columns, rng))[
            :, None
        ]
    frames = lengths.cpu().numpy()
    kept = _outside_runs(frames, settings.time_mask, time, rng) * (
        np.arange(time) < frames[:, None]
    )
    x *= tensor(kept[..., None])
    if settings.mixup:
        share = tensor(rng.beta(settings.mixup, settings.mixup, (batch, 1)))
        x = torch.lerp(x, x.roll(1, 0), share[..., None])
        targets = torch.lerp(targets, targets.roll(1, 0), share)
        lengths = torch.maximum(lengths, lengths.roll(1, 0))
    return x, lengths, targets


def epoch_batches(
    task: NetworkTask, rows: Ints, network: Network, rng: np.random.Generator
) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
    """Frames, lengths and targets; every row once, unless emotions are resampled."""
    settings = task.training
    if settings.balance == "sampling":
        weights = class_weights(task.labels[rows], task.classes)[task.labels[rows]]
        rows = rng.choice(rows, len(rows), p=weights / weights.sum())
    copies = list(task.data.copies.values())
    draws = np.array([_DRAWS.get(copy, 1) for copy in task.data.copies])
    source = rng.choice(len(copies), len(rows), p=draws / draws.sum())
    clips = [copies[copy][row] for copy, row in zip(source, rows, strict=True)]
    if segment := network.body.segment_frames:
        starts = rng.integers([max(1, len(clip) - segment + 1) for clip in clips])
        clips = [
            network.body.pieces(c[s : s + segment])[0] for c, s in zip(clips, starts, strict=True)
        ]
    order = np.argsort(np.log([len(c) for c in clips]) + rng.normal(0, _LENGTH_JITTER, len(rows)))
    batches = np.array_split(order, -(-len(rows) // settings.batch_size))
    for index in rng.permutation(len(batches)):
        x, lengths = network.batch([clips[i] for i in batches[index]])
        targets = torch.from_numpy(task.targets[rows[batches[index]]]).to(x.device)
        yield augmented(x, lengths, targets, task.augment, rng)
