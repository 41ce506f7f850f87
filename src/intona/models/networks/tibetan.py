"""The six networks of the Tibetan paper's Table 1: a local front end, then a recurrent layer."""

import functools
from dataclasses import dataclass, field
from typing import Any

from intona.graphs.build import GraphSettings
from intona.models.networks.declaration import network

# name: (front end, recurrent layer, description)
DESIGNS = {
    "lstm": ("frames", "lstm", "an LSTM"),
    "crnn": ("image", "bilstm", "a convolutional recurrent network"),
    "cnn": ("convolution", "", "a convolutional network"),
    "cnn_lstm": ("convolution", "lstm", "a convolutional network and an LSTM"),
    "gcn": ("graph", "", "a graph convolutional network"),
    "gcn_bilstm": ("graph", "bilstm", "a graph convolutional network and a bidirectional LSTM"),
}


@dataclass(frozen=True)
class NetworkSettings:
    features: str
    hidden: int = field(metadata={"ge": 1})
    pool_frames: int = field(metadata={"ge": 1})


def _body(
    front: str, recurrence: str, columns: int, sizes: NetworkSettings, dropout: float, *graph: Any
) -> Any:
    from intona.models.networks.tibetan_layers import TibetanBody

    return TibetanBody(front, recurrence, columns, sizes, dropout)


MODELS = [
    network(
        name,
        functools.partial(_body, front, recurrence),
        features="network.features",
        settings={"network": NetworkSettings, "model.dropout": float}
        | ({"graph": GraphSettings} if front == "graph" else {}),
        about=about,
    )
    for name, (front, recurrence, about) in DESIGNS.items()
]
