"""The Conformer of w2v-BERT 2.0, on one clip without padding, up to the last layer that is kept."""

import functools
from collections.abc import Callable

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from intona.features.encoders.checkpoints import Checkpoint
from intona.features.encoders.dense import Dense, Linear, dense
from intona.features.encoders.weights import CONFIG, description, tensors
from intona.runtime.arrays import RATE_HZ

_WINDOW, _HOP, _FFT = 400, 160, 512
_STACKED = 2  # Frames in one step.
_Read = Callable[[str], Tensor]


@functools.cache
def _kaldi_filters(bands: int) -> Tensor:
    """[bins, bands]: triangles on the mel scale, from 20 Hz up."""
    mels = np.log1p(np.fft.rfftfreq(_FFT, 1 / RATE_HZ) / 700)
    edges = np.linspace(np.log1p(20 / 700), mels[-1], bands + 2)
    return torch.tensor(
        np.array([np.interp(mels, edges[i : i + 3], [0, 1, 0]) for i in range(bands)]).T
    )


def filter_banks(samples: Tensor, width: int) -> Tensor:
    """The input, [steps, width]: Kaldi's log mel bands, each standardised over the clip."""
    frames = (samples.double() * 2**15).unfold(0, _WINDOW, _HOP)
    frames = frames - frames.mean(1, keepdim=True)
    frames = frames - 0.97 * torch.cat([frames[:, :1], frames[:, :-1]], 1)
    povey = torch.hann_window(_WINDOW, periodic=False, dtype=torch.float64) ** 0.85
    spectrum = torch.fft.rfft(frames * povey, _FFT)
    power = spectrum.real**2 + spectrum.imag**2
    logs: Tensor = (power @ _kaldi_filters(width // _STACKED)).clamp_min(2**-23).log()
    logs = (logs - logs.mean(0)) / (logs.var(0) + 1e-7).sqrt()
    return logs[: len(logs) // _STACKED * _STACKED].reshape(-1, width).float()


def _norm(read: _Read, name: str, eps: float) -> Dense:
    weight, bias = read(f"{name}.weight").float(), read(f"{name}.bias").float()
    return lambda x: F.layer_norm(x, weight.shape, weight, bias, eps)


class _Block:
    def __init__(
        self, read: _Read, heads: int, eps: float, dtype: torch.dtype, make: Linear
    ) -> None:
        def linear(*names: str) -> Dense:
            weight, bias = (
                torch.cat([read(f"{name}.{kind}") for name in names]).to(dtype)
                for kind in ("weight", "bias")
            )
            return make(weight, bias)

        self.norms = {
            name: _norm(read, f"{name}layer_norm", eps)
            for name in ("ffn1_", "self_attn_", "conv_module.", "ffn2_", "final_")
        }
        self.feed_forwards = {
            name: (linear(f"{name}.intermediate_dense"), linear(f"{name}.output_dense"))
            for name in ("ffn1", "ffn2")
        }
        self.project = linear(*(f"self_attn.linear_{part}" for part in "qkv"))
        self.merge = linear("self_attn.linear_out")
        distances = read("self_attn.distance_embedding.weight")
        self.distances = (distances * distances.shape[1] ** -0.5).T.to(dtype)
        self.gate, self.mix = (
            make(read(f"conv_module.pointwise_conv{i}.weight").flatten(1).to(dtype), None)
            for i in (1, 2)
        )
        self.taps = read("conv_module.depthwise_conv.weight").float()[..., None]
        self.taps_norm = _norm(read, "conv_module.depthwise_layer_norm", eps)
        self.heads, self.dtype = heads, dtype

    def _fed(self, x: Tensor, name: str) -> Tensor:
        widen, narrow = self.feed_forwards[name]
        wide = widen(self.norms[f"{name}_"](x).to(self.dtype))
        return x.add(narrow(F.silu(wide, inplace=True)), alpha=0.5)

    def _attended(self, x: Tensor, distance: Tensor) -> Tensor:
        projected = self.project(self.norms["self_attn_"](x).to(self.dtype))
        queries, keys, values = projected.view(1, len(x), 3, self.heads, -1).permute(2, 0, 3, 1, 4)
        # Each query meets the few embeddings once, where transformers lays one out for each pair.
        bias = (queries @ self.distances).gather(3, distance.expand(1, self.heads, -1, -1))
        attended = F.scaled_dot_product_attention(queries, keys, values, bias)
        return x + self.merge(attended.transpose(1, 2).reshape(x.shape))

    def _convolved(self, x: Tensor) -> Tensor:
        gated = F.glu(self.gate(self.norms["conv_module."](x).to(self.dtype)).float())
        past = F.pad(gated, (0, 0, self.taps.shape[2] - 1, 0))
        # As an image one pixel wide with its channels last, which needs no transposed copy.
        image = F.conv2d(past[None, :, None].permute(0, 3, 1, 2), self.taps, groups=len(self.taps))
        return x + self.mix(F.silu(self.taps_norm(image[0, :, :, 0].T)).to(self.dtype))

    def __call__(self, x: Tensor, distance: Tensor) -> Tensor:
        """The state stays in float32."""
        x = self._convolved(self._attended(self._fed(x, "ffn1"), distance))
        return self.norms["final_"](self._fed(x, "ffn2"))


class W2vBert:
    def __init__(
        self, checkpoint: Checkpoint, device: str, dtype: torch.dtype, make: Linear = dense
    ) -> None:
        about = description(checkpoint.folder / CONFIG)
        heads, eps = about["num_attention_heads"], about["layer_norm_eps"]
        with tensors(checkpoint.folder) as weights:
            prefix = "" if "feature_projection.projection.bias" in weights else "wav2vec2_bert."

            def read(name: str, within: str = "feature_projection.") -> Tensor:
                return weights[prefix + within + name]().to(device)

            self.norm = _norm(read, "layer_norm", eps)
            self.embed = dense(read("projection.weight").float(), read("projection.bias").float())
            self.blocks = [
                _Block(
                    functools.partial(read, within=f"encoder.layers.{i}."), heads, eps, dtype, make
                )
                for i in range(checkpoint.layers[-1])
            ]
        self.reach = about["left_max_position_embeddings"], about["right_max_position_embeddings"]
        self.inputs, self.kept = about["feature_projection_input_dim"], checkpoint.layers
        self.device = device

    def __call__(self, samples: Tensor) -> Tensor:
        x = self.embed(self.norm(filter_banks(samples, self.inputs).to(self.device)))
        steps, (left, right) = torch.arange(len(x), device=self.device), self.reach
        distance = (steps - steps[:, None]).clamp(-left, right) + left
        states = []
        for number, block in enumerate(self.blocks, 1):
            x = block(x, distance)
            if number in self.kept:
                states.append(x)
        return torch.stack(states)
