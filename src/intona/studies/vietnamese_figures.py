"""The Vietnamese paper's figures and tables, under its own numbers, from this corpus's results."""

import itertools
from collections.abc import Sequence

import numpy as np

from intona.evaluation.marks import SPEAKER_DEPENDENT
from intona.evaluation.results import SHARING_SPEAKERS
from intona.evaluation.scores import per_emotion, row_shares
from intona.evaluation.statistics import pooled_confusion
from intona.features.f0_variants import F0_VARIANTS
from intona.report.charts import Heading, grouped_bars, heat_map, line_chart
from intona.report.methods import protocol_phrase
from intona.report.page import Block, Folded, Section
from intona.report.subject import about
from intona.report.tabular import Table, Value, with_interval
from intona.runtime.arrays import Floats
from intona.studies.mixture_grid import (
    PLATEAU_SIZE,
    SETS,
    TESTS,
    VARIANT_SETS,
    WITH_VARIANTS,
    WITHOUT_VARIANTS,
    Sweeps,
    cells,
)
from intona.studies.panel import corpus_title, paper_title

_SIZE_LABEL, _UAR_LABEL = "Components M", "UAR, %"
_GAIN = with_interval("Gain", "Low", "High")
# What the paper's text states of BKEmo, in percent and averaged over M: the mean of the six sets,
# prm87, and prm87's gain over prm79.
PAPER = {
    "test1": (89.21, 98.96, 10.05),
    "test2": (82.27, None, None),
    "test3": (70.35, 85.44, None),
    "test4": (66.99, 90.76, 24.32),
}


def _uar(test: Sweeps, sets: Sequence[str], sizes: Sequence[int]) -> float:
    return test.panel.score(*cells(sets, sizes))[0]


def _data(tests: Sequence[Sweeps]) -> str:
    return corpus_title([test.panel for test in tests])


def _one_test(test: Sweeps) -> Section:
    evaluation, room, name = test.panel.evaluation, test.room, test.panel.protocol
    labels, data, index = evaluation.manifest.labels, about(evaluation), TESTS.index(name)

    def figure(number: int, title: str) -> Heading:
        return Heading(f"figure-{number}", f"Figure {number}: {title}", data)

    def by_emotion(
        title: str, caption: str, first: str, names: Sequence[str], shares: Floats
    ) -> Table:
        rows = [(n, *row) for n, row in zip(names, (100 * shares).tolist(), strict=True)]
        return Table(title, caption, [first, *labels], rows, data, digits=1)

    curves = {s: (room.sizes, [_uar(test, [s], [size]) for size in room.sizes]) for s in SETS}
    grid: list[list[Value]] = [[m, *(_uar(test, [s], [m]) for s in SETS)] for m in room.sizes]
    grid += [[f"{size}: too large", *[None] * len(SETS)] for size in room.too_large]
    # Every M scores the same utterances, so the recall of the summed counts is the mean recall.
    counts = [sum(pooled_confusion(evaluation, c) for c in cells([s], room.sizes)) for s in SETS]
    recalls = per_emotion(np.array(counts))["recall"]
    matrix = pooled_confusion(evaluation, *cells([WITH_VARIANTS], [room.fixed_size]))
    shares = row_shares(matrix)
    confusion = f"Table {index + 4}: {WITH_VARIANTS} at M = {room.fixed_size}, % of each row"
    recall = "recall by set and emotion, mean over M, %"
    (fold,) = evaluation.folds
    blocks: list[Block] = [
        f"{protocol_phrase(evaluation)}: {len(fold.train):,} utterances train and "
        f"{len(fold.test):,} are scored. {room.shortage if room.too_large else ''}",
        line_chart(
            figure(2 * index + 1, "UAR by set and M"), curves, _SIZE_LABEL, _UAR_LABEL, log_x=True
        ),
        heat_map(figure(2 * index + 2, recall), SETS, labels, recalls),
        heat_map(
            Heading(f"confusion-{name}", confusion, data),
            labels,
            labels,
            shares,
            "actual",
            "predicted",
        ),
        Folded(
            "Tables",
            [
                Table(f"uar-{name}", "UAR by M and set, in percent", ["M", *SETS], grid, data, 1),
                by_emotion(f"recall-{name}", recall.replace("r", "R", 1), "Set", SETS, recalls),
                by_emotion(f"confusion-{name}", confusion, "Actual", labels, shares),
            ],
        ),
    ]
    return Section(f"Test {index + 1}", blocks)


def _all_tests(tests: Sequence[Sweeps]) -> Section:
    data = _data(tests)
    by_set = {t.panel.title: [_uar(t, [s], t.room.sizes) for s in SETS] for t in tests}
    by_size = {
        t.panel.title: (t.room.sizes, [_uar(t, SETS, [size]) for size in t.room.sizes])
        for t in tests
    }
    sets = [
        (t.panel.title, s, *t.panel.score(*cells([s], t.room.sizes))) for t in tests for s in SETS
    ]
    steps = [
        (t.panel.title, small, large, *t.panel.gain(cells(SETS, [large]), cells(SETS, [small])))
        for t in tests
        for small, large in itertools.pairwise(t.room.sizes)
    ]
    limits = [
        (t.panel.title, t.room.scarcest, t.room.frames, t.room.sizes[-1], t.room.asked[-1])
        for t in tests
    ]
    nine = Heading("figure-9", "Figure 9: UAR by set, mean over M", data)
    ten = Heading("figure-10", "Figure 10: UAR by M, mean over the sets", data)
    blocks: list[Block] = [
        "The paper's recognition score is the mean of the emotions' recalls, which is UAR. A mean "
        "over M covers the sizes that each test has the data for. No M is picked by its score: "
        f"the confusion tables and Figure 11 use {PLATEAU_SIZE}, or the largest M that fits.",
        Table(
            "sizes",
            "The largest M that each test has the data for",
            ["Test", "Scarcest emotion", "Its training frames", "Largest M run", "Largest M asked"],
            limits,
            data,
        ),
        grouped_bars(nine, SETS, by_set, _UAR_LABEL, limits=(0, 100), digits=1),
        line_chart(ten, by_size, _SIZE_LABEL, _UAR_LABEL, log_x=True),
        Folded(
            "Tables",
            [
                Table(
                    "sets",
                    "UAR in percent, mean over M",
                    ["Test", "Set", *with_interval("UAR", "Low", "High")],
                    sets,
                    data,
                    1,
                ),
                Table(
                    "doublings",
                    "Points of UAR gained by doubling M, mean over the sets",
                    ["Test", "From M", "To M", *_GAIN],
                    steps,
                    data,
                    digits=1,
                ),
            ],
        ),
    ]
    return Section("All tests", blocks)


def _variants(tests: Sequence[Sweeps]) -> Section:
    data, names = _data(tests), (WITHOUT_VARIANTS, *VARIANT_SETS)
    series = {
        f"{t.panel.title}, M = {t.room.fixed_size}": [
            _uar(t, [n], [t.room.fixed_size]) for n in names
        ]
        for t in tests
    }
    rows = []
    for test, (variant, name) in itertools.product(
        tests, zip(F0_VARIANTS, VARIANT_SETS, strict=True)
    ):
        panel, size = test.panel, test.room.fixed_size
        own, base = cells([name], [size]), cells([WITHOUT_VARIANTS], [size])
        rows.append((panel.title, size, variant, panel.score(*own)[0], *panel.gain(own, base)))
    heading = Heading("figure-11", f"Figure 11: {WITHOUT_VARIANTS} plus one F0 variant", data)
    header = ["Test", "M", "Variant", "UAR", *_GAIN]
    caption = f"One F0 variant added to {WITHOUT_VARIANTS}, in percent"
    blocks: list[Block] = [
        grouped_bars(
            heading, ["none", *F0_VARIANTS], series, _UAR_LABEL, limits=(0, 100), digits=1
        ),
        Folded("Table", [Table("f0-variants", caption, header, rows, data, digits=1)]),
    ]
    return Section("F0 variants", blocks)


def _reference(tests: Sequence[Sweeps]) -> Section:
    paper = paper_title("BKEmo", tests[0].panel.evaluation.manifest)
    rows: list[Sequence[Value]] = []
    for test in tests:
        name, sizes = test.panel.protocol, test.room.sizes
        best, base = (_uar(test, [s], sizes) for s in (WITH_VARIANTS, WITHOUT_VARIANTS))
        theirs = f"{name} ({SPEAKER_DEPENDENT})" if name in SHARING_SPEAKERS else name
        rows.append((test.panel.title, _data(tests), _uar(test, SETS, sizes), best, best - base))
        rows.append((theirs, paper, *PAPER[name]))
    header = ["Test", "Source", "All sets", WITH_VARIANTS, f"Gain over {WITHOUT_VARIANTS}"]
    blocks: list[Block] = [
        "The paper's scores are for reference only. A dash stands where its text gives no number.",
        Table("paper", "UAR in percent, mean over M", header, rows, digits=1),
    ]
    return Section("The paper's scores", blocks)


def sections(tests: Sequence[Sweeps]) -> list[Section]:
    return [_all_tests(tests), *map(_one_test, tests), _variants(tests), _reference(tests)]
