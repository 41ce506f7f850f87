"""Features on disk: all frames in one memory-mapped array, and where each clip starts."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from intona.runtime.arrays import Floats, Ints
from intona.runtime.storage import atomic, read_json, write_json


@dataclass(frozen=True)
class Clips:
    """Some clips' features. `clips[i]` is [frames, columns]."""

    values: Floats
    starts: Ints
    lengths: Ints
    columns: tuple[str, ...]

    @classmethod
    def of(cls, arrays: Sequence[Floats], columns: Sequence[str]) -> Clips:
        lengths = np.array([len(array) for array in arrays])
        return cls(np.concatenate(arrays), np.cumsum(lengths) - lengths, lengths, tuple(columns))

    @classmethod
    def open(cls, folder: Path) -> Clips:
        offsets = np.load(folder / "offsets.npy")
        values = np.asarray(np.load(folder / "values.npy", mmap_mode="r"))
        columns = tuple(read_json(folder / "about.json")["columns"])
        return cls(values, offsets[:-1], np.diff(offsets), columns)

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, index: int | np.integer) -> Floats:
        return self.values[self.starts[index] : self.starts[index] + self.lengths[index]]

    def take(self, rows: Ints) -> Clips:
        return Clips(self.values, self.starts[rows], self.lengths[rows], self.columns)

    def first_columns(self, width: int | None) -> Clips:
        return Clips(self.values[:, :width], self.starts, self.lengths, self.columns[:width])

    def take_columns(self, positions: Ints) -> Clips:
        """A copy of these columns of these clips alone."""
        clips = [self[i].take(positions, 1) for i in range(len(self))]
        return Clips.of(clips, [self.columns[i] for i in positions])

    def frames(self, at_most: int | None = None) -> Floats:
        """A copy of these clips' frames, end to end; evenly thinned if there are too many."""
        ends = np.cumsum(self.lengths)
        total = int(self.lengths.sum())
        wanted = np.arange(0, total, max(1, -(-total // at_most)) if at_most else 1)
        clip = np.searchsorted(ends, wanted, "right")
        rows: Floats = self.values[wanted + (self.starts - ends + self.lengths)[clip]]
        return rows


def write_store(folder: Path, clips: Iterable[Floats], columns: Sequence[str], key: str) -> None:
    """Write the clips one by one, so that memory does not grow with the corpus."""
    offsets = [0]
    with atomic(folder / "values.npy") as stream:

        def write_header() -> None:
            # NumPy pads the header so that the first axis can grow in place.
            header = {"descr": "<f4", "fortran_order": False, "shape": (offsets[-1], len(columns))}
            np.lib.format.write_array_header_1_0(stream, header)

        write_header()
        for clip in clips:
            stream.write(clip.astype("<f4", copy=False).tobytes())
            offsets.append(offsets[-1] + len(clip))
        stream.seek(0)
        write_header()
    with atomic(folder / "offsets.npy") as stream:
        np.save(stream, np.array(offsets, np.int64))
    write_json(folder / "about.json", {"key": key, "columns": list(columns)})


def store_key(folder: Path) -> str:
    """A digest of the audio, settings and code that a store was made from."""
    return str(read_json(folder / "about.json")["key"])
