"""The one training loop.

A network trains on the first inner split and stops early on its validation part, which also
gives the held-out outputs. A small corpus cannot spare those speakers, so the best epoch then
trains on briefly with the whole training side. With `retrain`, a new network repeats the run up to
that epoch on the whole training side instead.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice

import numpy as np
import torch
from torch import Tensor
from torch.optim.adamw import adamw

from intona.models.calibration import log_softmax
from intona.models.interface import Fit, class_weights, standardiser
from intona.models.networks.base import Network, averaged
from intona.models.networks.batches import epoch_batches
from intona.models.networks.declaration import NetworkTask
from intona.models.networks.losses import Loss
from intona.runtime.arrays import Floats, Ints
from intona.runtime.concordance import ccc
from intona.runtime.devices import resolve_device
from intona.runtime.errors import IntonaError

_WARM_UP = 0.1  # Share of a run over which the learning rate rises; a half cosine follows.
_REFIT_RATE = 0.5  # The last, brief run's learning rate, as a share of the first's.
_SCALER_FRAMES, _SCALER_VALUES = 200_000, 20_000_000  # The second bounds an encoder's wide frames.
_MOST_GRADIENT = 2.0


def _parts(flat: Tensor, shapes: list[Tensor]) -> list[Tensor]:
    """Views of `flat`, end to end, with the shapes and layouts of `shapes`."""
    parts = torch.split(flat, [like.numel() for like in shapes])
    return [
        part.as_strided(like.shape, torch.empty_like(like).stride())
        for part, like in zip(parts, shapes, strict=True)
    ]


class Trainer:
    """Trains with AdamW through torch's own function, and keeps the optimiser's state itself.

    The class torch.optim.AdamW gives the same weights, but it imports torch's compiler, which
    costs each worker process 1.6 s and 70 MB.

    On a processor, all weights move into one vector, and so do their gradients: an update costs
    more for each tensor than for its few numbers. On a GPU, cuDNN lays out the LSTM's weights.
    """

    def __init__(self, task: NetworkTask, network: Network, rows: Ints) -> None:
        self.task, self.network, self.settings = task, network, task.training
        weights = class_weights(task.labels[rows], task.classes)
        if self.settings.balance != "weights":
            weights = np.ones(task.classes)
        self.loss = Loss(self.settings, torch.tensor(weights).float(), network.body.width)
        self.loss.to(network.mean.device)
        every = [*network.parameters(), *self.loss.parameters()]
        self.parameters: list[Tensor] = [p for p in every if p.requires_grad]
        self.weights = self.parameters
        self.gradients = self.slots = [torch.zeros_like(p) for p in self.parameters]
        if network.mean.is_cpu:
            flat = torch.zeros(sum(p.numel() for p in self.parameters))
            for p, part in zip(self.parameters, _parts(flat, self.parameters), strict=True):
                p.data = part.copy_(p.detach())
            self.weights, self.gradients = [flat], [torch.zeros_like(flat)]
            self.slots = _parts(self.gradients[0], self.parameters)
        self.moments = [[torch.zeros_like(w) for w in self.weights] for _ in range(2)]
        self.steps = [torch.zeros((), device=w.device) for w in self.weights]
        self.rng = np.random.default_rng(task.seed)
        self.epoch = 0  # Counted from 1, and on through the refit.

    def step(self, loss: Tensor, rate: float) -> None:
        found = torch.autograd.grad(loss, self.parameters, materialize_grads=True)
        with torch.no_grad():
            for slot, gradient in zip(self.slots, found, strict=True):
                slot.copy_(gradient)
            # Gradient clipping: the update divides every gradient by `excess`.
            norm = torch.nn.utils.get_total_norm(self.gradients, foreach=True)
            excess = (norm / _MOST_GRADIENT).clamp_min(1)
            first, second = self.moments
            adamw(
                self.weights, self.gradients, first, second, [], self.steps,
                fused=True, grad_scale=excess, amsgrad=False, maximize=False, beta1=0.9, beta2=0.99,
                eps=1e-8, lr=rate, weight_decay=self.settings.weight_decay,
            )  # fmt: skip

    def epochs(self, rows: Ints, count: int, peak_rate: float) -> Iterator[float]:
        """Train, yielding each epoch's mean loss."""
        if segment := self.network.body.segment_frames:  # Enough draws to cover the utterances.
            rows = np.tile(rows, max(1, round(self.task.data.clips.lengths[rows].mean() / segment)))
        per_epoch = math.ceil(len(rows) / self.settings.batch_size)
        for epoch in range(count):
            self.network.train()
            self.epoch += 1
            total = 0.0
            batches = epoch_batches(self.task, rows, self.network, self.rng)
            for index, (x, lengths, targets) in enumerate(batches):
                done = (epoch * per_epoch + index + 0.5) / (count * per_epoch)
                loss = self.loss(*self.network(x, lengths), targets, self.epoch)
                shape = min(done / _WARM_UP, (1 + math.cos(math.pi * done)) / 2)
                self.step(loss, peak_rate * shape)
                total += loss.item()
            _require_sound(total / per_epoch, self.task, self.epoch)
            yield total / per_epoch


def _require_sound(loss: float, task: NetworkTask, epoch: int) -> None:
    if not loss < 1000:  # Chance is the log of the number of emotions. NaN fails this too.
        raise IntonaError(
            f"{task.name} diverged: its loss is {loss:.3g} in epoch {epoch}. "
            "Lower model.learning_rate or model.center_weight."
        )


@contextmanager
def _seeded(seed: int, device: str) -> Iterator[None]:
    with torch.random.fork_rng([torch.cuda.current_device()] if device == "cuda" else []):
        torch.manual_seed(seed)
        torch.set_flush_denormal(True)  # Fading LSTM gradients would slow the processor.
        try:
            yield
        finally:
            torch.set_flush_denormal(False)


def new_network(task: NetworkTask, rows: Ints) -> Network:
    clips = task.data.clips
    body = task.body(len(clips.columns))
    network = Network(body, len(clips.columns), task.classes, task.training.dropout)
    most = min(_SCALER_FRAMES, _SCALER_VALUES // len(clips.columns))
    mean, scale = standardiser(clips.take(rows).frames(most))
    network.mean, network.scale = torch.tensor(mean), torch.tensor(scale)
    if task.graph is not None:
        body.get_buffer("graph").copy_(torch.tensor(task.graph))
    return network.to(resolve_device(task.training.device))


def _validated(task: NetworkTask, rows: Ints, scores: Floats) -> dict[str, float]:
    if task.numeric:
        loss = float(np.square(scores - task.targets[rows]).mean())
        return {"validation_loss": loss, "validation_ccc": ccc(task.targets[rows, 0], scores[:, 0])}
    labels, logs = task.labels[rows], log_softmax(scores)
    weights = class_weights(labels, task.classes)[labels]
    return {
        "validation_loss": float(np.mean(-logs[np.arange(len(labels)), labels] * weights)),
        "validation_uar": float(np.mean((logs.argmax(1) == labels) * weights)),
    }


def train(task: NetworkTask) -> Fit:
    settings, (rows, validation) = task.training, task.inner[0]
    clips, labels = task.data.clips.take(validation), task.labels[validation]
    curves: dict[str, list[float]] = {}
    with _seeded(task.seed, resolve_device(settings.device)):
        network = new_network(task, rows)
        trainer = Trainer(task, network, rows)
        least, best_epoch = math.inf, 0
        losses = trainer.epochs(rows, settings.epochs, settings.learning_rate)
        for epoch, loss in enumerate(losses, 1):
            outputs = [logits for logits, _ in network.read(clips, together=settings.batch_size)]
            measures = {"train_loss": loss} | _validated(task, validation, averaged(outputs))
            _require_sound(held_loss := measures["validation_loss"], task, epoch)
            for name, value in measures.items():
                curves.setdefault(name, []).append(value)
            if held_loss < least or epoch <= settings.min_epochs:
                least, best_epoch, best, heldout = held_loss, epoch, network.arrays(), outputs
            if epoch - best_epoch >= settings.patience:
                break
        if settings.retrain and task.refits:
            network = new_network(task, rows := task.final_rows)
            again = Trainer(task, network, rows)
            list(islice(again.epochs(rows, settings.epochs, settings.learning_rate), best_epoch))
        else:
            network.restore(best)
            extra = round(settings.refit_share * best_epoch)
            list(trainer.epochs(task.final_rows, extra, settings.learning_rate * _REFIT_RATE))
    body = network.body
    upper, scores = (
        ({}, averaged(heldout)) if task.numeric else body.fit_upper_layer(heldout, labels)
    )
    return Fit(network.arrays() | upper, validation, scores, curves, {"epoch": best_epoch})
