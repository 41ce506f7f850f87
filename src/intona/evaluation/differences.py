"""Paired differences between two results, over their corpora and models."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from intona.corpus.manifest import counted
from intona.evaluation.display import Display
from intona.evaluation.jackknife import CONFIDENCE
from intona.evaluation.marks import marked
from intona.evaluation.pairing import Pairing, Side
from intona.evaluation.results import Evaluation
from intona.evaluation.statistics import holm
from intona.evaluation.stored import Source, read_result
from intona.runtime.errors import IntonaError, unknown

if TYPE_CHECKING:
    from pandas import DataFrame


class Change(NamedTuple):
    """One model of A against one of B, on one corpus."""

    corpus: str
    model_a: str
    model_b: str
    metric: str
    a: float
    b: float
    difference: float  # B minus A.
    low: float
    high: float
    p: float
    p_holm: float  # Corrected for every row of the comparison.
    utterances: int
    seeds_a: int
    seeds_b: int
    marks_a: str
    marks_b: str

    @property
    def models(self) -> str:
        return " to ".join(dict.fromkeys([self.model_a, self.model_b]))

    @property
    def data(self) -> str:
        """The corpus with its marks, and the side of any that only one has."""
        a, b = self.marks_a.split(), self.marks_b.split()
        sides = {m: "" if m in a and m in b else "A: " if m in a else "B: " for m in [*a, *b]}
        return marked(self.corpus, [side + mark for mark, side in sides.items()])

    @property
    def better(self) -> str:
        if self.p_holm >= 1 - CONFIDENCE:
            return "unclear"
        return "B" if (self.difference > 0) != (self.metric == "rmse") else "A"


@dataclass(frozen=True, repr=False)
class Differences:
    title: str
    changes: tuple[Change, ...]
    notes: tuple[str, ...]

    def frame(self) -> DataFrame:
        import pandas as pd

        return pd.DataFrame(self.changes).assign(better=[c.better for c in self.changes])

    def display(self) -> Display:
        header = ["Corpus", "Model", "A", "B", "B - A", f"{CONFIDENCE:.0%} interval", "p (Holm)"]
        rows = [
            [
                *(c.data, c.models, f"{c.a:.3f}", f"{c.b:.3f}", f"{c.difference:+z.3f}"),
                f"{c.low:+z.3f} to {c.high:+z.3f}",
                "<0.001" if c.p_holm < 0.001 else f"{c.p_holm:.3f}",
                c.better,
            ]
            for c in self.changes
        ]
        return Display(self.title, [[*header, "Better"], *rows], self.notes)

    def __repr__(self) -> str:
        return self.display().text()

    def _repr_html_(self) -> str:
        return self.display().html()


def _pairs(
    a: Collection[str], b: Collection[str], kind: str, fix: str, notes: list[str]
) -> list[tuple[str, str]]:
    """Those of the same name, or else the only one of each side."""
    if len(a) == len(b) == 1:
        return [(*a, *b)]  # type: ignore[list-item]
    if not (shared := sorted(set(a) & set(b))):
        raise IntonaError(
            f"The two results share no {kind}: A has {', '.join(a)} and B has {', '.join(b)}. {fix}"
        )
    for side, names in ("A", a), ("B", b):
        if alone := sorted(set(names).difference(shared)):
            notes.append(f"Only in {side}, and so not compared: {', '.join(alone)}.")
    return [(name, name) for name in shared]


def _models(pairing: Pairing, chosen: Sequence[str]) -> list[tuple[str, str]]:
    a, b = pairing.a.scored.runs, pairing.b.scored.runs
    if not chosen:
        fix = f"Pair them with --model {next(iter(a))}={next(iter(b))}."
        return _pairs(a, b, "model", fix, pairing.notes)
    pairs = [(text.partition("=")[0], text.split("=", 1)[-1]) for text in chosen]
    for pair in pairs:
        for name, known, side in zip(pair, (a, b), "AB", strict=True):
            if name not in known:
                raise unknown(f"model of {side}", name, known)
    return list(dict.fromkeys(pairs))


def _change(pairing: Pairing, corpus: str, models: tuple[str, str]) -> Change:
    a, b = pairing.a, pairing.b
    first, second = pairing.measure(a, models[0]), pairing.measure(b, models[1])
    difference, low, high, p = pairing.jackknife.test(second - first).tolist()
    seeds = len(a.scored.runs[models[0]]), len(b.scored.runs[models[1]])
    if max(seeds) > 1:
        pairing.notes.append(f"Scores are means over seeds: {seeds[0]} in A and {seeds[1]} in B.")
    return Change(
        corpus, *models, pairing.metric, float(first.values[0]), float(second.values[0]),
        difference, low, high, p, p, len(a.keys), *seeds,
        " ".join(a.scored.marks), " ".join(b.scored.marks),
    )  # fmt: skip


def compare(
    a: Source,
    b: Source,
    models: str | Sequence[str] = (),
    *,
    metric: str | None = None,
    shared_only: bool = False,
) -> Differences:
    """B minus A. Each is a folder of results, a DVC experiment or revision, or an Evaluation.

    `models` are names, or pairs such as "svm=gmm". With `shared_only`, utterances that only one
    side scored are left out, and not refused.
    """
    chosen = [models] if isinstance(models, str) else models
    first, second = read_result(a), read_result(b)
    changes: list[Change] = []
    notes: list[str] = []
    corpora = _pairs(first, second, "corpus", "Evaluate both on the same corpus.", notes)
    for ours, theirs in corpora:
        corpus = " / ".join(dict.fromkeys([ours, theirs]))
        prefix = f"{corpus}: " * (len(corpora) > 1)
        try:
            pairing = Pairing(
                Side("A", first[ours]), Side("B", second[theirs]), metric, shared_only
            )
            changes += [_change(pairing, corpus, pair) for pair in _models(pairing, chosen)]
        except IntonaError as error:
            raise IntonaError(f"Cannot compare on {corpus}. {error}") from None
        size = f"{counted(len(pairing.a.keys), 'utterance')}. {pairing.description}"
        notes += [prefix + note for note in dict.fromkeys([size, *pairing.notes])]
    if len(changes) > 1:
        notes.append(f"p is corrected for the {len(changes)} tests. The intervals are not.")
    corrected = zip(changes, holm([change.p for change in changes]), strict=True)
    x, y = (f"{s.manifest.name} in memory" if isinstance(s, Evaluation) else s for s in (a, b))
    target = f" of {pairing.a.target}" * pairing.a.scored.numeric
    title = f"{pairing.scoring.titles[pairing.metric]}{target}, from A = {x} to B = {y}"
    return Differences(title, tuple(c._replace(p_holm=p) for c, p in corrected), tuple(notes))
