"""The way to MLflow: a SQLite database in a folder, or the server in MLFLOW_TRACKING_URI."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from intona.runtime.errors import IntonaError
from intona.runtime.storage import atomic

DATABASE = "mlflow.db"
# Each of these gives way to the user's own value.
_DEFAULTS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_DISABLE_AGENT_HINT": "true",
    "MLFLOW_LOGGING_LEVEL": "WARNING",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_UV_AUTO_DETECT": "false",  # A uv.lock in the working directory is not the model's.
    # MLflow's own seven retries and two-minute timeout keep a dead server's user waiting.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "15",
}
_FIRST_CONTACT = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0", "MLFLOW_HTTP_REQUEST_TIMEOUT": "5"}


@dataclass(frozen=True)
class Connection:
    client: Any  # mlflow.MlflowClient
    uri: str
    experiment_id: str


@contextmanager
def _environment(defaults: dict[str, str]) -> Iterator[None]:
    added = defaults.keys() - os.environ.keys()
    os.environ.update({name: defaults[name] for name in added})
    try:
        yield
    finally:
        for name in added:
            os.environ.pop(name, None)


def _sqlite_uri(path: Path) -> str:
    from sqlalchemy import URL

    return URL.create("sqlite", database=path.as_posix()).render_as_string()


@contextmanager
def _database(folder: Path) -> Iterator[str]:
    """The folder's database, made if need be, for one process at a time."""
    from filelock import FileLock
    from mlflow import MlflowClient

    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / f"{DATABASE}.lock"):
        if not (folder / DATABASE).exists():
            # MLflow cannot resume its schema's migrations, so the file appears only after them.
            with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
                fresh = Path(scratch) / DATABASE
                MlflowClient(_sqlite_uri(fresh)).search_experiments()
                with atomic(folder / DATABASE) as stream:
                    stream.write(fresh.read_bytes())
        yield _sqlite_uri(folder / DATABASE)


def _experiment_id(client: Any, artifact_location: str | None) -> str:
    name = os.environ.get("MLFLOW_EXPERIMENT_NAME") or "intona"
    experiment = client.get_experiment_by_name(name)
    if experiment is None:
        return str(client.create_experiment(name, artifact_location))
    if experiment.lifecycle_stage != "active":
        raise IntonaError(
            f"The MLflow experiment '{name}' was deleted. The results are safe on disk. Set "
            "MLFLOW_EXPERIMENT_NAME to another name, or run "
            f"'mlflow experiments restore -x {experiment.experiment_id}'."
        )
    return str(experiment.experiment_id)


@contextmanager
def _opened(folder: Path, server: str | None) -> Iterator[Connection]:
    if server:
        with _environment(_DEFAULTS | _FIRST_CONTACT):
            from mlflow import MlflowClient

            client = MlflowClient(server)
            experiment_id = _experiment_id(client, None)
        with _environment(_DEFAULTS):
            yield Connection(client, server, experiment_id)
    else:
        with _environment(_DEFAULTS), _database(folder) as uri:
            from mlflow import MlflowClient

            client = MlflowClient(uri)
            yield Connection(client, uri, _experiment_id(client, (folder / "artifacts").as_uri()))


@contextmanager
def connect(folder: Path) -> Iterator[Connection]:
    """MLflow and Intona's experiment in it. Within the block, its failures become IntonaError."""
    with _environment(_DEFAULTS):  # MLflow reads some of them as it is imported.
        from mlflow.exceptions import MlflowException
        from sqlalchemy.exc import SQLAlchemyError

    folder, server = folder.resolve(), os.environ.get("MLFLOW_TRACKING_URI")
    try:
        with _opened(folder, server) as connection:
            yield connection
    except (MlflowException, SQLAlchemyError, OSError) as error:  # requests raises OSError.
        fix = (
            "Start the server, or correct or unset MLFLOW_TRACKING_URI"
            if server
            else "Mend the cause, or move the database away"
        )
        message = (
            f"Could not log to MLflow at {server or folder / DATABASE}. The results are safe on "
            f"disk. {fix}, then run the command again.\nCause: {error}"
        )
        # An address can hold a password.
        raise IntonaError(re.sub(r"://[^/\s]*@", "://", message)) from None
