"""A report and a study's page with as many and as long names as users have."""

from dataclasses import replace

import numpy as np
from made_up import made_up

from intona.report.charts import Heading, grouped_bars, line_chart, signed_map
from intona.report.page import Folded, Section, write_page
from intona.report.tabular import Table, with_interval
from intona.report.timeline import timeline_figure

NAMES = (
    "Nguyễn Thị Phương Thảo, giọng miền Bắc, buổi thu thứ nhất",
    "Nguyễn Thị Phương Thảo, giọng miền Bắc, buổi thu thứ hai",
    "中央民族大学少数民族语言文学系第一录音室发音人甲",
    "中央民族大学少数民族语言文学系第一录音室发音人乙",
    "བསྟན་འཛིན་བཀྲ་ཤིས་རྣམ་རྒྱལ་དབང་ཕྱུག་རྡོ་རྗེ་ཚེ་རིང་སྒྲོལ་མ་",
    "ความรู้สึกโกรธเกรี้ยวอย่างรุนแรงที่สุดเท่าที่เคยมีมาในชีวิต",
)
EMOTIONS = (
    *("admiration", "amusement", "anger", "anxiety", "awe", "boredom", "calm", "confusion"),
    *("contempt", "contentment", "disappointment", "disgust", "embarrassment", "excitement"),
    *("fear", "guilt", "joy", "neutral", "pride", "sadness", "surprise"),
)
MODELS = {"whisper_small": 3.0, "gcn_bilstm": 2.5, "svm": 2.0}
VERDICTS = ("holds", "fails", "undecided", "not testable")

# The texts whose ink leaves their figure or meets another's. Turned text has a turned box.
MISPLACED_TEXT = """() => [...document.querySelectorAll('svg')].flatMap(svg => {
    const pen = new OffscreenCanvas(1, 1).getContext('2d'), view = svg.viewBox.baseVal;
    const boxes = [...svg.querySelectorAll('text, tspan')].flatMap(node => {
        const text = node.firstChild?.data?.trim(), style = getComputedStyle(node);
        if (!text) return [];
        pen.font = `${style.fontWeight} ${style.fontSize} ${style.fontFamily}`;
        const ink = pen.measureText(text), {x, y} = node.getStartPositionOfChar(0);
        const owner = node.closest('text');
        const turn = owner.transform.baseVal.consolidate()?.matrix ?? new DOMMatrix();
        const left = x - ink.actualBoundingBoxLeft, right = x + ink.actualBoundingBoxRight;
        const top = y - ink.actualBoundingBoxAscent, bottom = y + ink.actualBoundingBoxDescent;
        const corners = [[left, top], [right, top], [right, bottom], [left, bottom]];
        return [{text, corners: corners.map(p => new DOMPoint(...p).matrixTransform(turn))}];
    });
    const apart = (a, b) => [[1, 0], [0, 1], [1, 1], [1, -1]].some(([u, v]) => {
        const [p, q] = [a, b].map(box => box.corners.map(c => u * c.x + v * c.y));
        return Math.max(...p) <= Math.min(...q) || Math.max(...q) <= Math.min(...p);
    });
    return boxes.filter((a, i) =>
        a.corners.some(c => c.x < 0 || c.y < 0 || c.x > view.width || c.y > view.height)
        || boxes.slice(0, i).some(b => !apart(a, b))).map(a => a.text);
})"""


def named_evaluation(labels, models=MODELS):
    evaluation = made_up(models, labels, takes=2)
    rows = [replace(u, speaker=NAMES[int(u.speaker)]) for u in evaluation.manifest.utterances]
    return replace(evaluation, manifest=replace(evaluation.manifest, utterances=tuple(rows)))


def write_study(out):
    claim = "A graph network with a Bi-LSTM beats each of the other networks by a clear margin"
    header = ["Claim", "Protocol", "Needs", *with_interval("Difference", "Low", "High"), "Verdict"]
    rows = [
        (claim, "random (speaker-dependent), sum aggregation", "-1.5 to 10", -20.1, -31.2, -10.3, v)
        for v in VERDICTS
    ]
    wide = [f"model_{i}" for i in range(30)]
    values = np.linspace(-1.2, 0.9, 18).reshape(6, 3)
    spans = [(0, 1, dict.fromkeys(NAMES, 1 / 6))]
    blocks = [
        Table("claims", "Claims", header, rows, "mine", digits=1),
        grouped_bars(Heading("bars", NAMES[4] * 2), NAMES, {n: [1] * 6 for n in NAMES[4:]}, "UAR"),
        line_chart(
            Heading("lines", "Lines", NAMES[2] * 3),
            {NAMES[0] * 2: ([2, 4, 8], [1, 2, 3]), NAMES[2]: ([4], [1])},
            NAMES[5] * 2,
            NAMES[0],
            bands={NAMES[0] * 2: ([0, 1, 2], [2, 3, 5]), NAMES[2]: ([0.5], [1.5])},
        ),
        signed_map(Heading("signs", "Signs"), NAMES, EMOTIONS[:3], values, abs(values) > 0.3, 1),
        timeline_figure(spans, NAMES),
        Folded(
            "Outer",
            [Folded("Inner", [Table("wide", "Wide", ["Row", *wide], [["a", *range(7000, 7030)]])])],
        ),
        Table("paths", "Paths", ["Path", "n"], [["/a_very/long-path" * 9 + "W" * 60, 1]] * 12),
    ]
    return write_page("Study", [Section("Claims", blocks)], out)
