"""The whole graph, from `samples` to the answers."""

import numpy as np
from onnx import ModelProto

from intona.audio.decoders.common import LARGEST_SAMPLE
from intona.audio.loading import MAX_UTTERANCE_S
from intona.features.encoders.checkpoints import Checkpoint
from intona.inference.bundle import Bundle
from intona.inference.export.judge_graph import Verdict, features, verdict
from intona.inference.export.level_graph import prepare
from intona.inference.export.passages_graph import Passage, over_passages
from intona.inference.export.rises_graph import has_speech
from intona.inference.export.stretches_graph import divided, row_of, summary
from intona.inference.export.tensors import Program, Tensor, branch, described
from intona.inference.stretches import Divider
from intona.runtime.arrays import RATE_HZ


def _is_audio(samples: Tensor) -> Tensor:
    """By reductions, which copy nothing. The extremes may pass over a NaN, but the sum does not."""
    bounded = (samples.max() < LARGEST_SAMPLE) & (samples.min() > -LARGEST_SAMPLE)
    return bounded & ~samples.sum().op("IsNaN", dtype=bool)


def assembled(bundle: Bundle, checkpoint: Checkpoint) -> ModelProto:
    about, program = bundle.about, Program()
    state, rating, count = bundle.states[about.model], about.card.rating, len(about.labels)
    samples = program.placeholder(np.float32, "samples")
    none, no = samples.like([], float), samples.like(False, bool)

    def judge(speech: Tensor) -> Verdict:
        return verdict(features(prepare(speech, about.audio), checkpoint), state, rating)

    def of_passage(passage: Passage) -> Tensor:
        return divided(
            passage,
            Divider.of(about.card),
            lambda phrases: judge(passage.utterance(phrases, about.audio.trim_silence)),
            count,
        )

    def stretches() -> list[Tensor]:
        if about.audio.detector != "energy":
            return [over_passages(samples, of_passage)]
        return branch(has_speech(samples), lambda: [row_of(judge(samples), samples.length)], none)

    (valid,) = branch(samples.length > 0, lambda: [_is_audio(samples)], ~no)
    if about.audio.detector == "energy":  # Such a bundle takes a clip as one utterance.
        valid &= samples.length <= MAX_UTTERANCE_S * RATE_HZ
    (rows,) = branch(valid & (samples.length > 0), stretches, none)
    speech = rows.length > 0
    unanswered = valid.pick(samples.like(np.full(count, np.nan if rating else 0)), np.nan)
    answers, familiar = branch(speech, lambda: summary(rows, count), unanswered, no)
    outputs = {"value" if rating else "probabilities": (answers, count), "speech": (speech, 1)}
    if "familiar.usual" in state:
        outputs["familiar"] = familiar, 1
    # JavaScript cannot read the metadata.
    outputs["labels"] = program.constant(np.array(about.labels, object)), count
    for name, (tensor, size) in outputs.items():
        program.name(tensor.reshape(size).name, name)
    model = program.model({samples.name: ["samples"]}, {})
    for name, (tensor, size) in outputs.items():
        model.graph.output.append(described(program.placeholder(tensor.dtype, name), [size]))
    return model
