"""Each paper's own system, as values for keys of params.yaml.

What a paper does not have is switched off. What it needs and does not give, such as a layer's
width or a learning rate, keeps its everyday value. The table on each paper's page has the reasons.
"""

import functools
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from intona.config.schema import Config
from intona.config.spaces import described, written
from intona.runtime.errors import log


@dataclass(frozen=True)
class Paper:
    title: str  # As a sentence names it.
    settings: dict[str, Any]  # By dotted key, typed as in a loaded Config.
    caveat: str  # A deviation that the settings do not show.


_PLAIN = {
    "audio.normalize_level": False,
    "audio.trim_silence": False,
    "audio.detector": "energy",  # Unless it trims, it leaves the recording whole.
    "adapt.speaker": False,
    "select.groups": (),
    "select.columns": (),
}
_PLAIN_TRAINING = {
    "raters.train_on": "majority",
    "model.weight_decay": 0.0,
    "model.label_smoothing": 0.0,
    "model.dropout": 0.0,
    "model.balance": "none",
    "model.retrain": True,  # So the scored model has trained on the whole training side.
    "augment.copies": (),
    "augment.time_mask": 0.0,
    "augment.feature_mask": 0.0,
    "augment.offset": 0.0,
    "augment.mixup": 0.0,
}

PAPERS = {
    "tibetan": Paper(
        "the GCN and Bi-LSTM of Chen et al. (2024)",
        {
            "models": ("gcn_bilstm",),
            "bundle.model": "gcn_bilstm",
            "split.protocol": "random",
            "split.folds": 5,
            **_PLAIN,
            "network.features": "frame35",
            "network.pool_frames": 1,
            "graph.topology": "chain",
            "graph.directed": False,
            "graph.propagation": "laplacian",
            "model.loss": "ce_center",
            "model.batch_size": 50,
            "model.min_epochs": 300,
            "model.patience": 10,
            "model.epochs": 400,  # The paper sets no limit, but the learning rate's schedule does.
            **_PLAIN_TRAINING,
        },
        "The scored fold has no part in early stopping.",
    ),
    "vietnamese": Paper(
        "the Gaussian mixtures of Dao et al. (2017)",
        {
            "models": ("gmm",),
            "bundle.model": "gmm",
            "split.protocol": "test1",
            **_PLAIN,
            "praat.gender_ceilings": True,
            "praat.moment_power": 2 / 3,
            "gmm.features": "prm87",
            "gmm.columns": (),
            "gmm.method": "em",
            "gmm.covariance": "full",
            "gmm.components": 512,
            "gmm.nuisance_directions": 0,
            "gmm.copies": (),
        },
        "A small corpus gets fewer components than gmm.components, and test1 is the paper's only "
        "if each speaker has several takes of each sentence in each emotion.",
    ),
    "ensemble": Paper(
        "the published ensemble of an RNN and a wide residual network",
        {
            "models": ("rnn", "wrn", "ensemble"),
            "bundle.model": "ensemble",
            **_PLAIN,
            "rnn.features": "frame32",
            "rnn.peepholes": True,
            "rnn.pooling": "mean",
            "wrn.groups": 4,
            "wrn.blocks": 2,
            "wrn.width": 4,
            "model.loss": "ce",
            **_PLAIN_TRAINING,
        },
        "Unlike the paper's, the upper layers are fitted on held-out outputs.",
    ),
}

# These keys as params.yaml is shipped. `dvc exp run -S` edits that file, and in Intona's repository
# it also holds the defaults, so only this copy shows what was edited. A test keeps the two equal.
EVERYDAY: dict[str, Any] = {
    "models": (
        "svm", "gmm", "lstm", "crnn", "cnn", "cnn_lstm", "gcn", "gcn_bilstm", "rnn", "wrn",
        "ensemble", "fusion",
    ),
    "bundle.model": "svm",
    "raters.train_on": "shares",
    "split.protocol": "speaker",
    "split.folds": 5,
    "adapt.speaker": False,
    "audio.normalize_level": True,
    "audio.trim_silence": True,
    "audio.detector": "silero",
    "praat.moment_power": 2,
    "praat.gender_ceilings": False,
    "select.groups": (),
    "select.columns": (),
    "graph.topology": "chain",
    "graph.directed": False,
    "graph.propagation": "kipf",
    "model.loss": "ce",
    "model.epochs": 40,
    "model.min_epochs": 30,
    "model.patience": 10,
    "model.batch_size": 16,
    "model.weight_decay": 0.05,
    "model.label_smoothing": 0.1,
    "model.dropout": 0.2,
    "model.balance": "weights",
    "model.retrain": False,
    "augment.copies": ("noise", "channel", "speed"),
    "augment.time_mask": 0.1,
    "augment.feature_mask": 0.1,
    "augment.offset": 0.3,
    "augment.mixup": 0,
    "network.features": "frame35",
    "network.pool_frames": 4,
    "rnn.features": "frame32",
    "rnn.peepholes": False,
    "rnn.pooling": "mean",
    "wrn.groups": 3,
    "wrn.blocks": 1,
    "wrn.width": 1,
    "gmm.features": "prm87",
    "gmm.columns": (),
    "gmm.components": 256,
    "gmm.method": "map",
    "gmm.covariance": "diagonal",
    "gmm.nuisance_directions": 6,
    "gmm.copies": ("speed",),
}  # fmt: skip
WHAT_RUNS = ("models", "bundle.model")  # No model's result depends on these.


def value_of(config: Config, key: str) -> Any:
    return config.searched.get(key) or functools.reduce(getattr, key.split("."), config)


def preset(config: Config) -> dict[str, Any]:
    """The settings of the paper that it names, if any."""
    return PAPERS[config.paper].settings if config.paper else {}


def changed(config: Config) -> dict[str, Any]:
    """Its values for those keys where its paper has another."""
    values = {key: value_of(config, key) for key in preset(config)}
    return {key: value for key, value in values.items() if value != preset(config)[key]}


def deviations(config: Config) -> list[str]:
    """Such as `model.batch_size=32 (paper: 50)`."""
    return [
        f"{key}={(described if key in config.searched else written)(value)} "
        f"(paper: {written(preset(config)[key])})"
        for key, value in changed(config).items()
        if key not in WHAT_RUNS
    ]


def statement(config: Config, models: Iterable[str] = ()) -> str:
    """The sentence that goes with these models' results under a paper. Without one, it is empty."""
    if not config.paper:
        return ""
    found = deviations(config)
    ending = f"except for {', '.join(found)}" if found else "with none changed"
    paper = PAPERS[config.paper]
    origin = f"the preset {config.paper}, for {paper.title}"
    text = f"The settings are those of {origin}, {ending}. {paper.caveat}"
    if others := [name for name in models if name not in paper.settings["models"]]:
        text += f" That system is {paper.settings['bundle.model']}, not {' or '.join(others)}."
    return text


def say_paper(config: Config) -> None:
    """Before a run, name what the paper has set, and what the user has set otherwise."""
    if not config.paper:
        return
    own = {k: v for k, v in preset(config).items() if v != EVERYDAY[k] and k not in changed(config)}
    log.info(
        f"paper={config.paper} sets {', '.join(f'{k}={written(v)}' for k, v in own.items())}. "
        "To keep a key's value from params.yaml, list it in paper_except."
    )
    if found := deviations(config):
        log.info(f"Not as in the paper: {', '.join(found)}.")
