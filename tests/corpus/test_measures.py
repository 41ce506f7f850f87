import os
import time
from functools import partial

import pytest

from intona import extract_features
from intona.audio import loading
from intona.corpus import measures
from intona.corpus.ingest import ingest
from intona.runtime import workers
from intona.runtime.errors import IntonaError
from intona.settings import load_config

NAMES = [f"{emotion}/{i}.wav" for emotion in ("sad", "calm") for i in range(3)]


@pytest.fixture
def decoded(monkeypatch, empty_cache):
    """The names of the files that were decoded since the last call. Files settle at once."""
    seen, load_clip = [], measures.load_clip

    def spy(path, *times):
        seen.append(f"{path.parent.name}/{path.name}")
        return load_clip(path, *times)

    def take():
        time.sleep(0.03)  # Longer than a tick of the file system's clock.
        names, seen[:] = sorted(seen), []
        return names

    monkeypatch.setattr(measures, "load_clip", spy)
    monkeypatch.setattr(measures, "_SETTLED_NS", 0)
    return take


def test_only_new_and_changed_files_are_decoded_again(record, decoded):
    root, config = record(*NAMES), load_config()
    first = ingest(root, config)
    assert decoded() == sorted(NAMES)
    assert ingest(root, config) == first
    assert decoded() == []

    changed, before = root / NAMES[0], (root / NAMES[0]).stat()
    changed.write_bytes((root / NAMES[1]).read_bytes())
    os.utime(changed, ns=(before.st_atime_ns, before.st_mtime_ns))  # As `cp -p` may leave it.
    record("sad/new.wav")
    digests = {u.path: u.digest for u in ingest(root, config).utterances}
    assert decoded() == [NAMES[0], "sad/new.wav"]
    assert digests[NAMES[0]] == digests[NAMES[1]]

    changed.write_bytes(b"")
    for _ in range(2):
        with pytest.raises(IntonaError, match="is empty"):
            ingest(root, config)


def test_a_file_that_was_just_written_is_not_remembered(record, decoded, monkeypatch):
    monkeypatch.setattr(measures, "_SETTLED_NS", 60 * 10**9)
    root = record(*NAMES)
    for _ in range(2):
        ingest(root, load_config())
        assert decoded() == sorted(NAMES)


def test_a_table_s_new_times_and_labels_are_not_hidden_by_the_cache(record, decoded):
    table = record("a.wav", seconds=1) / "table.csv"
    for label, end_s in (("sad", 0.5), ("calm", 0.5), ("calm", 0.75)):
        table.write_text(f"path,emotion,start,end\na.wav,{label},0,{end_s}\n")
        (row,) = ingest(table, load_config()).utterances
        assert (row.emotion, row.duration_s) == (label, end_s)
    assert len(decoded()) == 2


def test_a_damaged_or_unwritable_cache_changes_nothing(record, decoded, empty_cache, monkeypatch):
    root = record(*NAMES)
    first = ingest(root, load_config())
    (entry,) = empty_cache.glob("measures/*")
    entry.write_bytes(entry.read_bytes().replace(b"16000", b"48000"))
    assert ingest(root, load_config()) == first
    monkeypatch.setenv("INTONA_CACHE", str(entry))
    assert ingest(root, load_config()) == first


def test_a_changed_decoder_costs_one_run(record, decoded, monkeypatch, tmp_path):
    root, config = record(*NAMES), load_config(["run.workers=1"])
    decoded()
    with monkeypatch.context() as earlier:
        earlier.setattr(loading, "_mono", lambda samples: samples[:, 0] * 0.999)
        ingest(root, config)
    with pytest.raises(IntonaError, match="Run again"):
        extract_features(root, ["spectrogram"], tmp_path / "out", config)
    extract_features(root, ["spectrogram"], tmp_path / "out", config)
    assert (tmp_path / "out" / "spectrogram" / "values.npy").exists()


def test_workers_give_the_same_manifest(record, monkeypatch):
    root = record(*NAMES)
    monkeypatch.setattr(measures, "_SETTLED_NS", 60 * 10**9)
    alone = ingest(root, load_config())
    monkeypatch.setattr(measures, "map_items", partial(workers.map_items, repay_from_s=0))
    monkeypatch.setattr(workers, "_TIMED_ITEMS", 1)
    monkeypatch.setattr(workers, "_JOB_S", 1e-9)
    assert ingest(root, load_config(["run.workers=2"])) == alone
