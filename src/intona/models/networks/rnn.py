"""The ensemble paper's RNN: stacked frames, a dense layer, an LSTM, and pooling over time."""

from dataclasses import dataclass, field
from typing import Any, Literal

from intona.models.networks.declaration import network


@dataclass(frozen=True)
class RnnSettings:
    features: str
    window_frames: int = field(metadata={"ge": 1})
    hidden: int = field(metadata={"ge": 1})
    peepholes: bool
    pooling: Literal["mean", "attention"]


def _body(columns: int, settings: RnnSettings, dropout: float) -> Any:
    from intona.models.networks.rnn_layers import RnnBody

    return RnnBody(columns, settings, dropout)


RNN = network(
    "rnn",
    _body,
    features="rnn.features",
    settings={"rnn": RnnSettings, "model.dropout": float},
    about="an LSTM on windows of frames",
)
