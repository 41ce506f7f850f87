"""The layers of the wide residual network, and the layer that joins its segments."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from intona.models.calibration import log_softmax
from intona.models.networks.base import Body
from intona.models.networks.layers import NARROW_IMAGE
from intona.models.networks.wrn import WrnSettings
from intona.models.softmax_layer import apply_layer, fit_and_score
from intona.runtime.arrays import Arrays, Floats, Ints
from intona.runtime.devices import has_bfloat16


class _Block(nn.Module):
    """Two convolutions, each after batch normalisation and ReLU, around a shortcut."""

    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.activate = nn.Sequential(nn.BatchNorm2d(inputs), nn.ReLU(inplace=True))
        self.residual = nn.Sequential(
            nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False),
            nn.BatchNorm2d(outputs),
            nn.ReLU(inplace=True),
            nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False),
        )
        same = inputs == outputs and stride == 1
        self.shortcut = None if same else nn.Conv2d(inputs, outputs, 1, stride, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        active = self.activate(x)
        y: Tensor = self.residual(active) + (self.shortcut(active) if self.shortcut else x)
        return y


class WrnBody(Body):
    segment_frames: int

    def __init__(self, columns: int, settings: WrnSettings) -> None:
        super().__init__()
        self.segment_frames = settings.segment_frames
        layers: list[nn.Module] = [nn.Conv2d(1, 16, 5, 2, 2, bias=False)]  # A strided stem.
        channels, bands = 16, -(-columns // 2)
        if settings.groups == 4:  # The first of four is as wide as the stem, and halves nothing.
            layers += [_Block(channels, channels, 1) for _ in range(settings.blocks)]
        for base in (16, 32, 64):
            for block in range(settings.blocks):
                layers.append(_Block(channels, base * settings.width, 1 if block else 2))
                channels = base * settings.width
            bands = -(-bands // 2)
        self.trunk = nn.Sequential(*layers, nn.BatchNorm2d(channels), nn.ReLU(inplace=True))
        self.trunk.to(memory_format=torch.channels_last)
        self.width = channels * bands  # Pooled over time only: where a pattern lies matters.

    def pieces(self, clip: Floats) -> list[Floats]:
        """Segments that overlap by half or more and cover the clip. A short clip is repeated."""
        size = self.segment_frames
        if len(clip) <= size:
            return [clip[np.arange(size) % len(clip)]]
        count = 1 + -(-(len(clip) - size) // (size // 2))
        return [clip[s : s + size] for s in np.linspace(0, len(clip) - size, count).astype(int)]

    def forward(self, x: Tensor, lengths: Tensor) -> Tensor:
        device = x.device.type
        # Predictions stay in float32, so that a saved model gives the same ones anywhere.
        reduced = self.training and has_bfloat16(device) and x.shape[2] > NARROW_IMAGE
        with torch.autocast(device, torch.bfloat16, enabled=reduced):
            maps: Tensor = self.trunk(x[:, : self.segment_frames, :, None].permute(0, 3, 1, 2))
        return maps.float().mean(2).flatten(1)

    def fit_upper_layer(self, logits: list[Floats], labels: Ints) -> tuple[Arrays, Floats]:
        inputs, classes = np.array(list(map(segment_statistics, logits))), logits[0].shape[1]
        weights, scores = fit_and_score(inputs, labels, np.eye(4 * classes, classes))
        return {"utterance": weights}, scores

    def scores(self, state: Arrays, logits: Sequence[Floats]) -> Floats:
        return apply_layer(state["utterance"], np.array(list(map(segment_statistics, logits))))


def segment_statistics(logits: Floats) -> Floats:
    """Per emotion, the mean, minimum, maximum and share above 0.5 (eqs. 6 to 9)."""
    p = np.exp(log_softmax(logits))
    return np.concatenate([p.mean(0), p.min(0), p.max(0), (p > 0.5).mean(0)])
