"""A recording of any length, passage by passage, so that the work in hand stays small."""

from collections.abc import Callable
from typing import NamedTuple

from intona.audio.level import SMOOTHING
from intona.audio.passages import ENDINGS, LEAST_PHRASE, LONGEST, MOST_QUIET, PARTS
from intona.inference.export.detector_graph import phrases
from intona.inference.export.spans_graph import Spans, no_spans, sliding_energy
from intona.inference.export.speech_graph import spoken_spans
from intona.inference.export.tensors import Tensor, branch, concat, repeat, repeat_while


class Passage(NamedTuple):
    samples: Tensor
    phrases: Spans

    def utterance(self, own: Spans, trimmed: bool) -> Tensor:
        if trimmed:
            return spoken_spans(self.samples, own).joined(self.samples)
        (starts, ends), start, end = self.phrases, own.starts[0], own.ends[-1]
        before = concat(start - MOST_QUIET, 0, (ends[ends <= start] + start) // 2).max()
        after = concat(end + MOST_QUIET, (starts[starts >= end] + end) // 2).min()
        return self.samples[before:after]

    def cut_up(self, longest: int) -> Spans:
        """The phrases, with any that is longer than this cut at its quietest points."""

        def add(number: Tensor, starts: Tensor, ends: Tensor) -> list[Tensor]:
            start, end = self.phrases.take(number)

            def cut(cuts: Tensor) -> list[Tensor]:
                last = (cuts[-1] + longest).at_most(end - longest // PARTS)
                return [concat(cuts, _quietest(self.samples, cuts[-1] + longest // PARTS, last))]

            (cuts,) = repeat_while(lambda cuts: end - cuts[-1] > longest, cut, concat(start))
            return [concat(starts, cuts), concat(ends, cuts[1:], end)]

        return Spans(*repeat(self.phrases.starts.length, add, *no_spans(self.samples)))


def _quietest(samples: Tensor, first: Tensor | int, last: Tensor | int) -> Tensor:
    return sliding_energy(samples[first:last]).argmin() + first + SMOOTHING // 2


def _ending(window: Tensor, found: Spans) -> Tensor:
    first, last = ENDINGS
    starts = concat(first, found.ends).clip(first, last)
    ends = concat(found.starts, last).clip(first, last)
    start, end = Spans(starts, ends).take((ends - starts).astype(float).argmax())
    return (end > start).pick((start + end) // 2, _quietest(window, first, last))


def over_passages(samples: Tensor, rows: Callable[[Passage], Tensor]) -> Tensor:
    """The float64 `rows` of each passage that holds speech, end to end."""

    def step(offset: Tensor, done: Tensor) -> list[Tensor]:
        window = samples[offset : offset + LONGEST]
        found = phrases(window)
        more = samples.length - offset > LONGEST
        (end,) = branch(more, lambda: [_ending(window, found)], window.length)
        own = Spans(found.starts, found.ends.at_most(end)).take(found.starts + LEAST_PHRASE < end)
        passage = Passage(window[:end], own)
        (done,) = branch(own.starts.length > 0, lambda: [concat(done, rows(passage))], done)
        return [offset + end, done]

    start = samples.like(0, int), samples.like([], float)
    return repeat_while(lambda offset, _: offset < samples.length, step, *start)[1]
