"""A logged bundle, as `mlflow.pyfunc.load_model` and `mlflow models serve` run it."""

import base64
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

from intona.runtime.errors import IntonaError

AUDIO_FOLDER = "INTONA_AUDIO_FOLDER"  # The variable that lets a server read one folder's files.
MAX_AUDIO_BYTES = 64 * 2**20
# MLflow does not tell a model who calls it. These are the applications of its servers.
_SERVERS = ("mlflow.pyfunc.scoring_server.app", "mlserver")


def _allowed(path: str) -> Path:
    """The file that a request names. The refusal is the same whether it exists or not."""
    if not (folder := os.environ.get(AUDIO_FOLDER)):
        raise IntonaError(
            "This server reads no paths. Send each file's bytes in base64, as 'content'. "
            f"Or start the server with {AUDIO_FOLDER} set to the folder that requests may read."
        )
    root = Path(folder).resolve()
    if "\0" in path or not (file := Path(os.path.realpath(root / path))).is_relative_to(root):
        raise IntonaError(f"{path!r} is outside {AUDIO_FOLDER}. Give a path within that folder.")
    return file


def _saved(cell: Any, file: Path) -> Path:
    """A file's bytes, as they are or in base64."""
    try:
        as_text = not isinstance(cell, bytes)
        content = base64.b64decode("".join(cell.split()), validate=True) if as_text else cell
    except ValueError, AttributeError:
        raise IntonaError(f"{file} is not base64. Encode the audio file's bytes so.") from None
    if len(content) > MAX_AUDIO_BYTES:
        raise IntonaError(f"{file} is over the limit of {MAX_AUDIO_BYTES // 2**20} MiB. Cut it.")
    file.write_bytes(content)
    return file


class LoggedModel:
    def __init__(self, bundle: Path) -> None:
        from intona.inference.recognizer import load

        self.recognizer = load(bundle)

    def _clips(self, table: Any, scratch: Path, served: bool) -> tuple[list[str], list[Path]]:
        """Each row's name and file. Beside `content`, a path is only a name."""
        if "content" in table:
            self.recognizer.check_audio_alone()
            names = (
                list(map(str, table["path"].fillna(""))) if "path" in table else [""] * len(table)
            )
            return names, [_saved(c, scratch / f"row {i}") for i, c in enumerate(table["content"])]
        if "path" not in table and table.shape[1] != 1:
            raise IntonaError("Give a list of paths, or a table with a column 'path' or 'content'.")
        names = list(map(str, table["path"] if "path" in table else table.iloc[:, 0]))
        return names, list(map(_allowed if served else Path, names))

    def _answers(self, table: Any, scratch: Path, served: bool) -> Any:
        import pandas as pd

        names, clips = self._clips(table, scratch, served)
        if self.recognizer.speaker_adapted and "speaker" not in table:
            raise IntonaError("This model is speaker-adapted: give a table with a speaker column.")
        batches: dict[tuple[str, ...], list[int]] = {}
        # pandas makes a column of numbers with gaps into floats.
        cells = table.reindex(columns=["speaker", "gender", "channel"]).astype(object).fillna("")
        for row, (speaker, gender, channel) in enumerate(cells.astype(str).to_numpy()):
            batches.setdefault((speaker, gender, channel.removesuffix(".0")), []).append(row)
        rows = {}
        for (_, gender, channel), own in batches.items():
            batch = [clips[row] for row in own]
            results = self.recognizer.predict_speaker(batch, gender=gender, channel=channel)
            for row, result in zip(own, results, strict=True):
                rows[row] = [names[row], *result.cells(self.recognizer.labels)]
        columns = ["path", *self.recognizer.columns]
        # As objects, the cells of a clip without speech stay None. NaN is not JSON.
        kind = object if served else None
        return pd.DataFrame([rows[row] for row in sorted(rows)], table.index, columns, kind)

    def predict(self, model_input: Any, params: dict[str, Any] | None = None) -> Any:
        """From paths, or a table with `path` or `content`, the table of `intona predict`."""
        import pandas as pd

        served = any(name in sys.modules for name in _SERVERS)
        table = pd.DataFrame([model_input] if isinstance(model_input, str | Path) else model_input)
        with tempfile.TemporaryDirectory() as scratch:
            try:
                return self._answers(table, Path(scratch), served)
            except IntonaError as error:
                message = str(error).replace(scratch + os.sep, "The audio in ")
        if not served:
            raise IntonaError(message)
        from mlflow.exceptions import MlflowException  # A server hides other errors' messages.

        raise MlflowException.invalid_parameter_value(message)
