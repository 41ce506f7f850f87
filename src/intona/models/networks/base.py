"""What every network has: a body that embeds an utterance, and a classifier on the embedding."""

import inspect
from annotationlib import Format
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from intona.features.store import Clips
from intona.models.interface import Data, Output, Scorer
from intona.models.networks.layers import masked_mean
from intona.runtime.arrays import Arrays, Floats, Ints
from intona.runtime.devices import resolve_device
from intona.runtime.errors import IntonaError

_LENGTH_STEP = 16  # Batches are padded to its multiples: oneDNN compiles a kernel per shape.
_CLIP_STD = 6


def averaged(outputs: Sequence[Floats]) -> Floats:
    """Each utterance's mean over its pieces. A rating always is that, whatever the body."""
    return np.array([pieces.mean(0) for pieces in outputs])


class Body(nn.Module):
    """Takes frames [batch, time, columns], 0 on the padding, and lengths to [batch, width]."""

    width: int
    segment_frames: int | None = None  # Set by a body that reads segments, not utterances.

    def pieces(self, clip: Floats) -> list[Floats]:
        """What is classified of an utterance."""
        return [clip]

    def fit_upper_layer(self, logits: list[Floats], labels: Ints) -> tuple[Arrays, Floats]:
        """What turns the pieces' held-out logits into scores, and those scores."""
        return {}, self.scores({}, logits)

    def scores(self, state: Arrays, logits: Sequence[Floats]) -> Floats:
        """Of each utterance, from its pieces' logits."""
        return averaged(logits)


def _is_required(parameter: inspect.Parameter) -> bool:
    return (
        parameter.default is parameter.empty and parameter.kind <= parameter.POSITIONAL_OR_KEYWORD
    )


class _PlainModule(Body):
    """A user's torch module as a body."""

    def __init__(self, module: nn.Module, columns: int) -> None:
        super().__init__()
        self.module = module.eval()
        # A plug-in's annotations may name types that it never imports.
        signature = inspect.signature(module.forward, annotation_format=Format.STRING)
        second = list(signature.parameters.values())[1:2]
        self.takes_lengths = any(p.name == "lengths" or _is_required(p) for p in second)
        x = torch.arange(2.0 * 8 * _LENGTH_STEP * columns).sin().view(2, -1, columns)
        lengths = torch.tensor([50, 100])
        with torch.no_grad():
            together, alone = self(x, lengths), self(x[1:], lengths[1:])
        if alone.shape != together[1:].shape or not alone.allclose(together[1:], 1e-3, 1e-5):
            raise IntonaError(
                "a module's output must not depend on the other utterances in its batch, nor be "
                "random in eval mode. Give recurrent and attention layers batch_first=True."
            )
        self.width = together.shape[1]

    def forward(self, x: Tensor, lengths: Tensor) -> Tensor:
        y = self.module(x, lengths) if self.takes_lengths else self.module(x)
        y = y[0] if isinstance(y, tuple) else y  # As from nn.GRU.
        if y.ndim not in (2, 3) or len(y) != len(x):
            raise IntonaError(
                f"its module maps {list(x.shape)} to {list(y.shape)}. It must map [batch, time, "
                "columns] to [batch, width] or [batch, time, width]."
            )
        steps = -(-lengths * y.shape[1] // x.shape[1])  # The module may have shortened time.
        pooled: Tensor = masked_mean(y, steps) if y.ndim == 3 else y
        return pooled


class Network(nn.Module):
    mean: Tensor
    scale: Tensor

    def __init__(self, body: nn.Module, columns: int, classes: int, dropout: float) -> None:
        super().__init__()
        self.body = body = body if isinstance(body, Body) else _PlainModule(body, columns)
        self.classify = nn.Sequential(nn.Dropout(dropout), nn.Linear(body.width, classes))
        self.register_buffer("mean", torch.zeros(columns))
        self.register_buffer("scale", torch.ones(columns))

    def batch(self, clips: Sequence[Floats]) -> tuple[Tensor, Tensor]:
        """Standardised and padded frames, and their lengths."""
        lengths = [len(clip) for clip in clips]
        time = -(-max(lengths) // _LENGTH_STEP) * _LENGTH_STEP
        padded = np.empty((len(clips), time, len(self.mean)), np.float32)
        padded[:] = self.mean.cpu().numpy()
        for row, clip in zip(padded, clips, strict=True):
            row[: len(clip)] = clip
        x = torch.from_numpy(padded).to(self.mean.device)
        x = x.sub_(self.mean).mul_(self.scale).clamp_(-_CLIP_STD, _CLIP_STD)
        return x, torch.tensor(lengths, device=x.device)

    def forward(self, x: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        embeddings = self.body(x, lengths)
        return self.classify(embeddings), embeddings

    @torch.inference_mode()
    def read(self, clips: Clips, together: int = 1) -> list[tuple[Floats, Floats]]:
        """Each utterance's logits [pieces, emotions] and embedding.

        Taken one at a time, as by default, not even rounding depends on the other utterances.
        """
        self.eval()
        results: dict[int, tuple[Floats, Floats]] = {}
        order = np.argsort(clips.lengths, kind="stable")
        for start in range(0, len(order), together):
            pieces = {i: self.body.pieces(clips[i]) for i in order[start : start + together]}
            outputs = self(*self.batch([piece for own in pieces.values() for piece in own]))
            ends = np.cumsum([len(own) for own in pieces.values()])[:-1]
            logits, embeddings = (np.split(output.cpu().numpy(), ends) for output in outputs)
            results |= {
                i: (a, b.mean(0)) for i, a, b in zip(pieces, logits, embeddings, strict=True)
            }
        return [results[i] for i in range(len(clips))]

    def arrays(self) -> Arrays:
        return {f"net.{k}": v.detach().cpu().numpy().copy() for k, v in self.state_dict().items()}

    def restore(self, state: Arrays) -> None:
        self.load_state_dict({k: torch.tensor(state[f"net.{k}"]) for k in self.state_dict()})


def load_scorer(body: Callable[[int], nn.Module], state: Arrays, device: str) -> Scorer:
    columns, classes = len(state["net.mean"]), len(state["net.classify.1.bias"])
    with torch.random.fork_rng([]):
        network = Network(body(columns), columns, classes, 0)
    network.restore(state)
    network.to(resolve_device(device))

    def score(data: Data) -> Output:
        logits, embeddings = zip(*network.read(data.clips), strict=True)
        scores = averaged(logits) if classes == 1 else network.body.scores(state, logits)
        return Output(scores, np.array(embeddings))

    return score
