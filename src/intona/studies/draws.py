"""Smaller training sides: fewer speakers, or fewer clips of each. Each lies within the larger."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from intona.corpus.manifest import Manifest
from intona.runtime.arrays import Floats, Ints
from intona.splits.groups import codes


class Size(NamedTuple):
    """How often the speakers are halved, and how often those are whose clips set the total."""

    speakers: int
    clips: int  # At least `speakers`. Where they are equal, each speaker gives every clip.


def _turns(groups: Ints, order: Floats) -> Ints:
    """Each member's place within its group, by `order`."""
    ordered = np.lexsort((order, groups))
    turns = np.empty(len(groups), np.int64)
    turns[ordered] = np.arange(len(groups)) - np.searchsorted(groups[ordered], groups[ordered])
    return turns


def _evenly(kinds: Ints, random: np.random.Generator) -> Floats:
    """A random order between 0 and 1, in any start of which each kind has about its share."""
    turns = _turns(kinds, random.random(len(kinds))) + random.random(int(kinds.max()) + 1)[kinds]
    return np.asarray(turns / np.bincount(kinds)[kinds])


@dataclass(frozen=True)
class Draw:
    """One random order of a corpus's speakers and clips."""

    voices: Ints  # For each row, like the next two.
    genders: Ints
    places: Floats  # In the order of clips.
    seed: tuple[int, int]

    @classmethod
    def of(cls, manifest: Manifest, voices: Ints, seed: tuple[int, int]) -> Draw:
        rows = manifest.utterances
        kinds = codes([(voice, u.emotion) for voice, u in zip(voices.tolist(), rows, strict=True)])
        places = _evenly(kinds, np.random.default_rng(seed))
        return cls(voices, codes([u.gender for u in rows]), places, seed)

    def thinned(self, size: Size, train: Ints) -> Ints:
        """Genders and each speaker's emotions keep their shares."""
        if not len(train):
            return train
        voices, first, who = np.unique(self.voices[train], return_index=True, return_inverse=True)
        random = np.random.default_rng([*self.seed, *voices.tolist()])  # Folds draw apart.
        rank = _evenly(self.genders[train[first]], random).argsort().argsort()[who]
        speakers, filling = (math.ceil(len(voices) / 2**halvings) for halvings in size)
        places = self.places[train]
        places = np.where(_turns(who, places), places, places - 1)  # A clip of each comes first.
        chosen: Ints = train[rank < speakers][np.argsort(places[rank < speakers], kind="stable")]
        return np.sort(chosen[: np.count_nonzero(rank < filling)])
