"""The verdicts on one paper's claims over several corpora, and their report."""

import functools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from intona.report.page import Answer, Folded, Section, write_page
from intona.report.subject import joined
from intona.report.tabular import Table, Value
from intona.runtime.errors import IntonaError
from intona.studies.claims import RULE, Comparison, Finding, claims_table, comparisons_table
from intona.studies.evidence import Evidence
from intona.studies.pooling import Estimate, pooled, spread
from intona.studies.run import headline, notes_of

METHOD = (
    "Each difference is a random-effects mean over the corpora that can measure it, with Paule "
    "and Mandel's weights and Hartung and Knapp's interval, or that of the corpora's own "
    "errors if it is wider. It speaks of corpora like these. With two it is very wide "
    "unless they agree closely, and with one it is that corpus's own."
)


def _estimates(findings: Sequence[Finding], against: str) -> list[Estimate]:
    each = (c for finding in findings for c in finding.comparisons)
    return [c.estimate for c in each if c.estimate and c.against == against]


def _behind(whole: Finding, findings: Sequence[Finding]) -> list[Estimate]:
    """The corpora's estimates of the difference that a pooled finding shows."""
    return _estimates(findings, whole.weakest.against) if whole.weakest else []


def _verdict(finding: Finding | None) -> str | None:
    if finding is None or (difference := finding.difference) is None:
        return finding.verdict if finding else None
    rival = finding.weakest if len(finding.comparisons) > 1 else None
    text = "{}: {:z.1f} [{:z.1f}, {:z.1f}]".format(finding.verdict, *difference)
    return f"{text} against {rival.against}" if rival else text


def pooled_finding(findings: Sequence[Finding]) -> Finding:
    """Each comparison is pooled on its own, so that no corpus picks its weakest rival."""
    papers = {c.against: c.paper for finding in findings for c in finding.comparisons}
    comparisons = tuple(
        Comparison(name, pooled(each) if (each := _estimates(findings, name)) else None, paper)
        for name, paper in papers.items()
    )
    used = [finding for finding in findings if finding.weakest] or findings
    marks = tuple(sorted({mark for finding in used for mark in finding.marks}))
    whole = replace(findings[0], comparisons=comparisons, marks=marks, note="")
    count = len(_behind(whole, findings))
    words = [whole.reading, count and f"{count} {'corpus' if count == 1 else 'corpora'}"]
    return replace(whole, reading=", ".join(str(word) for word in words if word))


@dataclass(frozen=True)
class Pool:
    corpora: Sequence[Evidence]
    protocol: str | None = None  # If given, the only one to show.

    @functools.cached_property
    def groups(self) -> list[dict[str, Finding]]:
        """For each check of a claim, every corpus's finding."""
        groups: dict[tuple[object, str], dict[str, Finding]] = defaultdict(dict)
        for evidence in self.corpora:
            for f in evidence.findings:
                if self.protocol in (None, f.protocol):
                    groups[(f.claim, f.reading), f.protocol][evidence.corpus] = f
        if not groups:
            raise IntonaError(f"None of these studies ran {self.protocol}. Leave --protocol out.")
        checks = list(dict.fromkeys(key[0] for key in groups))
        return [groups[key] for key in sorted(groups, key=lambda k: (checks.index(k[0]), k[1]))]

    @functools.cached_property
    def findings(self) -> list[Finding]:
        return [pooled_finding(list(group.values())) for group in self.groups]

    @property
    def marks(self) -> list[str]:
        return list(dict.fromkeys(mark for evidence in self.corpora for mark in evidence.marks))

    @property
    def title(self) -> str:
        return joined([evidence.title for evidence in self.corpora])

    @property
    def rules(self) -> list[str]:
        return [RULE, METHOD]

    @property
    def warnings(self) -> list[str]:
        lines = [f"{e.corpus}: {caveat}" for e in self.corpora for caveat in e.caveats]
        for key in dict.fromkeys(key for evidence in self.corpora for key in evidence.settings):
            values = {e.corpus: e.settings.get(key, "unset") for e in self.corpora}
            if len(set(values.values())) > 1:
                each = joined([f"{value} on {corpus}" for corpus, value in values.items()])
                lines.append(f"The studies differ in {key}: {each}.")
        return lines

    def _by_corpus(self) -> Table:
        rows = []
        for finding, group in zip(self.findings, self.groups, strict=True):
            each = _behind(finding, list(group.values()))
            cells = (_verdict(group.get(evidence.corpus)) for evidence in self.corpora)
            between = spread(each) if len(each) > 1 else None
            rows.append([finding.claim.text, finding.setting, *cells, between])
        header = ["Claim", "Protocol", *(evidence.title for evidence in self.corpora), "Spread"]
        caption = "Each corpus's verdict and the standard deviation between them, in points of UAR"
        return Table("by-corpus", caption, header, rows, digits=1)

    def scores(self) -> Table:
        rows: dict[tuple[str, str], list[Value]] = defaultdict(lambda: [None] * len(self.corpora))
        sizes: dict[str, list[int]] = defaultdict(list)
        for column, evidence in enumerate(self.corpora):
            for score in evidence.scores:
                rows[score.protocol, score.cell][column] = score.uar
                sizes[score.cell] += filter(None, [score.parameters])
        # The number of emotions changes the last layer.
        counts = {
            cell: " to ".join(f"{size:,}" for size in sorted({min(each), max(each)}))
            for cell, each in sizes.items()
            if each
        }
        titles = [evidence.title for evidence in self.corpora]
        header = ["Protocol", "Cell", *["Parameters"] * bool(counts), *titles]
        body = [[*key, *[counts.get(key[1])] * bool(counts), *row] for key, row in rows.items()]
        return Table("scores", "Every cell's UAR in percent", header, body, digits=1)

    @property
    def tables(self) -> list[Table]:
        return [claims_table(self.findings, self.title), self._by_corpus()]


def write_pooled(pool: Pool, out: Path) -> None:
    first, (claims, by_corpus) = pool.corpora[0], pool.tables
    setting = f"The {first.study} study, in the {'full' if first.full else 'quick'} setting."
    answer = Answer(
        headline(pool.findings, pool.title), [setting, *pool.rules], pool.marks, pool.warnings
    )
    comparisons = Folded("Every comparison", [comparisons_table(pool.findings, pool.title)])
    notes = [f"{e.corpus}: {note}" for e in pool.corpora for note in notes_of(e.findings)]
    sections = [
        Section("", [answer, claims, comparisons]),
        Section("By corpus", [by_corpus, Folded("Notes", notes)]),
        Section("Scores", [pool.scores()]),
    ]
    write_page(f"Intona study: {first.study} on {pool.title}", sections, out)
