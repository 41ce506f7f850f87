"""Tables of features, as programs write them and as people save them again."""

import json

import openpyxl
import pytest
from bundled import files, tiny
from encoded import call

import intona
from intona.registry import Resolver

ROWS = [["file", "F0_amean", "slope0-500"], ["a.wav", 31.5, -0.02], ["b.wav", 28, 1200.25]]
REORDERED = "slope0-500,path,F0_amean\n-0.02,a.flac,31.5\n1200.25,b.flac,28\n"
PYTHON = """file,start,end,F0_amean,slope0-500
/elsewhere/a.wav,0 days,0 days 00:00:01.300000,31.5,-0.02
/elsewhere/b.wav,0 days,0 days 00:00:01.250000,28.0,1200.25
"""
SMILEXTRACT = """name;frameTime;F0_amean;slope0-500
'a.wav';0.000000;3.150000e+01;-2.000000e-02
'b';0.000000;2.800000e+01;1.200250e+03
"""
SPREADSHEET = """\ufeffMy features;;;;;\r
\r
;File;Emotion;Note;F0_amean;slope0-500\r
0;C:\\corpus\\a.wav;1;take 2;31,5;-0,02\r
;;;;;\r
1;C:\\corpus\\b.wav;2;;28;1200,25\r
"""


@pytest.fixture
def table(tmp_path):
    def spec(text=None, name="table.csv"):
        if text is not None:
            (tmp_path / name).write_bytes(text.encode())
        config = intona.load_config({"precomputed.own": str(tmp_path / name)})
        return Resolver(config).features("own").spec

    return spec


@pytest.mark.parametrize("form", [PYTHON, SMILEXTRACT, SPREADSHEET, REORDERED, ".xlsx", ".jsonl"])
def test_every_form_gives_the_same_features(table, tmp_path, form):
    if form == ".xlsx":
        book = openpyxl.Workbook()
        list(map(book.active.append, ROWS))
        book.save(tmp_path / "table.xlsx")
    lines = "\n".join(json.dumps(dict(zip(ROWS[0], row, strict=True))) for row in ROWS[1:])
    (tmp_path / "table.jsonl").write_text(lines)
    spec = table(name=f"table{form}") if form[0] == "." else table(form)
    assert list(spec.columns) == ROWS[0][1:]
    for name, *values in ROWS[1:]:
        assert spec.extract((tmp_path / name, None, None)).tolist() == [pytest.approx(values)]


def test_a_segment_takes_its_own_row_or_else_its_frames(table, tmp_path):
    file = tmp_path / "a.wav"
    spec = table("file,start,end,x\na.wav,0,4,1\na.wav,1,2,2\na.wav,0,2,3\n")
    assert [spec.extract((file, *at)).item() for at in ((0, 4), (1, 2), (0, 2))] == [1, 2, 3]
    with pytest.raises(intona.IntonaError, match=r"no row for the segment .* from 2 s"):
        spec.extract((file, 2, 3))
    spec = table("name;frameTime;x\n" + "".join(f"'a';{t / 10};{t}\n" for t in (3, 0, 1, 2)))
    assert spec.extract((file, None, None)).ravel().tolist() == [0, 1, 2, 3]
    assert spec.extract((file, 0.1, 0.3)).ravel().tolist() == [1, 2]


def test_recordings_of_one_name_never_share_a_row(table, tmp_path):
    anna, ben = (tmp_path / speaker / "1.wav" for speaker in ("anna", "ben"))
    for file in anna, ben:
        file.parent.mkdir()
        file.write_text(file.parent.name)
    spec = table("file,x\n/old/anna/1.wav,1\n/old/ben/1.wav,2\n")
    assert [spec.extract((file, None, None)).item() for file in (anna, ben)] == [1, 2]
    with pytest.raises(intona.IntonaError, match=r"row 2 is of .*anna.*, not .*ben"):
        table("file,x\nanna/1.wav,1\n").extract((ben, None, None))
    (spec := table("file,x\n1.wav,1\n")).extract((anna, None, None))
    with pytest.raises(intona.IntonaError, match=r"row 2 is of .*anna.*, not .*ben"):
        spec.extract((ben, None, None))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,y\n1,2\n", "no header with a column 'file'"),
        ("file,note\na.wav,fine\n", "no columns of numbers"),
        ("file,x\nb.wav,1\n", "no row for"),
        ("file,x\none/a.wav,1\ntwo/a.wav,2\n", "several paths"),
        ("name;frameTime;x\n'a';0.0;1\n'a';0.0;1\n", "twice, in rows 2 and 3"),
        ("file,x,y\na.wav,1,NaN\nb.wav,1,2\n", "row 2: y is 'NaN'"),
        ("file,x,y\na.wav,1\nb.wav,1,2\n", "row 2: y is ''"),
        ('file,x\na.wav,"1,234"\nb.wav,0.5\n', "row 2: x is '1,234'"),
        ("file,x\na.wav,1,5\n", "row 2 has more cells"),
    ],
)
def test_a_faulty_table_is_explained(table, tmp_path, text, message):
    with pytest.raises(intona.IntonaError, match=f"table.csv.* {message}"):
        table(text).extract((tmp_path / "a.wav", None, None))


def test_a_bundle_needs_a_table_with_the_same_columns(here):
    own = {"svm.features": "egemaps", "precomputed.egemaps": "egemaps.csv"}
    bundle = intona.train("demo", "svm", "model", tiny(own))
    assert "egemaps.csv" not in (bundle / "bundle.json").read_text()
    with pytest.raises(intona.IntonaError, match=r"-S precomputed\.egemaps=TABLE"):
        intona.load(bundle)
    expected = intona.load(bundle, tiny(own)).predict(files()[0])
    new = tiny({"precomputed.egemaps": "new.csv"})
    assert intona.load(bundle, new).predict("clip.wav") == expected
    (here / "new.csv").write_text((here / "new.csv").read_text().replace("loudness", "pitch"))
    with pytest.raises(intona.IntonaError, match="other columns"):
        intona.load(bundle, new)


def test_an_edited_table_is_not_answered_from_the_cache(here):
    config = tiny({"svm.features": "egemaps", "precomputed.egemaps": "egemaps.csv"})
    before = intona.evaluate("demo", ["svm"], config).runs[0].probabilities
    lines = (here / "egemaps.csv").read_text().splitlines()
    (here / "egemaps.csv").write_text("\n".join(line.rpartition(",")[0] for line in lines))
    assert (intona.evaluate("demo", ["svm"], config).runs[0].probabilities != before).any()


def test_a_table_as_wide_as_compare_is_read(table, tmp_path):
    names = [f"audSpec_Rfilt_sma_de[{i}]_percentile99.0_lpgain" for i in range(6373)]
    spec = table(f"file;{';'.join(names)}\na.wav{';1.234567e-03' * len(names)}\n")
    assert spec.extract((tmp_path / "a.wav", None, None)).shape == (1, len(names))


def test_two_channels_of_one_file_cannot_share_a_row(tmp_path):
    call(tmp_path / "call.wav")
    (tmp_path / "own.csv").write_text("file,x\ncall.wav,1\n")
    (tmp_path / "t.csv").write_text("path,emotion,channel\ncall.wav,joy,1\ncall.wav,fear,2\n")
    config = tiny({"precomputed.own": str(tmp_path / "own.csv")})
    with pytest.raises(intona.IntonaError, match=r"cannot tell the channels of call\.wav"):
        intona.extract_features(tmp_path / "t.csv", ["own"], tmp_path / "out", config)
