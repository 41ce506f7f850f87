import dataclasses
import hashlib
import http.server
import stat
import threading
import zipfile
from types import SimpleNamespace

import pytest

from intona.corpus import download
from intona.corpus.download import unpack
from intona.corpus.ingest import ingest
from intona.corpus.known import KNOWN, Download
from intona.runtime.errors import IntonaError
from intona.settings import load_config


@pytest.fixture
def site(record, tmp_path, monkeypatch, empty_cache):
    """A loopback server that stands in for EmoDB's."""
    root = record("03a01Fa.wav", "08a01Wa.wav")
    with zipfile.ZipFile(tmp_path / "emodb.zip", "w") as archive:
        for path in root.iterdir():
            archive.write(path, f"some/depth/{path.name}")
    body = (tmp_path / "emodb.zip").read_bytes()
    state = SimpleNamespace(body=body, status=200, requests=0)

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            state.requests += 1
            refused = self.headers["User-Agent"].startswith("python-requests")  # As by Zenodo.
            self.send_response(403 if refused else state.status)
            self.end_headers()
            self.wfile.write(state.body)

        def log_message(self, *args):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        url = f"http://127.0.0.1:{server.server_port}/emodb.zip"
        source = Download(url, f"md5:{hashlib.md5(body).hexdigest()}", len(body))
        monkeypatch.setitem(KNOWN, "emodb", dataclasses.replace(KNOWN["emodb"], download=source))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        state.config = load_config([f"corpus.emodb.path={tmp_path / 'local'}"])
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield state
        server.shutdown()


def test_an_absent_corpus_is_downloaded_once(site, empty_cache):
    manifest = ingest("emodb", site.config)
    assert [u.emotion for u in manifest.utterances] == ["happiness", "anger"]
    assert manifest.roots["emodb"].is_relative_to(empty_cache)
    assert (ingest("emodb", site.config), site.requests) == (manifest, 1)


def test_a_local_folder_is_preferred(site, tmp_path):
    (tmp_path / "voices").rename(tmp_path / "local")
    assert (ingest("emodb", site.config).roots["emodb"], site.requests) == (tmp_path / "local", 0)


@pytest.mark.parametrize(
    ("status", "body", "message"),
    [(404, b"", "404"), (200, b"other bytes", "checksum"), (200, bytes(30_000), "published size")],
    ids=["absent", "changed", "oversized"],
)
def test_a_failed_download_leaves_nothing_and_can_be_repeated(
    site, empty_cache, status, body, message
):
    good = site.body
    site.status, site.body = status, body
    with pytest.raises(IntonaError, match=rf"{message}.*corpus\.emodb\.path"):
        ingest("emodb", site.config)
    assert not [path for path in (empty_cache / "corpora").iterdir() if path.is_dir()]
    site.status, site.body = 200, good
    assert len(ingest("emodb", site.config).utterances) == 2


@pytest.mark.parametrize("name", ["../x.wav", "a/../../x.wav", "..\\x.wav", "{}/x.wav", "link"])
def test_an_archive_cannot_leave_its_folder(tmp_path, name):
    member = zipfile.ZipInfo(name.format(tmp_path))
    member.external_attr = (stat.S_IFLNK if name == "link" else stat.S_IFREG) << 16
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("fine.wav", "x")
        archive.writestr(member, "..")
    with pytest.raises(IntonaError, match="out of its folder"):
        unpack(tmp_path / "a.zip", tmp_path / "out")
    assert [path.name for path in tmp_path.iterdir()] == ["a.zip"]


@pytest.mark.parametrize("limit", ["MAX_ARCHIVE_BYTES", "MAX_ARCHIVE_FILES"])
def test_an_archive_past_a_limit_is_not_unpacked(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(download, limit, 1)
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.wav", "x")
        archive.writestr("b.wav", "x")
    with pytest.raises(IntonaError, match="over the limit"):
        unpack(tmp_path / "a.zip", tmp_path / "out")
    assert not (tmp_path / "out").exists()
