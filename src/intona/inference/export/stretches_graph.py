"""Dividing a passage into stretches of one emotion each, and joining their answers into one.

A graph cannot recurse, and must hold the encoder only once. But where the `Divider` would split
depends on the pauses alone. So the tree of splits is listed first, and then judged from its leaves.
"""

from collections.abc import Callable

import numpy as np

from intona.inference import stretches
from intona.inference.export.judge_graph import Verdict
from intona.inference.export.passages_graph import Passage
from intona.inference.export.spans_graph import Spans
from intona.inference.export.tensors import Tensor, branch, concat, repeat, repeat_while
from intona.inference.stretches import CERTAIN, Divider
from intona.runtime.arrays import RATE_HZ


def _seconds(samples: Tensor) -> Tensor:
    return samples.astype(float) / RATE_HZ


def _split(phrases: Spans, divider: Divider) -> list[Tensor]:
    """The number of phrases before the likeliest end of a sentence, and the odds against it."""
    spoken = (phrases.ends - phrases.starts).op("CumSum", 0)
    left, pause_s = spoken[:-1], _seconds(phrases.starts[1:] - phrases.ends[:-1])
    brevity = (divider.shortest_s / _seconds(left.at_most(spoken[-1] - left))).at_least(1)
    odds = stretches.EVEN_PAUSE_S / pause_s.at_least(stretches.SHORTEST_PAUSE_S)
    odds = odds**stretches.PAUSE_POWER * brevity**stretches.BREVITY_POWER
    odds += CERTAIN * (brevity > 1 / stretches.FRAGMENT).astype(float)
    odds = (pause_s < stretches.LONGEST_PAUSE_S).pick(odds, 0)
    return [odds.argmin() + 1, (_seconds(spoken[-1]) <= divider.longest_s).pick(odds.min(), 0)]


def _tree(phrases: Spans, divider: Divider) -> list[Tensor]:
    """Of each node, parents first: its range of phrases, where it is split, and the odds."""

    def grow(firsts: Tensor, stops: Tensor, middles: Tensor, every: Tensor) -> list[Tensor]:
        first, stop = firsts[every.length], stops[every.length]
        own, single = phrases.take(slice(first, stop)), (first.like(0), every.like(CERTAIN))
        before, odds = branch(stop - first > 1, lambda: _split(own, divider), *single)
        middle, size = first + before, firsts.length + 2 * (odds < CERTAIN).astype(np.int64)
        grown = concat(firsts, first, middle)[:size], concat(stops, middle, stop)[:size]
        return [*grown, concat(middles, middle), concat(every, odds)]

    count = phrases.starts.length
    root = count.like([0]), concat(count), count.like([]), count.like([], float)
    return repeat_while(lambda firsts, _, done, __: done.length < firsts.length, grow, *root)


def _columns(rows: Tensor, answers: int) -> Verdict:
    """A row holds a verdict's parts end to end, and then the stretch's length in samples."""
    return Verdict(rows.cut(0, answers, -1), rows.cut(answers, -2, -1), rows.cut(-2, -1, -1))


def row_of(verdict: Verdict, length: Tensor) -> Tensor:
    return concat(*verdict, length.astype(float))


def _width(answers: int) -> int:
    return answers + (answers if answers > 1 else len(stretches.LEVELS)) + 2


def divided(
    passage: Passage, divider: Divider, judge: Callable[[Spans], Verdict], answers: int
) -> Tensor:
    """A row for each stretch. `answers` is the number of emotions, or 1 for a rating."""
    phrases = passage.cut_up(round(divider.longest_s * RATE_HZ))
    firsts, stops, middles, every = _tree(phrases, divider)
    numbers = phrases.starts.positions()

    def join(turn: Tensor, rows: Tensor, opens: Tensor) -> list[Tensor]:
        """Each phrase has the row of its stretch, and `opens` marks the first phrase of each."""
        first, stop, middle, odds = (each[-1 - turn] for each in (firsts, stops, middles, every))
        inside, leaf = (first <= numbers) & (numbers < stop), odds >= CERTAIN
        left, right = (_columns(rows[at], answers).undoubted for at in (first, middle))
        alike = odds * left.length.astype(float) * (left * right).sum() >= 1

        def as_one() -> list[Tensor]:
            own = phrases.take(slice(first, stop))
            whole = judge(own)
            answer = whole.probabilities.argmax()
            kept = leaf | answer.equals(left.argmax()) | answer.equals(right.argmax())
            joined = inside & (kept | (answers == 1))
            row = row_of(whole, own.ends[-1] - own.starts[0])
            return [joined.column().pick(row, rows), opens & ~(joined & (numbers > first))]

        return branch(leaf | ((opens & inside).count().equals(2) & alike), as_one, rows, opens)

    empty = numbers.astype(float).column() * np.zeros(_width(answers))
    rows, opens = repeat(every.length, join, empty, numbers >= 0)
    return rows[opens]


def summary(rows: Tensor, answers: int) -> list[Tensor]:
    """The probabilities or the rating of all these stretches, and whether they are familiar."""
    rows = rows.reshape(-1, _width(answers))
    each, lengths = _columns(rows, answers), rows.cut(-1, None, -1)
    mean, familiar = (
        (part * lengths).sum(0) / lengths.sum() for part in (each.probabilities, each.familiar)
    )
    if answers > 1:
        leads = each.probabilities.argmax(1).column().equals(np.arange(answers)).any(0)
        held = mean.at_most(stretches.BEHIND * mean[leads].max())
        mean = (leads | leads[mean.argmax()]).pick(mean, held)
        mean /= mean.sum()
    return [mean.astype(np.float32), familiar[0] >= 0.5]
