"""The models by name, and what each one reads."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from intona.config.schema import Config
from intona.runtime.errors import IntonaError, unknown
from intona.features.sets import Request


@dataclass(frozen=True)
class Entry:
    module: str  # Under intona.models.
    sections: tuple[str, ...]  # Of params.yaml. Only these make it train again.
    features: Callable[[Config], str] | None = None
    copies: Callable[[Config], tuple[str, ...]] = lambda config: ()
    members: Callable[[Config], tuple[str, ...]] = lambda config: ()


def _network(module: str, sections: tuple[str, ...], features: Callable[[Config], str]) -> Entry:
    sections = ("model", "augment", *sections)
    return Entry(f"networks.{module}", sections, features, lambda c: c.augment.copies)


def _encoder(name: str) -> Entry:
    return Entry("ridge", ("encoder",), lambda c: name, lambda c: c.encoder.copies)


_TIBETAN = _network("tibetan", ("network",), lambda c: c.network.features)
_GRAPH = _network("tibetan", ("network", "graph"), lambda c: c.network.features)

MODELS = {
    "lstm": _TIBETAN,
    "crnn": _TIBETAN,
    "cnn": _TIBETAN,
    "cnn_lstm": _TIBETAN,
    "gcn": _GRAPH,
    "gcn_bilstm": _GRAPH,
    "gmm": Entry("gmm", ("gmm",), lambda c: c.gmm.features, lambda c: c.gmm.copies),
    "rnn": _network("rnn", ("rnn",), lambda c: c.rnn.features),
    "wrn": _network("wrn", ("wrn",), lambda c: "spectrogram"),
    "ensemble": Entry("ensemble", (), members=lambda c: ("rnn", "wrn")),
    "svm": Entry("svm", ("svm",), lambda c: "statistics", lambda c: c.svm.copies),
    "fusion": Entry("fusion", ("fusion",), members=lambda c: c.fusion.members),
    "whisper_base": _encoder("whisper_base"),
    "whisper_small": _encoder("whisper_small"),
    "whisper_large": _encoder("whisper_large"),
}


def entry_of(model: str) -> Entry:
    if model not in MODELS:
        raise unknown("model", model, MODELS)
    return MODELS[model]


def with_members(
    models: tuple[str, ...], config: Config, within: tuple[str, ...] = ()
) -> list[str]:
    """The models and all that they combine, each once and after its members."""
    ordered: list[str] = []
    for model in models:
        if model in within:
            raise IntonaError(f"{model}.members cannot include {model} itself.")
        ordered += [*with_members(entry_of(model).members(config), config, (*within, model)), model]
    return list(dict.fromkeys(ordered))


def requests_of(model: str, config: Config) -> list[Request]:
    """The features that a model itself trains on: clean first, then the altered copies."""
    entry = entry_of(model)
    if entry.features is None:
        return []
    return [Request(entry.features(config), c) for c in dict.fromkeys(("", *entry.copies(config)))]


def stored_requests(models: tuple[str, ...], config: Config) -> list[Request]:
    """The arrays that these models and their members need."""
    needed = {
        r.stored for model in with_members(models, config) for r in requests_of(model, config)
    }
    return sorted(needed)


def uses_graph(models: tuple[str, ...], config: Config) -> bool:
    return any("graph" in entry_of(model).sections for model in with_members(models, config))


def settings_of(model: str, config: Config) -> dict[str, Any]:
    """The sections of the settings that a model and its members train by."""
    sections = [s for name in with_members((model,), config) for s in entry_of(name).sections]
    return {section: dataclasses.asdict(getattr(config, section)) for section in sections}
