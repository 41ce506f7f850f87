"""format1/ holds a bundle that Intona 0.1.0 trained on its demo, and what that release predicted.

It fuses every model that needs no download, so a change to any feature or layer shows.
"""

import json
from pathlib import Path

import pytest

import intona

FOLDER = Path(__file__).with_name("format1")


def test_a_bundle_of_format_1_predicts_what_its_release_did():
    result = intona.load(FOLDER / "bundle").predict(FOLDER / "synthetic.flac")
    expected = json.loads((FOLDER / "probabilities.json").read_bytes())
    assert result.probabilities == pytest.approx(expected, rel=1e-3)
