"""Whisper's encoder, run on a clip's own length where the standard call pads it to 30 s.

Whisper was trained with the padding, and its upper layers attend to it. The padding looks much
the same after any clip, so its keys and values are computed once, thinned, and attended to by
every clip in place of the real thing.
"""

import functools
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from intona.features.encoders.checkpoints import Checkpoint
from intona.features.encoders.dense import Dense, dense
from intona.features.encoders.weights import CONFIG, description, tensors
from intona.runtime.arrays import RATE_HZ, Arrays
from intona.runtime.keys import code_key, digest
from intona.runtime.storage import cache_root, remembered
from intona.runtime.workers import one_thread

FFT, HOP = 400, 160
STEPS = 1500  # The encoder's steps in its full window of 30 s.
TAIL_STEPS = 8  # Real padding after the clip, at least; lengths round up to its multiples.
THINNING = 12  # One stored key stands for this many steps of padding.
_Context = list[tuple[Tensor, Tensor]]
Reader = Callable[[str], Tensor]


@functools.cache
def mel_filters(bands: int) -> Tensor:
    """Slaney's filters, [bands, bins]: linear to 1 kHz, logarithmic above, of equal area."""
    step = math.log(6.4) / 27
    mels = np.linspace(0, 15 + math.log(RATE_HZ / 2 / 1000) / step, bands + 2)
    edges_hz = np.where(mels < 15, mels * 200 / 3, 1000 * np.exp(step * (mels - 15)))
    hz = np.fft.rfftfreq(FFT, 1 / RATE_HZ)
    filters = [
        np.interp(hz, edges_hz[i : i + 3], [0, 2 / (edges_hz[i + 2] - edges_hz[i]), 0])
        for i in range(bands)
    ]
    return torch.tensor(np.array(filters), dtype=torch.float32)


def log_mel(samples: Tensor, bands: int, steps: int) -> Tensor:
    """Whisper's input for the clip padded to `steps`: [2 * steps, bands]."""
    padded = F.pad(samples, (0, 2 * steps * HOP - len(samples)))
    spectrum = torch.stft(padded, FFT, HOP, window=torch.hann_window(FFT), return_complex=True)
    power = (spectrum.real**2 + spectrum.imag**2)[:, :-1]
    logs = (power.T @ mel_filters(bands).T).clamp_min(1e-10).log10()
    return (logs.clamp_min(logs.max() - 8) + 4) / 4


@contextmanager
def reading(checkpoint: Checkpoint, device: str) -> Iterator[Reader]:
    """Gives a function from a name within the encoder to its tensor."""
    with tensors(checkpoint.folder) as weights:
        prefix = "encoder." if "encoder.conv1.bias" in weights else "model.encoder."
        yield lambda name: weights[prefix + name]().to(device)


def layer_weights(reader: Reader, below: int) -> list[tuple[Tensor, Tensor]]:
    """The weight and bias of a layer's four products in turn, and then of its two norms."""

    def read(name: str) -> Tensor:
        return reader(f"layers.{below}.{name}")

    weights = [read(f"self_attn.{part}_proj.weight") for part in "qkv"]
    query_bias, value_bias = read("self_attn.q_proj.bias"), read("self_attn.v_proj.bias")
    biases = [query_bias, torch.zeros_like(query_bias), value_bias]
    names = "self_attn.out_proj", "fc1", "fc2", "self_attn_layer_norm", "final_layer_norm"
    others = [(read(f"{name}.weight"), read(f"{name}.bias")) for name in names]
    return [(torch.cat(weights), torch.cat(biases)), *others]


class Layer:
    """The layer after `below` others. `linear` makes its four products from their weights."""

    def __init__(
        self,
        reader: Reader,
        below: int,
        heads: int,
        dtype: torch.dtype,
        linear: Callable[[Tensor, Tensor], Dense] = dense,
    ) -> None:
        pairs = layer_weights(reader, below)
        self.project, self.merge, self.widen, self.narrow = (
            linear(weight.to(dtype), bias.to(dtype)) for weight, bias in pairs[:4]
        )
        self.norms = [(weight.float(), bias.float()) for weight, bias in pairs[4:]]
        self.heads, self.dtype = heads, dtype

    def _normed(self, x: Tensor, which: int) -> Tensor:
        return F.layer_norm(x, x.shape[-1:], *self.norms[which]).to(self.dtype)

    def before_attention(self, x: Tensor) -> Tensor:
        """Queries, keys and values, [3, clips, heads, steps, width], of one clip or a batch."""
        projected = self.project(self._normed(x, 0))
        steps, width = x.shape[-2:]
        return projected.view(-1, steps, 3, self.heads, width // self.heads).permute(2, 0, 3, 1, 4)

    def after_attention(self, x: Tensor, attended: Tensor) -> Tensor:
        """The next state, which stays in float32."""
        x = x + self.merge(attended.transpose(1, 2).reshape(x.shape))
        return x + self.narrow(F.gelu(self.widen(self._normed(x, 1))))

    def __call__(
        self, x: Tensor, stored: tuple[Tensor, Tensor] | None, bias: Tensor | None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The next state, and this layer's keys and values."""
        queries, keys, values = self.before_attention(x)
        if stored:
            keys, values = torch.cat([keys, stored[0]], 2), torch.cat([values, stored[1]], 2)
        attended = F.scaled_dot_product_attention(queries, keys, values, bias)
        return self.after_attention(x, attended), keys, values


class Whisper:
    def __init__(self, checkpoint: Checkpoint, device: str, dtype: torch.dtype) -> None:
        about = description(checkpoint.folder / CONFIG)
        with reading(checkpoint, device) as read:
            self.convolutions = [
                dense(read(f"{name}.weight").flatten(1).to(dtype), read(f"{name}.bias").to(dtype))
                for name in ("conv1", "conv2")
            ]
            self.positions = read("embed_positions.weight").float()
            heads = about["encoder_attention_heads"]
            self.layers = [Layer(read, i, heads, dtype) for i in range(checkpoint.layers[-1])]
        self.bands, self.kept = about["num_mel_bins"], checkpoint.layers
        self.device, self.dtype = device, dtype
        self.checkpoint = checkpoint

    @functools.cached_property
    def padding(self) -> _Context:
        return stored_padding(self.checkpoint, self.device, self.dtype)

    def run(
        self, samples: Tensor, steps: int, context: _Context | None = None, remember: bool = False
    ) -> tuple[Tensor, _Context]:
        """The kept layers' states over `steps`, attending to `context` beyond them."""
        x = log_mel(samples, self.bands, steps).to(self.device, self.dtype)
        for stride, convolve in enumerate(self.convolutions, 1):
            x = F.gelu(convolve(F.pad(x, (0, 0, 1, 1)).unfold(0, 3, stride).flatten(1)))
        x = x + self.positions[:steps]
        first, bias = -(-steps // THINNING), None
        if context:
            bias = x.new_zeros(1, steps + context[0][0].shape[2] - first, dtype=self.dtype)
            bias[:, steps:] = math.log(THINNING)
        states, remembered = [], []
        for i, layer in enumerate(self.layers):
            stored = (context[i][0][:, :, first:], context[i][1][:, :, first:]) if context else None
            x, keys, values = layer(x, stored, bias)
            if remember:
                remembered.append(
                    (keys[:, :, ::THINNING].clone(), values[:, :, ::THINNING].clone())
                )
            if i + 1 in self.kept:
                states.append(x)
        return torch.stack(states), remembered

    def __call__(self, samples: Tensor) -> Tensor:
        spoken = -(-len(samples) // (2 * HOP))
        steps = min(STEPS, (spoken // TAIL_STEPS + 2) * TAIL_STEPS)
        return self.run(samples, steps, self.padding)[0][:, :spoken]


def stored_padding(checkpoint: Checkpoint, device: str, dtype: torch.dtype) -> _Context:
    """Each layer's thinned keys and values. Cached: they cost as much as a minute of speech."""

    def computed() -> Arrays:
        # A burst of noise sets the level of the padding as a prepared clip's peak would.
        lead = torch.randn(RATE_HZ // 10, generator=torch.Generator().manual_seed(0)) * 0.3
        with one_thread():
            pairs = Whisper(checkpoint, device, dtype).run(lead, STEPS, remember=True)[1]
        return {"pairs": torch.stack([torch.stack(p) for p in pairs]).float().cpu().numpy()}

    key = digest(checkpoint, device, str(dtype), code_key(__name__))
    pairs = remembered(cache_root() / "padding" / key, computed)["pairs"]
    return [(k, v) for k, v in torch.from_numpy(pairs).to(device, dtype)]
