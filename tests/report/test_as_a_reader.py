"""Pages as their readers get them: e-mailed alone, on a laptop, on paper, and pasted into LaTeX."""

import re
import shutil
import subprocess
import zipfile
from collections import Counter

import pytest
from crowded import EMOTIONS, MISPLACED_TEXT, NAMES, VERDICTS, named_evaluation, write_study
from made_up import made_up, made_up_ratings

from intona.report.page import Passage, Section, write_page
from intona.report.tabular import Table
from intona.report.write import write_report

UNFOLD = "document.querySelectorAll('details').forEach(d => d.open = true)"


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"needs {program}")


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    folder, one = tmp_path_factory.mktemp, {"gcn": 2.0}
    return {
        "many": write_report([named_evaluation(EMOTIONS, one)], folder("many")),
        "long": write_report([named_evaluation(NAMES)], folder("long")),
        "rated": write_report([made_up_ratings({"svm": 2, "gcn": 0.1}, raters=3)], folder("rated")),
        "study": write_study(folder("study")),
    }


@pytest.fixture(scope="module")
def tab():
    if not shutil.which("chromium"):
        pytest.skip("needs Chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        yield browser.new_page(viewport={"width": 1280, "height": 720})


def test_a_lone_copy_downloads_the_same_bytes_as_the_files(pages, tab, tmp_path):
    text = f" <b>'\"&amp;%41#?\\ \r\n\t{NAMES[4]} "
    blocks = [
        Table(NAMES[2], "Odd", ["a"], [[text]]),
        Table("long", "Long", ["a"], [[i / 7] for i in range(3000)]),
        Passage("words", text),
    ]
    odd = write_page("Title", [Section("One", blocks)], tmp_path / "odd")
    for page, links in (odd, "a[download]"), (pages["study"], "a[download$=svg] >> nth=0"):
        tab.goto(shutil.copy(page, tmp_path / "mailed.html").as_uri())
        saved = {}
        for link in tab.locator(links).all():
            with tab.expect_download() as started:
                link.click()
            if (name := started.value.suggested_filename).endswith(".zip"):
                with zipfile.ZipFile(started.value.path()) as archive:
                    saved |= {name: archive.read(name) for name in archive.namelist()}
            else:
                saved[name] = started.value.path().read_bytes()
        files = page.parent.glob("tables/[!.]*" if page == odd else "figures/bars.svg")
        assert saved == {file.name: file.read_bytes() for file in files}


@pytest.mark.parametrize("kind", ["many", "long", "rated", "study"])
def test_on_a_laptop_nothing_is_cut_or_overlaps_and_every_file_has_a_link(pages, tab, kind):
    tab.goto(pages[kind].as_uri())
    tab.evaluate(UNFOLD)
    assert tab.evaluate(MISPLACED_TEXT) == []
    cut = "all => all.filter(e => e.scrollWidth > e.clientWidth).map(e => e.textContent)"
    assert tab.locator(".scroll").evaluate_all(cut) == []
    shrunk = "all => Math.min(...all.map(svg => svg.clientWidth / svg.viewBox.baseVal.width))"
    assert tab.locator("svg").evaluate_all(shrunk) > 0.9
    offered = tab.locator("a[download]").evaluate_all("all => all.map(a => a.download)")
    assert sorted(offered) == sorted(file.name for file in pages[kind].parent.glob("*/[!.]*"))


@pytest.mark.parametrize(
    ("kind", "figures"),
    [
        ("long", ["speakers", "confusion-svm", "recall", "level", "embeddings-gcn_bilstm"]),
        ("study", ["bars", "signs", "timeline"]),
    ],
)
def test_exported_figures_have_whole_names(pages, tab, kind, figures):
    for figure in figures:
        tab.goto((pages[kind].parent / "figures" / f"{figure}.svg").as_uri())
        texts = tab.evaluate("[...document.querySelectorAll('text')].map(t => t.textContent)")
        assert all(any(name in text for text in texts) for name in NAMES), figure


@needs("pdftotext")
@pytest.mark.parametrize(
    ("kind", "paper"), [("many", "A4"), ("rated", "Letter"), ("study", "A4"), ("study", "Letter")]
)
def test_on_paper_every_column_and_folded_block_is_there(pages, tab, kind, paper):
    tab.goto(pages[kind].as_uri())
    cells = " ".join(tab.locator("th, td.n, figcaption b, svg > title").all_text_contents())
    command = ["pdftotext", "-raw", "-", "-"]
    printed = subprocess.run(command, input=tab.pdf(format=paper), capture_output=True, check=True)
    text = printed.stdout.decode()
    assert not Counter(re.findall("[0-9.]*[0-9]", cells)) - Counter(
        re.findall("[0-9.]*[0-9]", text)
    )
    unbroken = "".join(text.split())
    headings = tab.locator("th, figcaption b").all_text_contents()
    for heading in [*headings, *(VERDICTS if kind == "study" else ())]:
        assert "".join(heading.split()) in unbroken
    # A browser shrinks a page that is too wide, so check the layout at the paper's width too.
    tab.emulate_media(media="print")
    tab.set_viewport_size({"width": {"A4": 703, "Letter": 725}[paper], "height": 1000})
    beyond = "all => all.filter(e => e.getBoundingClientRect().right > innerWidth + 1).length"
    found = tab.locator("table, svg").evaluate_all(beyond)
    tab.emulate_media(media="null")
    tab.set_viewport_size({"width": 1280, "height": 720})
    assert found == 0


@needs("pdflatex")
@pytest.mark.parametrize("packages", ["booktabs", "booktabs,graphicx"])
def test_every_latex_table_fits_a_plain_article(pages, packages, tmp_path):
    models = ["svm", "svm_dynamics", "gcn_bilstm", "whisper_medium", "whisper_small", "ensemble"]
    write_report([made_up(dict.fromkeys(models, 1))], tmp_path)
    folders = [tmp_path, *(pages[kind].parent for kind in ("many", "rated", "study"))]
    files = [file for folder in folders for file in sorted(folder.glob("tables/*.tex"))]
    tables = [file.read_text("utf-8") for file in files if file.name != "methods.tex"]
    tables = [text for text in tables if text.replace("–", "").isascii()]  # As pdflatex needs.
    odd = Table("odd", "50% & more", ["a", "b"], [["[x]\\input{a_b} --" * 9, "=|<b> " * 40]] * 60)
    start = rf"\documentclass{{article}}\usepackage{{{packages}}}\begin{{document}}"
    tall = Table("tall", "More floats than LaTeX holds at once", ["n"], [[1]] * 2500)
    body = "\\clearpage\n".join([*tables, odd.latex(), tall.latex()])
    (tmp_path / "a.tex").write_text(f"{start}\n{body}\\end{{document}}", "utf-8")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "a.tex"]
    log = subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout.decode()
    assert re.findall("Overfull.*|Float too large.*", log) == []
    assert (tmp_path / "tables/models.tex").read_text("utf-8").count(r"\begin{table}") == 1
