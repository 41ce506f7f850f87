"""The ensemble paper's wide residual network on spectrogram segments, and its utterance layer."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from intona.runtime.arrays import Arrays, Floats
from intona.config.schema import Config
from intona.runtime.devices import has_bfloat16
from intona.models.calibration import log_softmax
from intona.models.interface import Data, Fit, Output, Scorer, Task
from intona.models.networks.base import Body, load_network
from intona.models.networks.loop import train
from intona.models.softmax_layer import apply_layer, fit_and_score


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

    def __init__(self, name: str, columns: int, config: Config) -> None:
        super().__init__()
        settings = config.wrn
        self.segment_frames = settings.segment_frames
        layers: list[nn.Module] = [nn.Conv2d(1, 16, 5, 2, 2, bias=False)]  # A strided stem.
        channels, bands = 16, -(-columns // 2)
        for base in (16, 32, 64):
            for block in range(settings.blocks):
                layers.append(_Block(channels, base * settings.width, 1 if block else 2))
                channels = base * settings.width
            bands = -(-bands // 2)
        self.trunk = nn.Sequential(*layers, nn.BatchNorm2d(channels), nn.ReLU(inplace=True))
        self.trunk.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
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
        with torch.autocast(device, torch.bfloat16, enabled=self.training and has_bfloat16(device)):
            maps: Tensor = self.trunk(x[:, : self.segment_frames, :, None].permute(0, 3, 1, 2))
        return maps.float().mean(2).flatten(1)


def segment_statistics(logits: Floats) -> Floats:
    """Per emotion, the mean, minimum, maximum and share above 0.5 (eqs. 6 to 9)."""
    p = np.exp(log_softmax(logits))
    return np.concatenate([p.mean(0), p.min(0), p.max(0), (p > 0.5).mean(0)])


def fit(task: Task) -> Fit:
    trained = train(WrnBody, task)
    inputs = np.array([segment_statistics(logits) for logits in trained.heldout_logits])
    means_alone = np.eye(4 * task.classes, task.classes)
    weights, scores = fit_and_score(inputs, task.labels[trained.fit.heldout], means_alone)
    return replace(trained.fit, state=trained.fit.state | {"utterance": weights}, scores=scores)


def load(name: str, state: Arrays, config: Config) -> Scorer:
    network = load_network(WrnBody, name, state, config)

    def score(data: Data) -> Output:
        logits, embeddings = zip(*network.read(data.clips), strict=True)
        inputs = np.array([segment_statistics(segments) for segments in logits])
        return Output(apply_layer(state["utterance"], inputs), np.array(embeddings))

    return score
