"""The layers of the Tibetan paper's networks."""

import torch
from torch import Tensor, nn

from intona.models.networks.base import Body
from intona.models.networks.graph_layers import FrameGraphs, GraphLayer
from intona.models.networks.layers import (
    NARROW_IMAGE,
    BiLstm,
    Convolution,
    in_training_precision,
    mean_and_std,
    pooled,
    precision_of,
    recur,
)
from intona.models.networks.tibetan import NetworkSettings

_IMAGE_CHANNELS = 8
_IMAGE_STRIDE = 3  # Along the columns.


class TibetanBody(Body):
    graph: Tensor

    def __init__(
        self, front: str, recurrence: str, columns: int, sizes: NetworkSettings, dropout: float
    ) -> None:
        super().__init__()
        self.front, self.recurrence = front, recurrence
        self.width = hidden = sizes.hidden
        self.pool_frames = sizes.pool_frames
        width = columns if self.front == "frames" else hidden
        if self.front == "graph":
            self.register_buffer("graph", torch.zeros(5, 5, 3))
            self.local = nn.ModuleList([GraphLayer(columns, hidden), GraphLayer(hidden, hidden)])
        elif self.front == "convolution":
            self.local = nn.ModuleList(
                [Convolution(columns, hidden), Convolution(hidden, hidden, 3)]
            )
        elif self.front == "image":
            self.image = nn.Conv2d(1, _IMAGE_CHANNELS, 5, (1, _IMAGE_STRIDE), 2)
            self.image.to(memory_format=torch.channels_last)
            width = _IMAGE_CHANNELS * -(-columns // _IMAGE_STRIDE)
        self.norm = (
            nn.LayerNorm(width) if self.recurrence and self.front != "frames" else nn.Identity()
        )
        if self.recurrence == "bilstm":
            self.bilstm, width = BiLstm(width, hidden), 2 * hidden
        elif self.recurrence == "lstm":
            self.lstm, width = nn.LSTM(width, hidden), hidden
        self.embed = nn.Sequential(
            nn.LayerNorm(2 * width),
            nn.Dropout(dropout),
            nn.Linear(2 * width, hidden),
            nn.ReLU(),
        )

    def _local(self, x: Tensor, lengths: Tensor) -> Tensor:
        if self.front == "graph":
            graphs, nodes = FrameGraphs(self.graph.to(x), lengths, x.shape[1]), x.flatten(0, 1)
            for layer in self.local:
                nodes = layer(nodes, graphs)
            return nodes.view(*x.shape[:2], -1)
        if self.front == "image":
            maps: Tensor = self.image(x[:, None]).permute(0, 2, 3, 1).flatten(2)
            return maps.relu()
        for layer in self.local if self.front == "convolution" else ():
            x = layer(x, lengths)
        return x

    def forward(self, x: Tensor, lengths: Tensor) -> Tensor:
        if self.front != "image" or x.shape[2] > NARROW_IMAGE:
            x = in_training_precision(self, x)
        with precision_of(x):
            x = self._local(x, lengths)
        if self.recurrence:
            x, lengths = pooled(x, lengths, self.pool_frames)
            x = self.norm(x.float())
            if self.recurrence == "bilstm":
                x = self.bilstm(x, lengths)
            else:
                x = recur(self.lstm, x.transpose(0, 1)).transpose(0, 1)
        embeddings: Tensor = self.embed(mean_and_std(x, lengths))
        return embeddings
