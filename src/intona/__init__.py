"""Speech emotion recognition for small corpora, with honest evaluation."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from intona.api import evaluate, extract_features, train
    from intona.evaluation.differences import compare
    from intona.features.sets import FeatureSet
    from intona.inference.export.onnx_file import export
    from intona.inference.predicting import predict
    from intona.inference.recognizer import load
    from intona.inference.write_back import write_annotations
    from intona.models.classifier import classifier, regressor
    from intona.models.interface import Fit, Model, Output
    from intona.models.networks.declaration import network
    from intona.runtime.errors import IntonaError
    from intona.settings import load_config
    from intona.studies.questions import study_features, study_speakers

__all__ = [
    "FeatureSet",
    "Fit",
    "IntonaError",
    "Model",
    "Output",
    "classifier",
    "compare",
    "evaluate",
    "export",
    "extract_features",
    "load",
    "load_config",
    "network",
    "predict",
    "regressor",
    "study_features",
    "study_speakers",
    "train",
    "write_annotations",
]

# Imported on first use, so that `import intona` costs nothing.
_HOMES = {
    **dict.fromkeys(("evaluate", "extract_features", "train"), "api"),
    **dict.fromkeys(("Fit", "Model", "Output"), "models.interface"),
    "compare": "evaluation.differences",
    "export": "inference.export.onnx_file",
    "FeatureSet": "features.sets",
    "IntonaError": "runtime.errors",
    **dict.fromkeys(("classifier", "regressor"), "models.classifier"),
    "load": "inference.recognizer",
    "load_config": "settings",
    "network": "models.networks.declaration",
    "predict": "inference.predicting",
    **dict.fromkeys(("study_features", "study_speakers"), "studies.questions"),
    "write_annotations": "inference.write_back",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'intona' has no attribute '{name}'")
    return getattr(importlib.import_module(f"intona.{_HOMES[name]}"), name)
