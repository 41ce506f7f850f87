"""Many recordings on the page: the list, its progress, and saving it."""

import csv
import io
import re
import shutil

from bundled import files
from playwright.sync_api import expect

from intona.runtime.outputs import csv_text


def table(path):
    return list(csv.DictReader(io.StringIO(path.read_bytes().decode(), newline="")))


def test_files_dropped_together_give_a_list_that_can_be_saved(
    page, drop, saved, recognizer, tmp_path
):
    (tmp_path / "bad.wav").write_text("no audio")
    drop(*files()[:2], tmp_path / "bad.wav", *files()[2:5])
    expect(page.locator("#tally")).to_have_text("5 of 6 recordings analysed")
    rows = table(saved())
    bad = rows.pop(2)
    assert (bad["predicted"], bad["note"][:18]) == ("", "bad.wav is damaged")
    for row, file in zip(rows, files()[:5], strict=True):
        result = recognizer.predict(file)
        assert (row["path"], row["predicted"], row["note"]) == (file.name, result.predicted, "")
        assert {k: float(row[f"p_{k}"]) for k in recognizer.labels} == result.probabilities
        assert (row["model"], row["marks"]) == ("svm-bundle", "synthetic")


def test_the_keyboard_moves_through_the_list_and_removes_from_it(page):
    page.set_input_files("#file", files()[:2])
    expect(page.locator("#tally")).to_have_text("2 of 2 recordings analysed")
    page.get_by_role("radio", checked=True).press("ArrowDown")
    expect(page.locator("#name")).to_have_text(files()[1].name)
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".title")).to_have_text([files()[0].name])
    expect(page.locator("#name")).to_have_text(files()[0].name)
    page.keyboard.press("Enter")
    expect(page.locator("#work")).to_be_hidden()
    expect(page.locator("#choose")).to_be_focused()


def test_saved_text_stays_text_as_in_every_other_table(page, site, relabelled, saved):
    page.set_input_files("#file", files()[0])
    expect(page.locator("#predicted")).to_have_text("anger")
    site.start(relabelled("@second", {"anger": "=1+1"}))
    names = ["=1+1", "+a", "-1.5", "-b.wav", "@c", "\td", 'e,"f"\ng', "giận.wav"]
    clip = {"mimeType": "audio/wav", "buffer": files()[0].read_bytes()}
    page.set_input_files("#file", [{"name": name, **clip} for name in names])
    expect(page.locator("#tally")).to_have_text("9 of 9 recordings analysed")
    first, *rows = table(saved())
    written = csv.reader(io.StringIO(csv_text([name] for name in names)))
    assert [[row["path"]] for row in rows] == list(written)
    assert [rows[0][key] for key in ("path", "predicted", "model")] == ["'=1+1"] * 2 + ["'@second"]
    assert (first["p_=1+1"], rows[0]["p_anger"]) == ("", "")
    assert first["p_anger"] == rows[0]["p_=1+1"]
    assert first["bundle"] != rows[0]["bundle"]


def test_a_dropped_folder_gives_its_recordings_and_names_the_rest(page, drop, tmp_path):
    (tmp_path / "clips" / "deep").mkdir(parents=True)
    (tmp_path / "nothing").mkdir()
    for name in ("10.wav", "2.WAV", "deep/3.wav", ".hidden.wav", "notes.txt"):
        shutil.copy(files()[0], tmp_path / "clips" / name)
    drop(tmp_path / "clips", tmp_path / "nothing")
    expect(page.locator("#tally")).to_have_text("3 of 3 recordings analysed")
    expect(page.locator(".title")).to_have_text(["clips/2.WAV", "clips/10.wav", "clips/deep/3.wav"])
    expect(page.locator("#notice")).to_contain_text(re.compile("1 file .*clips/notes.txt"))
    expect(page.locator("#notice")).to_contain_text("The folder nothing holds no recordings")


def test_a_large_folder_is_read_to_its_end(page, drop, tmp_path):
    shutil.copy(files()[0], tmp_path / "a.wav")
    for number in range(150):
        (tmp_path / f"{number}.txt").touch()
    drop(tmp_path)
    expect(page.locator("#notice")).to_contain_text("Left out 150 files")


def test_an_analysis_shows_progress_and_stops_when_cancelled(page, gate, talk, recognizer):
    page.set_input_files("#file", talk)
    expect(page.locator("#basis")).to_have_text(re.compile(r"Analysing, 0:0[23] of 0:15"))
    assert 0.1 < page.get_by_role("progressbar").evaluate("bar => bar.value") < 0.3
    with page.expect_event("requestfailed"):
        page.get_by_role("button", name="Cancel", exact=True).press("Enter")
    expect(page.locator(".outcome")).to_have_text("Cancelled")
    expect(page.get_by_role("button", name="Try again")).to_be_focused()
    with page.expect_response("**/model"):  # By then the server has seen the first request go.
        page.set_input_files("#file", files()[0])
    gate.opened.set()
    expect(page.locator("#predicted")).to_have_text("anger")
    assert gate.stretches == 2 + 1, "two of the first recording's five, and the second's one"
    expect(page.locator(".outcome").first).to_have_text("Cancelled")


def test_all_can_be_cancelled_and_taken_up_again(page, gate, talk, saved):
    page.set_input_files("#file", [talk, *files()[:2]])
    expect(page.locator(".outcome")).to_have_text([re.compile("Analysing,"), "Waiting", "Waiting"])
    page.get_by_role("button", name="Cancel all").click()
    assert [row["note"] for row in table(saved())] == ["Cancelled"] * 3
    assert gate.stretches == 1
    gate.opened.set()
    page.get_by_role("button", name="Retry the rest").click()
    expect(page.locator("#tally")).to_have_text("3 of 3 recordings analysed")
