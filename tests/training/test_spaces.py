"""Lists and ranges in the settings, and the candidates that they give."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import settings as examples
from hypothesis import strategies as st

from intona.runtime.errors import IntonaError
from intona.settings import load_config, with_overrides
from intona.training.optimiser import proposals


@pytest.mark.parametrize(
    ("key", "text", "space"),
    [
        ("model.learning_rate", "[0.004, 1e-3, 0.001]", (0.004, 0.001)),
        ("model.learning_rate", "1e-5 .. 1e-2", "1e-05..0.01"),
        ("model.weight_decay", "0..1", "0.0..1.0"),
        ("network.hidden", "16..128", "16..128"),
        ("gmm.components", "10..128", (16, 32, 64, 128)),
        ("rnn.peepholes", "[true,false]", (True, False)),
        ("svm.copies", "[[],[noise,room]]", ((), ("noise", "room"))),
        ("select.groups", "[[pitch],[]]", (("pitch",), ())),
        ("finetune.rank", "[4,8]", (4, 8)),
    ],
)
def test_a_space_is_typed_and_survives_other_changes(key, text, space):
    config = load_config([f"{key}={text}"])
    assert config.searched == with_overrides(config, ["seed=1"]).searched == {key: space}


def test_one_value_is_no_search():
    config = load_config(["model.dropout=[0.3]", "svm.copies=[noise,room]", "svm.features=a..b"])
    assert (config.searched, config.model.dropout) == ({}, 0.3)
    assert not with_overrides(load_config(["rnn.hidden=8..16"]), ["rnn.hidden=8"]).searched


def test_a_list_past_the_limit_is_refused_at_once():
    with pytest.raises(IntonaError, match="lists over 1000 values"):
        load_config({"rnn.hidden": range(1, 10**12)})


def test_python_values_and_a_file_give_spaces(tmp_path):
    (tmp_path / "p.yaml").write_text("model:\n  dropout: 0.1..0.5\n  epochs:\n  - 3\n  - 5\n")
    given = {"rnn.hidden": range(8, 25, 8), "gmm.relevance": np.array([1.5, 3])}
    assert load_config(given, tmp_path / "p.yaml").searched == {
        "gmm.relevance": (1.5, 3.0),
        "model.dropout": "0.1..0.5",
        "model.epochs": (3, 5),
        "rnn.hidden": (8, 16, 24),
    }


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        *(
            (setting, "takes one value")
            for setting in (
                *("seed=[0,1]", "split.folds=3..5", "audio.trim_silence=[true,false]"),
                *("frames.hop_ms=[5,10]", "model.device=[cpu,cuda]", "models=[[svm],[gmm]]"),
                *("finetune.depth=[[0,1],[0.5,1]]", "search.trials=[1,2]"),
            )
        ),
        ("model.dropout=[0.1,2]", "model.dropout cannot be '2'"),
        ("model.dropout=0.5..1", "model.dropout cannot be '1'"),
        ("model.dropout=0.5..0.1", "from its lower end upwards"),
        ("model.dropout=0...5", "two dots"),
        ("model.dropout=[]", r"model.dropout cannot be \[\]"),
        ("rnn.hidden=8..16.5", "valid integer"),
        ("gmm.components=9..15", "no power of two"),
        ("svm.copies=[noise,[room]]", "svm.copies must be a list"),
    ],
)
def test_a_wrong_space_is_refused(setting, message):
    with pytest.raises(IntonaError, match=message):
        load_config([setting])


def tried(spaces, trials, score=lambda values: 0, seed=0):
    source, found, scores = proposals(spaces, trials, seed), [], None
    try:
        while True:
            found += (batch := source.send(scores))
            scores = list(map(score, batch))
    except StopIteration:
        return found


@examples(max_examples=15)
@given(st.integers(1, 9), st.integers(1, 14), st.integers(0, 2**40))
def test_a_small_grid_is_whole_and_a_large_one_has_no_repeats(high, trials, seed):
    found = tried({"a": f"0..{high}", "b": ((), ("x",))}, trials, lambda v: v["a"] / 9, seed)
    pairs = {(values["a"], values["b"]) for values in found}
    assert len(pairs) == len(found) == min(trials, 2 * (high + 1))
    assert pairs <= {(a, b) for a in range(high + 1) for b in ((), ("x",))}


def test_the_optimiser_closes_in_on_a_log_scale():
    def distance(values):
        return abs(math.log10(values["rate"]) + 5)

    found = tried({"rate": "1e-06..1.0"}, 32, lambda values: 1 - distance(values) / 5)
    assert all(1e-6 <= each["rate"] == float(f"{each['rate']:.3g}") <= 1 for each in found)
    # Blind draws on a log scale have a median distance of 2, and on a linear one of 4.7.
    assert np.median([distance(values) for values in found[16:]]) < 1
