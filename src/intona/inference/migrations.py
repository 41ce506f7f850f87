"""The bundle.json of earlier formats, brought up to today's. The weights need no change."""

from typing import Any

_NETWORKS = ("lstm", "crnn", "cnn", "cnn_lstm", "gcn", "gcn_bilstm", "rnn", "wrn")
_ENCODERS = ("whisper_base", "whisper_small", "whisper_large")
_MODELS_1 = (*_NETWORKS, *_ENCODERS, "gmm", "ensemble", "svm", "fusion")
_FEATURES_1 = ("frame35", "prm87", "spectrogram", "statistics", *_ENCODERS)
# Newer settings, with the values that bundles of format 1 were trained with.
_ADDED_SINCE_1: dict[str, dict[str, Any]] = {
    "svm": {"features": "statistics"},
    "frames": {"f0_tracker": "dio"},
    "gmm": {"covariance": "diagonal"},
    "model": {"retrain": False},
    "wrn": {"groups": 3},
}


def _from_1(fields: dict[str, Any]) -> dict[str, Any]:
    """Format 1 has one set of settings for all its parts, and each is at version 1."""
    settings = dict(fields["settings"])
    for section in settings.keys() & _ADDED_SINCE_1.keys():
        settings[section] = _ADDED_SINCE_1[section] | settings[section]
    described = {"version": 1, "settings": settings}
    return fields | {
        "format_version": 2,
        "audio": {**settings["audio"], "detector": "energy"},
        "adapt": settings["adapt"],
        "models": dict.fromkeys(_MODELS_1, described),
        "features": dict.fromkeys(_FEATURES_1, described),
    }


_STEPS = {1: _from_1}


def migrated(fields: dict[str, Any]) -> dict[str, Any]:
    while step := _STEPS.get(fields["format_version"]):
        fields = step(fields)
    return fields
