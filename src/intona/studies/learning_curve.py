"""The study `speakers`: the score against the training speakers and clips, on the same folds."""

import functools
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from intona.config.schema import Config
from intona.corpus.manifest import Manifest
from intona.evaluation.statistics import Interval
from intona.report.charts import line_chart
from intona.report.page import Block, Section
from intona.report.tabular import Value, with_interval
from intona.runtime.arrays import Ints
from intona.runtime.errors import IntonaError
from intona.splits.fold import Fold
from intona.splits.groups import recordings, voices
from intona.splits.protocols import make_folds
from intona.studies.cells import Cell, run_cells
from intona.studies.draws import Draw, Size
from intona.studies.reply import WITH_INTERVALS, Reply, Scores, excludes_zero, said
from intona.studies.served import worst_served

_MOST_HALVINGS = 3
_LEAST_EACH, _LEAST_CLIPS = 2, 10  # Of a training side: clips an emotion, and in all.
_WHOLE = Size(0, 0)


@dataclass(frozen=True)
class _Point:
    speakers: float  # The mean over the folds and draws, like the next.
    clips: float
    draws: Sequence[list[Fold]]

    @property
    def title(self) -> str:
        return f"{round(self.speakers, 1):g} speakers and {self.clips:.0f} clips"

    @property
    def cells(self) -> list[str]:
        return [f"{self.title}, draw {i + 1}" for i in range(len(self.draws))]


def _points(
    manifest: Manifest, config: Config, folds: list[Fold], repeats: int
) -> dict[Size, _Point]:
    """Every size down to the last at which each fold can still train."""
    who = voices(manifest, recordings(manifest))
    own = np.array([u.corpus == manifest.name for u in manifest.utterances])
    draws = [Draw.of(manifest, who, (config.seed, i)) for i in range(repeats)]
    least = max(_LEAST_CLIPS, _LEAST_EACH * len(manifest.labels))

    def trains(fold: Fold) -> Ints:
        rows = fold.train if fold.refits else fold.train[fold.inner[0][0]]
        return np.asarray(rows[own[rows]])

    def point(each: Sequence[list[Fold]]) -> _Point:
        sides = [trains(fold) for drawn in each for fold in drawn]
        speakers, clips = np.mean([(len(set(who[rows])), len(rows)) for rows in sides], 0)
        return _Point(speakers, clips, each)

    def enough(rows: Ints) -> bool:
        answers = {
            (manifest.utterances[row].emotion, manifest.utterances[row].rating) for row in rows
        }
        return len(rows) >= least and len(set(who[rows])) > 1 and len(answers) > 1

    points = {_WHOLE: point([folds])}
    for halvings in range(1, _MOST_HALVINGS + 1):
        sizes = [Size(speakers, halvings) for speakers in range(halvings + 1)]
        if not all(enough(d.thinned(sizes[-1], trains(f))) for d in draws for f in folds):
            break
        for size in sizes:
            thin = [functools.partial(draw.thinned, size) for draw in draws]
            points[size] = point([make_folds(manifest, config.split, each) for each in thin])
    if len(points) == 1:
        raise IntonaError(
            f"{manifest.name} is too small for a learning curve: a fold trains on "
            f"{points[_WHOLE].title} of it. Each needs at least 3 speakers, any half of whom have "
            f"{least} clips with several labels. Add speakers, or choose split.protocol=loso."
        )
    # Speakers with one clip each cannot give fewer, so some sizes are others over again.
    distinct = {point.title: size for size, point in points.items()}
    return {size: points[size] for size in distinct.values()}


def _advice(by_speakers: Interval, by_clips: Interval, lead: Interval) -> str:
    if excludes_zero(lead):
        more, rather = ("more speakers", "more clips of each")[:: 1 if lead.low > 0 else -1]
        if max(by_speakers.low, by_clips.low) > 0:
            return f"record {more}, rather than {rather}"
    if by_speakers.low > 0 or by_clips.low > 0:
        return "more recordings help, and new speakers are not shown to differ from more clips each"
    return "the last doubling of the recordings gave no clear gain"


def _conclusions(scores: Scores, points: Mapping[Size, _Point]) -> tuple[str, list[str]]:
    whole, fewer = points[_WHOLE], points[Size(1, 1)]
    by_speakers = scores.gain(whole.cells, fewer.cells)
    lines = [
        f"Trained on {whole.title}, the {scores.scoring.title} is {said(scores.of(whole.cells))}.",
        f"Adding speakers, from {fewer.title}, gained {said(by_speakers)}.",
    ]
    if (shorter := points.get(Size(0, 1))) is None:
        lines.append("The speakers have too few clips to compare with more clips of each.")
        return f"more speakers {'help' if by_speakers.low > 0 else 'gave no clear gain'}", lines
    by_clips, lead = (
        scores.gain(a.cells, b.cells) for a, b in ((whole, shorter), (shorter, fewer))
    )
    lines += [
        f"Adding clips of the same speakers, from {shorter.title}, gained {said(by_clips)}.",
        f"At equal clips, the more speakers gained {said(lead)} over the fewer.",
    ]
    return _advice(by_speakers, by_clips, lead), lines


def _blocks(scores: Scores, points: Mapping[Size, _Point]) -> list[Block]:
    title, found = scores.scoring.title, {size: scores.of(p.cells) for size, p in points.items()}
    sizes = sorted(points, reverse=True)

    def chart(name: str, along: str, lines: Mapping[str, Sequence[Size]]) -> Block:
        series, bands = {}, {}
        for label, own in lines.items():
            estimates, lows, highs = zip(*(found[size] for size in own), strict=True)
            series[label] = [getattr(points[size], along) for size in own], estimates
            bands[label] = lows, highs
        heading = scores.heading(name, f"{title} by training {along}, {WITH_INTERVALS}")
        return line_chart(heading, series, f"Training {along}", title, log_x=True, bands=bands)

    by_count = {
        f"{round(points[own[-1]].speakers, 1):g} speakers": own
        for _, members in itertools.groupby(sizes, lambda size: size.speakers)
        if (own := list(members))
    }
    curve: list[list[Value]] = []
    for size in sizes:
        point = points[size]
        each = scores.each(point.cells)
        spread = float(np.std(each, ddof=1)) if len(each) > 1 else None
        curve.append([f"{round(point.speakers, 1):g}", round(point.clips), *found[size], spread])
    equal: list[list[Value]] = [
        [
            round(a.clips),
            *(f"{round(p.speakers, 1):g}" for p in (a, b)),
            *scores.gain(a.cells, b.cells),
        ]
        for size, b in sorted(points.items(), reverse=True)
        if (a := points.get(size._replace(speakers=size.speakers - 1)))
    ]
    header = ["Speakers", "Clips", *with_interval(title), "SD between draws"]
    against = ["Clips", "Speakers", "Against", *with_interval(f"{title} gained")]
    caption = f"More speakers at equal clips, paired, {WITH_INTERVALS}"
    return [
        "Every point is scored on the same unheard speakers. Its training sides are drawn at "
        "random, each within the larger ones, and its sizes are means over the folds and draws. "
        "The intervals cover the choice of scored speakers and the luck of the draws. Points "
        "above one another have equal clips. A doubling usually gains less than the one before "
        "it, and nothing here is measured beyond the corpus's size.",
        chart("speakers", "speakers", {"all their clips": [s for s in sizes if s[0] == s[1]]}),
        chart("clips", "clips", by_count),
        scores.table("curve", f"{title} by training size, {WITH_INTERVALS}", header, curve),
        *([scores.table("equal-clips", caption, against, equal)] if equal else []),
    ]


def run(manifest: Manifest, config: Config, name: str, folds: list[Fold], repeats: int) -> Reply:
    if config.split.protocol == "cross_corpus":
        raise IntonaError(
            f"The study speakers varies how much of {manifest.name} trains, and under cross_corpus "
            "none does. Choose split.protocol=speaker or loso, which pool split.train_on."
        )
    points, protocol = _points(manifest, config, folds, repeats), config.split.protocol
    cells = [
        Cell(cell, name, folds=drawn)
        for point in points.values()
        for cell, drawn in zip(point.cells, point.draws, strict=True)
    ]
    (panel,) = run_cells(manifest, config, {protocol: folds}, {protocol: cells})
    scores = Scores(panel.evaluation)
    headline, lines = _conclusions(scores, points)
    if config.split.train_on:
        lines.append(
            "The corpora of split.train_on train whole at every size, and are not counted."
        )
    who, blocks = worst_served(scores.evaluation, points[_WHOLE].cells[0], name)
    sections = [Section("Speakers and clips", _blocks(scores, points)), Section("Whom", blocks)]
    return Reply(headline, [*lines, *who], sections, scores.evaluation)
