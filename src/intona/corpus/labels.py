"""What the `ingest` settings make of the labels, speakers and channels that a corpus lists."""

import re
from collections import Counter
from collections.abc import Sequence

from intona.audio.channels import channel_named
from intona.config.schema import IngestConfig
from intona.corpus.fields import label, some
from intona.corpus.manifest import Utterance
from intona.runtime.errors import IntonaError

_NA = ("NA", "na")  # Someone's initials, or R's missing value.
_RATING = re.compile(r"[+\-−]?\d*[.,]\d*[1-9]\d*(e[+-]?\d+)?")
_STRUCTURE = re.compile(r"""[\[{]\s*(["'\[{].*|[-\d.]+[,\s].*)?[\]}]""")


def _label_map(settings: IngestConfig) -> dict[str, str]:
    mapping: dict[str, str] = {}
    for old, new in settings.label_map.items():
        if not label(new) or mapping.setdefault(label(old), label(new)) != label(new):
            raise IntonaError(
                f"ingest.label_map must give '{old}' exactly one new name. To leave an emotion "
                "out, list it in ingest.drop_labels."
            )
    return mapping


def named_labels(settings: IngestConfig) -> set[str]:
    mapping = _label_map(settings)
    return {*mapping, *mapping.values(), *map(label, settings.drop_labels)}


def idle_settings(listed: Sequence[Utterance], settings: IngestConfig) -> set[str]:
    """A sentence for each setting that has no effect on these utterances."""
    mapping, labels = _label_map(settings), {u.emotion for u in listed}
    droppable = labels | {mapping.get(old, old) for old in labels}
    idle = {f"ingest.label_map: no label is '{old}'." for old in mapping.keys() - labels}
    drop = set(map(label, settings.drop_labels))
    idle |= {f"ingest.drop_labels: no label is '{old}'." for old in drop - droppable}
    if settings.na_speaker and not any(u.speaker in _NA for u in listed):
        idle.add("ingest.na_speaker: no speaker is NA.")
    if settings.channel and all(u.channel for u in listed):
        idle.add("ingest.channel: every row has a channel of its own.")
    return idle


def _refuse_other_values(name: str, labels: Sequence[str]) -> None:
    if structures := [text for text in labels if _STRUCTURE.fullmatch(text)]:
        raise IntonaError(
            f"The labels of {name} are lists or JSON, not emotions: {structures[0][:100]}. This "
            "release does not read annotation tools' exports or several labels an utterance. "
            "Give each utterance a row with one emotion, and with start and end if it is a "
            "segment, or choose another column with --column emotion=HEADER."
        )
    if ratings := [text for text in labels if _RATING.fullmatch(text)]:
        raise IntonaError(
            f"The labels of {name} are ratings, not emotions: {some(labels)}. This release has no "
            "numeric --target. Group them into classes with ingest.label_map, such as "
            f"{{'{ratings[0]}': low}}, or choose another column with --column emotion=HEADER."
        )


def _speaker(name: str, row: Utterance, settings: IngestConfig) -> str:
    if row.speaker not in _NA or settings.na_speaker == "name":
        return row.speaker
    if settings.na_speaker == "missing":
        return ""
    raise IntonaError(
        f"The speaker '{row.speaker}' of {name}, as of {row.path}, could be a person's initials "
        "or a missing value. Say which, with -S ingest.na_speaker=name or "
        "-S ingest.na_speaker=missing."
    )


def relabelled(
    name: str, listed: Sequence[Utterance], settings: IngestConfig
) -> tuple[list[Utterance], list[str]]:
    """The utterances that are kept, in their final form, and a line per dropped label."""
    mapping, drop = _label_map(settings), set(map(label, settings.drop_labels))
    counts = Counter(u.emotion for u in listed)
    final = {old: mapping.get(old, old) for old in counts}
    dropped = {old for old, new in final.items() if old in drop or new in drop}
    _refuse_other_values(name, sorted(counts.keys() - dropped - mapping.keys()))
    if (channel := channel_named(settings.channel) if settings.channel else "") is None:
        raise IntonaError(
            f"ingest.channel cannot be '{settings.channel}'. Give 1 or left, 2 or right, a higher "
            "number, or mix."
        )
    kept = [
        u.changed(
            corpus=name,
            emotion=final[u.emotion],
            speaker=_speaker(name, u, settings),
            channel=u.channel or channel,
        )
        for u in listed
        if u.emotion not in dropped
    ]
    lines = [
        f"'{old}' ({counts[old]} utterances) is dropped by ingest.drop_labels."
        for old in sorted(dropped)
    ]
    return kept, lines
