"""One utterance through the encoder, its pooling, the linear layer and the calibration."""

from typing import NamedTuple

import numpy as np

from intona.features.encoders import pooled, whisper_graph
from intona.features.encoders.checkpoints import Checkpoint
from intona.inference import stretches
from intona.inference.card import Rating
from intona.inference.export.tensors import Tensor, concat, repeat
from intona.models import familiarity
from intona.models.kernel import levels, tuning
from intona.runtime.arrays import RATE_HZ, Arrays


class Verdict(NamedTuple):
    """In float64. Of one utterance, or with a first axis for several."""

    probabilities: Tensor
    undoubted: Tensor
    familiar: Tensor  # One number: 1 or 0.


def features(samples: Tensor, checkpoint: Checkpoint) -> Tensor:
    samples = samples.pad(0, (pooled.LEAST_SAMPLES - samples.length).at_least(0))
    longest, program = pooled.WINDOW_S * RATE_HZ, samples.program
    count = (samples.length + (longest - 1)) // longest

    def bound(number: Tensor) -> Tensor:  # As np.array_split has it.
        return number * (samples.length // count) + number.at_most(samples.length % count)

    def add(number: Tensor, steps: Tensor, sums: Tensor, squares: Tensor) -> list[Tensor]:
        window = samples[bound(number) : bound(number + 1)].reshape(-1)
        name = whisper_graph.states(program, window.name, checkpoint)
        states = program.placeholder(np.float32, name).astype(float)
        more = states.op("Shape", dtype=np.int64)[1].astype(float)
        return [steps + more, sums + states.sum(1), squares + (states * states).sum(1)]

    zeros = samples.like(np.zeros((len(checkpoint.layers), checkpoint.width)), float)
    steps, sums, squares = repeat(count, add, zeros.like(0), zeros, zeros)
    mean = sums / steps
    std = (squares / steps - mean * mean).at_least(0).sqrt()
    return mean.op("Concat", std, axis=1).reshape(-1).astype(np.float32)


def _standardised(row: Tensor, state: Arrays, prefix: str, most: float) -> Tensor:
    return ((row - state[f"{prefix}mean"]) * state[f"{prefix}scale"]).clip(-most, most)


def _novelty(row: Tensor, state: Arrays) -> Tensor:
    whitening, (mean, spread) = state["familiar.whitening"], map(float, state["familiar.usual"])
    row = _standardised(row, state, "familiar.", familiarity.CLIP_STD)
    folded = row.pad(0, -len(state["familiar.mean"]) % len(whitening)).reshape(-1, len(whitening))
    white = ((folded.sum(0) - state["familiar.centre"]) @ whitening.T).astype(float)
    return ((white * white).sum().log() - mean) / spread


def _rating_of(outputs: Tensor) -> Tensor:
    weights = outputs[1:].at_least(0) ** 2
    level = (weights * levels.LEVELS).sum() / weights.sum()
    return levels.SHARE * level + (1 - levels.SHARE) * outputs[:1]


def verdict(row: Tensor, state: Arrays, rating: Rating | None) -> Verdict:
    scores = _standardised(row, state, "", tuning.CLIP_STD) @ state["weights"]
    scores = scores.astype(float) + state["bias"]
    doubt, familiar = scores.like(1), scores.like(0)
    if "familiar.usual" in state:
        novelty = _novelty(row, state)
        doubt = 1 + familiarity.DOUBT_SLOPE * (novelty - familiarity.DOUBT_FROM)
        doubt = doubt.clip(1, state["most_doubt"][0])
        familiar = (novelty <= familiarity.MOST_FAMILIAR).astype(float)
    if rating:
        score = _rating_of(scores) if state["weights"].shape[1] > 1 else scores
        mean, std, low, high = state["rating_scale"]
        value = (score / doubt / state["temperature"] * std + mean).clip(low, high)
        distances = ((value - rating.mean) / (rating.std or 1) - stretches.LEVELS) ** 2
        shares = (-distances / (2 * stretches.BLUR**2)).op("Softmax")
        return Verdict(value, shares, concat(familiar))
    places, scores = np.eye(len(state["known"]))[state["known"]], scores / state["temperature"]
    doubted, undoubted = (each.op("Softmax") @ places for each in (scores / doubt, scores))
    return Verdict(doubted, undoubted, concat(familiar))
