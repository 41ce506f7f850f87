import pytest

from intona.corpus.locate import root_of
from intona.project.sources import watch
from intona.runtime.errors import IntonaError
from intona.settings import load_config


@pytest.fixture
def project(tmp_path, monkeypatch):
    folder = tmp_path / "project"
    folder.mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setenv("DVC_ROOT", str(folder))
    return folder


def touched(*files):
    for file in files:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("sound")
    return files


def table_of(table, files):
    table.write_text("path,emotion\n" + "".join(f"{file},joy\n" for file in files))
    return table


def watched(project, source, read=()):
    """The linked folder, and the linked files."""
    watch("mine", load_config({"corpus.mine.path": str(source)}), read)
    folder, files = (project / "data/sources/mine" / name for name in ("folder", "files"))
    assert folder.exists()
    links = {file.readlink() for file in files.iterdir() if file.is_symlink()}
    return folder.readlink() if folder.is_symlink() else None, links


def test_a_table_beside_its_audio_is_watched_as_a_folder(project, tmp_path):
    table = table_of(tmp_path / "c/t.csv", touched(tmp_path / "c/a/1.wav", tmp_path / "c/b/2.wav"))
    assert watched(project, table) == (tmp_path / "c", set())


def test_a_table_is_watched_as_its_settings_read_it(project, tmp_path):
    table, _ = touched(tmp_path / "lists/t.csv", tmp_path / "sound/a/1.wav")
    table.write_text("Clip,emotion\n1,joy\n")
    entry = {"path": str(table), "audio": "../sound", "columns": {"path": "Clip"}}
    config = load_config({"corpus.mine": entry})
    watch("mine", config)
    assert (project / "data/sources/mine/folder").readlink() == root_of("mine", config)
    assert root_of("mine", config) == tmp_path / "sound"
    assert [link.readlink() for link in project.glob("data/sources/mine/files/*.link")] == [table]


def test_a_folder_that_holds_the_project_is_never_watched_whole(project, tmp_path):
    near, far = touched(project / "1.wav", tmp_path / "far/1.wav")
    table = project / "t.csv"
    assert watched(project, table_of(table, [near, far])) == (None, {table, near, far})
    assert watched(project, table_of(table, [far])) == (far.parent, {table})
    assert watched(project, table_of(table, [near])) == (None, {table, near})
    assert near.read_text() == far.read_text() == "sound"


def test_a_table_among_many_other_files_is_watched_file_by_file(project, tmp_path):
    first, *_ = touched(*(tmp_path / "home" / f"{i}.wav" for i in range(1010)))
    table = table_of(tmp_path / "home/t.csv", [first])
    assert watched(project, table) == (None, {table, first})


def test_what_dvc_would_miss_is_linked_by_file_and_what_it_trips_over_is_refused(project, tmp_path):
    own, linked = touched(tmp_path / "c/joy/1.wav", tmp_path / "other/2.wav")
    corpus = tmp_path / "c"
    (corpus / "anger").symlink_to(linked.parent)
    read = [own, corpus / "anger/2.wav"]
    assert watched(project, corpus, read) == (corpus, {linked})
    assert "anger" in (project / "data/sources/mine/files/README").read_text()
    (corpus / "broken").symlink_to(tmp_path / "gone")
    with pytest.raises(IntonaError, match="cannot watch"):  # New recordings would go unseen.
        watched(project, corpus, read)
