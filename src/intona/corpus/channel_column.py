"""A table's column `channel`, which may count from 0, or mean something else altogether."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from intona.audio.channels import MIX, channel_named
from intona.audio.loading import AudioError
from intona.corpus.fields import some
from intona.corpus.manifest import Utterance
from intona.corpus.media import first_moment
from intona.runtime.errors import IntonaError, log

_FILES_TRIED = 9


def _channels(cells: set[str]) -> dict[str, str | None]:
    """Each cell as `load_clip` takes it, or None if it names no channel."""
    numbers = {cell for cell in cells if re.fullmatch("[0-9]{1,2}", cell)}
    counted = {cell: str(int(cell) + 1) for cell in numbers} if 0 in map(int, numbers) else {}
    return {cell: channel_named(counted.get(cell, cell)) for cell in cells}


def _lacks(file: Path, channel: str) -> bool:
    try:
        return first_moment(file).channels < int(channel)
    except AudioError:  # It is reported with the other bad files.
        return False


def _other_meaning(
    root: Path, rows: Sequence[Utterance], channels: Mapping[str, str | None], beside_rate: bool
) -> str | None:
    """Why the column does not say which channel to read, if it does not."""
    named = [(u.path, channel) for u in rows if (channel := channels[u.channel])]
    if 2 * len(named) <= len(rows):
        return "its values do not name audio channels"
    counts = all(re.fullmatch("[1-9]", cell) for cell in channels)
    if beside_rate and counts and len(set(named)) == len(dict(named)):
        return "beside a sample rate it may count them. If not, add --column channel=channel"
    later = [(path, channel) for path, channel in named if channel not in ("1", MIX)]
    tried = later[:: max(1, len(later) // _FILES_TRIED)]
    if 2 * sum(_lacks(root / path, channel) for path, channel in tried) > len(tried):
        return "the recordings do not have those channels"
    return None


def with_channels(
    table: Path, root: Path, listed: list[Utterance], chosen: bool, beside_rate: bool
) -> list[Utterance]:
    """The utterances with a channel in place of each cell. `chosen`: the user named the column."""
    if not (rows := [u for u in listed if u.channel]):
        return listed
    channels = _channels({u.channel for u in rows})
    if not chosen and (meaning := _other_meaning(root, rows, channels, beside_rate)):
        log.info(f"{table.name}: the column channel is not used, since {meaning}.")
        channels = {}
    elif unclear := sorted(repr(cell) for cell, channel in channels.items() if not channel):
        raise IntonaError(
            f"{table}: the channel cannot be {some(unclear)}. Write a number, left, right, A, B or "
            "mix, or switch the column off with --column channel=."
        )
    elif any(channel_named(cell) is None for cell in channels):
        log.info(f"{table.name}: the channels count from 0, so 0 is the left one.")
    return [u.changed(channel=channels.get(u.channel) or "") for u in listed]
