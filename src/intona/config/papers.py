"""Each paper's own system, as values for keys of params.yaml.

What a paper does not have is switched off. What it needs and does not give, such as a layer's
width or a learning rate, keeps its everyday value. The table on each paper's page has the reasons.
"""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Paper:
    title: str  # As a sentence names it.
    settings: dict[str, Any]  # By dotted key, typed as in a loaded Config.


_PLAIN = {
    "audio.normalize_level": False,
    "audio.trim_silence": False,
    "adapt.speaker": False,
}
_PLAIN_TRAINING = {
    "raters.train_on": "majority",
    "model.weight_decay": 0.0,
    "model.label_smoothing": 0.0,
    "model.dropout": 0.0,
    "model.balance": "none",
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
            "gmm.components": 512,
            "gmm.nuisance_directions": 0,
            "gmm.copies": (),
        },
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
            "wrn.blocks": 2,
            "wrn.width": 4,
            "model.loss": "ce",
            **_PLAIN_TRAINING,
        },
    ),
}
