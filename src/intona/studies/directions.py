"""Which way each cue goes with each emotion in the speech, and which way it moves the model."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np

from intona.evaluation.jackknife import CONFIDENCE
from intona.evaluation.statistics import Difference, holm
from intona.report.charts import interval_chart
from intona.report.matrix import signed_map
from intona.report.page import Block, Folded
from intona.report.subject import joined
from intona.report.tabular import PValue, Table, Value, with_interval
from intona.runtime.arrays import Floats, Ints
from intona.studies.cues import Cue, centred, contrasts, slopes
from intona.studies.reply import LEAST_VALUES, WITH_INTERVALS, Scores, t_test, with_zero

Cues = Sequence[tuple[Cue, Floats]]
Moved = list[tuple[Ints, Floats]]  # Each scored row's donor, and the change in its answers.
_Effects = dict[str, list[Difference]]  # By emotion or rating, one for each cue.
_NEUTRAL = "neutral"


def _corrected(effects: Sequence[Difference]) -> list[Difference]:
    return [e._replace(p=p) for e, p in zip(effects, holm([e.p for e in effects]), strict=True)]


def _clear(effect: Difference) -> bool:
    return effect.p < 1 - CONFIDENCE


def _words(found: Iterable[tuple[Cue, Difference]], sized: bool = False) -> str:
    words = [
        (cue.more if effect.estimate > 0 else cue.less)
        + f" ({effect.estimate:+.1f} {cue.unit})" * (sized and cue.unit in ("semitones", "dB"))
        for cue, effect in found
        if _clear(effect)
    ]
    return joined(words or ["no cue that is clear over the speakers"])


def _table(scores: Scores, name: str, caption: str, cues: Cues, effects: _Effects) -> Table:
    rows: list[list[Value]] = [
        [label, cue.group, f"{cue.name} ({cue.unit})", *effect[:3], PValue(effect.p)]
        for label, own in effects.items()
        for (cue, _), effect in zip(cues, own, strict=True)
    ]
    first = "Rating" if scores.numeric else "Emotion"
    header = [first, "Group", "Cue", *with_interval("Change"), "p (Holm)"]
    return scores.table(name, f"{caption}, {WITH_INTERVALS} over speakers", header, rows, 2)


def _by_speaker(scores: Scores, cues: Cues) -> tuple[str, dict[str, list[Floats]]]:
    """What is compared with, and for each emotion and cue, every speaker's difference."""
    evaluation, rows = scores.evaluation, scores.evaluation.runs[0].rows
    actual, voices = evaluation.actual[rows], evaluation.voices[rows]
    if scores.numeric:
        each = [slopes(values[rows], centred(actual, voices), voices) for _, values in cues]
        return "speech rated 1 lower", {f"Higher {evaluation.manifest.target}": each}
    base = scores.labels.index(_NEUTRAL) if _NEUTRAL in scores.labels else None
    if 2 * len(set(voices[actual == base])) <= len(set(voices)):
        base = None
    found = [contrasts(values[rows], actual, voices, base) for _, values in cues]
    named = {scores.labels[k]: [f[k] for f in found] for k in np.unique(actual) if k != base}
    return "other emotions" if base is None else "neutral speech", named


def in_speech(scores: Scores, cues: Cues) -> tuple[list[str], list[Block]]:
    """The conclusions, and a section's blocks."""
    base, by_speaker = _by_speaker(scores, cues)
    effects = {label: _corrected([*map(t_test, own)]) for label, own in by_speaker.items()}
    lines = []
    if rare := [label for label, own in effects.items() if math.isnan(own[0].estimate)]:
        lines = [
            f"No directions for {joined(rare)}: fewer than {LEAST_VALUES} scored speakers can "
            f"be compared with their own {base}."
        ]
    if not (effects := {label: own for label, own in effects.items() if label not in rare}):
        return lines, []
    against = f"against the same speaker's {base}"
    named = [cue for cue, _ in cues]
    lines[:0] = [
        f"{label}, {against}, has {_words(zip(named, own, strict=True), sized=True)}."
        for label, own in effects.items()
    ]
    figures = []
    for i, (cue, _) in enumerate(cues):
        intervals = {label: own[i] for label, own in effects.items()}
        figures.append(
            interval_chart(
                scores.heading(f"cue-{cue.name.lower()}", f"{cue.name}, {WITH_INTERVALS}"),
                intervals,
                f"{cue.unit}; to the right, {cue.more}",
                limits=with_zero(intervals.values()),
                reference=(base, 0),
                digits=1,
            )
        )
    text = (
        f"Each cue is measured from the audio, whatever the model reads, {against}. The "
        "sentences name the cues that pass a t test over speakers, with Holm's correction."
    )
    if scores.evaluation.config.audio.normalize_level:
        text += " The level is normalised, so how loud a clip is as a whole is not measured."
    table = _table(scores, "cues", f"Each cue {against}", cues, effects)
    return lines, [text, *lines, *figures, Folded("Table", [table])]


def _responses(scores: Scores, values: Floats, moved: Moved) -> list[Difference]:
    """Of each of the model's answers, to a rise of one deviation within speakers."""
    rows = scores.evaluation.runs[0].rows
    voices = scores.evaluation.voices[rows]
    spread = max(float(centred(values[rows], voices).std()), 1e-6)
    rises = np.concatenate([values[donors] - values[rows] for donors, _ in moved]) / spread
    changes = np.concatenate([change for _, change in moved]) * (1 if scores.numeric else 100)
    return [t_test(slopes(each, rises, np.tile(voices, len(moved)))) for each in changes.T]


def in_model(
    scores: Scores, model: str, cues: Cues, moved: Mapping[str, Moved], used: Collection[str]
) -> tuple[list[str], list[Block]]:
    """The conclusions, and a section's blocks. Of the groups in `moved`, some are `used`."""
    cues = [(cue, values) for cue, values in cues if cue.group in moved]
    by_cue = [_responses(scores, values, moved[cue.group]) for cue, values in cues]
    if all(math.isnan(effect.estimate) for own in by_cue for effect in own):
        return [], []
    names = [scores.evaluation.manifest.target] if scores.numeric else scores.labels
    effects = {name: _corrected([own[k] for own in by_cue]) for k, name in enumerate(names)}
    answer = "rating" if scores.numeric else "probability"
    unit = "" if scores.numeric else ", in points"
    title = f"Change in {model}'s {answer} as a cue rises by one deviation{unit}"
    figure = signed_map(
        scores.heading("responses", title),
        [cue.more for cue, _ in cues],
        names,
        np.array([[effect.estimate for effect in own] for own in effects.values()]).T,
        np.array([[_clear(effect) for effect in own] for own in effects.values()]).T,
        2 if scores.numeric else 1,
    )
    text = (
        "When a clip takes a group of features from another clip of its speaker, that group's cues "
        f"rise or fall, and the model's {answer} follows. Cues of one group move together, so a "
        "row may reflect its neighbour. Grey cells are not clear over the speakers. The "
        "sentences name the clear cues of the groups that the model uses, the strongest first."
    )
    lines = []
    for name, own in effects.items():
        found = [(cue, e) for (cue, _), e in zip(cues, own, strict=True) if cue.group in used]
        found.sort(key=lambda pair: -abs(pair[1].estimate))
        lines.append(f"{model}'s {answer} of {name} rises with {_words(found)}.")
    return lines, [
        text,
        *lines,
        figure,
        Folded("Table", [_table(scores, "responses", title, cues, effects)]),
    ]
