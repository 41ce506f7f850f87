"""What a study found on one corpus, saved unrounded so that it can be pooled and judged again."""

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from intona.corpus.manifest import Manifest
from intona.evaluation.marks import marked
from intona.runtime.errors import IntonaError
from intona.runtime.keys import digest
from intona.runtime.storage import read_json, write_json
from intona.studies.claims import Claim, Comparison, Finding
from intona.studies.pooling import Estimate

EVIDENCE = "claims.json"
_FORMAT = 1
_SAMPLE = 256  # Recordings. A corpus shares some of these with any large part of itself.


@dataclass(frozen=True)
class Score:
    """A cell's UAR in percent."""

    protocol: str  # With its marks.
    cell: str
    uar: float
    parameters: int | None


@dataclass(frozen=True)
class Evidence:
    study: str
    full: bool
    corpus: str
    marks: Sequence[str]  # Those of every protocol.
    sounds: str
    settings: dict[str, str]
    findings: Sequence[Finding]
    scores: Sequence[Score]
    caveats: Sequence[str]
    sample: Sequence[str] = ()

    @property
    def title(self) -> str:
        return marked(self.corpus, self.marks)

    def save(self, folder: Path) -> None:
        write_json(folder / EVIDENCE, {"format": _FORMAT, **dataclasses.asdict(self)})


def _digests(manifest: Manifest) -> list[str]:
    return sorted(u.digest for u in manifest.utterances if u.corpus == manifest.name)


def sounds_of(manifest: Manifest) -> str:
    """A digest of the scored corpus's audio, by which it is known under another name."""
    return digest(_digests(manifest))


def sample_of(manifest: Manifest) -> list[str]:
    """The lowest digests of its recordings, by which a corpus that overlaps it is known."""
    return _digests(manifest)[:_SAMPLE]


def _comparison(against: str, estimate: dict[str, float] | None, paper: list[float]) -> Comparison:
    if estimate is None:
        return Comparison(against, None, tuple(paper))
    read = Estimate(**estimate)
    if not (all(map(math.isfinite, estimate.values())) and read.error > 0 and read.freedom > 0):
        raise ValueError(f"an impossible estimate against {against}")
    return Comparison(against, read, tuple(paper))


def _finding(fields: dict[str, Any]) -> Finding:
    nested: dict[str, Any] = {
        "claim": Claim(**fields["claim"]),
        "comparisons": tuple(_comparison(**each) for each in fields["comparisons"]),
        "marks": tuple(fields["marks"]),
    }
    return Finding(**fields | nested)


def load_evidence(folder: Path) -> Evidence:
    try:
        fields = dict(read_json(folder / EVIDENCE))
        if (found := fields.pop("format")) != _FORMAT:
            raise ValueError(f"format {found}, and this Intona reads {_FORMAT}")
        fields["findings"] = [_finding(each) for each in fields["findings"]]
        fields["scores"] = [Score(**each) for each in fields["scores"]]
        return Evidence(**fields)
    except (KeyError, TypeError, ValueError) as error:
        raise IntonaError(
            f"{folder / EVIDENCE} cannot be read ({error}). Run the study on that corpus again."
        ) from None
