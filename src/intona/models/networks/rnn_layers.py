"""The layers of the ensemble paper's RNN."""

import torch
from torch import Tensor, nn

from intona.models.networks.base import Body
from intona.models.networks.layers import (
    frame_mask,
    in_training_precision,
    masked_mean,
    precision_of,
    recur,
    stacked,
)
from intona.models.networks.rnn import RnnSettings


class PeepholeLstm(nn.Module):
    """An LSTM whose gates also see the memory cell (eqs. 1 to 5). It steps in Python."""

    def __init__(self, inputs: int, hidden: int) -> None:
        super().__init__()
        self.from_input = nn.Linear(inputs, 4 * hidden)
        self.from_output = nn.Linear(hidden, 4 * hidden, bias=False)
        self.peepholes = nn.Parameter(torch.zeros(3, hidden))

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        output = cell = x.new_zeros(len(x), self.peepholes.shape[1])
        to_input, to_forget, to_output = self.peepholes.unbind()
        outputs = []
        for step in self.from_input(x).unbind(1):
            i, f, g, o = (step + self.from_output(output)).chunk(4, 1)
            cell = (f + to_forget * cell).sigmoid() * cell + (
                i + to_input * cell
            ).sigmoid() * g.tanh()
            output = (o + to_output * cell).sigmoid() * cell.tanh()
            outputs.append(output)
        return torch.stack(outputs, 1), cell


class RnnBody(Body):
    def __init__(self, columns: int, settings: RnnSettings, dropout: float) -> None:
        super().__init__()
        self.width, self.window_frames = settings.hidden, settings.window_frames
        self.dense = nn.Sequential(
            nn.Linear(columns * settings.window_frames, self.width),
            nn.ReLU(),
            nn.Dropout(dropout),
        )
        self.lstm = (
            PeepholeLstm(self.width, self.width)
            if settings.peepholes
            else nn.LSTM(self.width, self.width)
        )
        self.attend = nn.Linear(self.width, 1, False) if settings.pooling == "attention" else None

    def forward(self, x: Tensor, lengths: Tensor) -> Tensor:
        windows, steps = stacked(x, lengths, self.window_frames)
        windows = in_training_precision(self, windows.flatten(2))
        with precision_of(windows):
            x = self.dense(windows)
        if isinstance(self.lstm, nn.LSTM):
            states = recur(self.lstm, x.transpose(0, 1)).transpose(0, 1).float()
        else:
            states = self.lstm(x.float())[0]
        if self.attend is None:
            return masked_mean(states, steps)
        weights: Tensor = (self.attend(states) + frame_mask(states, steps).log()).softmax(1)
        return (weights * states).sum(1)
