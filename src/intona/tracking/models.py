"""Bundles as MLflow models. MLflow loads them through this module, so nothing is pickled."""

import tempfile
from pathlib import Path

from intona.inference.bundle import About, bundle_key, read_bundle
from intona.runtime.storage import atomic
from intona.tracking.connection import Connection, connect
from intona.tracking.pyfunc import LoggedModel
from intona.tracking.runs import KEY_TAG, provenance
from intona.tracking.wheel import pinned_libraries, wheel

_WHEEL_TAG = "intona.wheel"


def _load_pyfunc(path: str) -> LoggedModel:
    """The function that MLflow calls in a model's loader module."""
    return LoggedModel(Path(path))


def _is_logged(connection: Connection, key: str) -> bool:
    """Whether a finished model has this key and a wheel. What a killed attempt left is deleted."""
    client, finished = connection.client, False
    query = f"tags.`{KEY_TAG}` = '{key}'"
    for model in client.search_logged_models([connection.experiment_id], query):
        if model.status == "READY":
            finished |= _WHEEL_TAG in model.tags
        else:
            client.delete_logged_model(model.model_id)
    return finished


def _log(connection: Connection, bundle: Path, about: About, key: str) -> None:
    from mlflow import pyfunc
    from mlflow.models import Model

    client, card, (place, content) = connection.client, about.card, wheel()
    tags = provenance() | {
        KEY_TAG: key,
        _WHEEL_TAG: place,
        "corpus": ", ".join(card.corpora),
        "model": about.model,
        "target": about.target,
        "marks": ", ".join(card.all_marks),
        **({"paper": card.paper} if card.paper else {}),
    }
    logged = client.create_logged_model(connection.experiment_id, about.model, tags=tags)
    with tempfile.TemporaryDirectory() as scratch:
        pyfunc.save_model(
            str(Path(scratch) / "model"),
            loader_module=__name__,
            data_path=str(bundle.resolve()),
            mlflow_model=Model(model_id=logged.model_id),
            # Stated, as MLflow would otherwise load the model in a new process to find them.
            pip_requirements=[f"./{place}", *pinned_libraries(bool(about.encoders))],
        )
        with atomic(Path(scratch, "model", place)) as stream:
            stream.write(content)
        client.log_model_artifacts(logged.model_id, str(Path(scratch) / "model"))
    client.finalize_logged_model(logged.model_id, "READY")


def log_bundle(bundle: Path, folder: Path) -> None:
    """Log to folder/mlflow.db, or to MLFLOW_TRACKING_URI, unless this bundle is there."""
    about, key = read_bundle(bundle).about, bundle_key(bundle)
    with connect(folder) as connection:
        if not _is_logged(connection, key):
            _log(connection, bundle, about, key)
