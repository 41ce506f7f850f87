"""The examples of docs/plugins.md, written out as files beside a tiny corpus."""

import csv
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from bundled import files

from intona.audio.loading import RATE_HZ, load_audio

PAGE = (Path(__file__).parents[2] / "docs" / "plugins.md").read_text("utf-8")
EXAMPLES = dict(re.findall(r"```python\n# (\w+\.py)\n(.*?)```", PAGE, re.DOTALL))
FEATURES = ["loudness_sma3_amean", "slopeV0-500_sma3nz_amean", "equivalentSoundLevel_dBp"]


def write_table(path, recordings):
    """With the columns and times that openSMILE's Python package writes."""
    with path.open("w", newline="") as stream:
        csv.writer(stream).writerow(["file", "start", "end", *FEATURES])
        for file in recordings:
            x = load_audio(file)
            values = np.abs(x).mean(), np.diff(x).std() / x.std(), 20 * np.log10(x.std())
            end = f"0 days 00:00:{len(x) / RATE_HZ:09.6f}"
            csv.writer(stream).writerow([file, "0 days", end, *values])


@pytest.fixture(scope="session")
def page():
    return PAGE


@pytest.fixture(scope="session")
def examples(tmp_path_factory, session_cache):
    """Shared: `here` is a copy to change."""
    folder = tmp_path_factory.mktemp("examples")
    for name, code in EXAMPLES.items():
        (folder / name).write_text(code)
    write_table(folder / "egemaps.csv", files())
    shutil.copy(files()[0], folder / "clip.wav")
    write_table(folder / "new.csv", [folder / "clip.wav"])
    return folder


@pytest.fixture
def here(examples, tmp_path, monkeypatch):
    monkeypatch.chdir(folder := shutil.copytree(examples, tmp_path / "work"))
    return folder
