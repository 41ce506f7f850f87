import base64
import hashlib
import io
import json
import os
import shutil
import socket
import subprocess
import sys
import time
import zipfile
from contextlib import suppress
from pathlib import Path

import httpx
import numpy as np
import psutil
import pytest
import soundfile
from bundled import files, svm_bundle

import intona
from intona.tracking import pyfunc
from intona.tracking.connection import connect
from intona.tracking.models import log_bundle


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """The folder of a logged model."""
    folder = tmp_path_factory.mktemp("logged")
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        log_bundle(svm_bundle(), folder)
        with connect(folder) as connection:
            assert len(connection.client.search_logged_models([connection.experiment_id])) == 1
    return next(folder.rglob("MLmodel")).parent


def encoded(content):
    return base64.encodebytes(content).decode()


def test_no_environment_asks_an_index_for_intona(model):
    needed = (model / "requirements.txt").read_text().split()
    (ours,) = [line for line in needed if "intona" in line]
    assert ours.startswith("./wheels/")
    assert f"numpy=={np.__version__}" in needed
    assert not [line for line in needed if line.startswith(("transformers", "pytest"))]
    assert (model / "conda.yaml").read_text().count("intona") == 1
    with zipfile.ZipFile(model / ours) as wheel:
        *rows, _ = wheel.read(wheel.namelist()[-1]).decode().splitlines()
        assert len(rows) == len(wheel.namelist()) - 1
        for name, checksum, _ in (row.split(",") for row in rows):
            digest = base64.urlsafe_b64decode(checksum.removeprefix("sha256=") + "=")
            assert digest == hashlib.sha256(wheel.read(name)).digest()


def test_mlflow_serves_a_bundle_from_its_own_wheel(model, tmp_path):
    site = tmp_path / "site"
    with zipfile.ZipFile(next(model.rglob("*.whl"))) as wheel:
        wheel.extractall(site)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    environment = os.environ | {
        "PYTHONPATH": str(site),
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "MLFLOW_DISABLE_TELEMETRY": "true",
    }
    environment.pop(pyfunc.AUDIO_FOLDER, None)
    where = [sys.executable, "-c", "import intona; print(intona.__file__)"]
    assert str(site) in subprocess.check_output(where, env=environment, text=True)
    serve = ["mlflow", "models", "serve", "-m", model, "-p", str(port), "--env-manager", "local"]
    server = psutil.Popen(serve, env=environment, cwd=tmp_path)
    client = httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=300, trust_env=False)

    def ask(*rows):
        return client.post("/invocations", json={"dataframe_records": rows})

    try:
        for _ in range(3000):
            assert server.poll() is None
            with suppress(httpx.ConnectError):
                client.get("/ping")
                break
            time.sleep(0.1)
        clip, silence = files()[0], io.BytesIO()
        soundfile.write(silence, np.zeros(16_000), 16_000, format="WAV")
        reply = ask(
            {"path": "a name", "content": encoded(clip.read_bytes())},
            {"content": encoded(silence.getvalue())},
        )
        spoken, silent = json.loads(reply.text, parse_constant=pytest.fail)["predictions"]
        expected = intona.load(svm_bundle()).predict(clip)
        assert (spoken["path"], spoken["predicted"]) == ("a name", expected.predicted)
        assert spoken["p_anger"] == pytest.approx(expected.probabilities["anger"], abs=1e-5)
        assert (silent["predicted"], silent["p_anger"]) == ("no_speech", None)

        playlist = f"#EXTM3U\n#EXT-X-TARGETDURATION:9\n#EXTINF:9,\n{clip}\n#EXT-X-ENDLIST\n"
        for reply, cause in [
            (ask({"path": str(clip)}), "reads no paths"),
            (client.post("/invocations", json={"inputs": [str(clip)]}), "reads no paths"),
            (ask({"content": str(clip)}), "row 0 is not base64"),
            (ask({"content": encoded(playlist.encode())}), "The audio in row 0"),
        ]:
            assert (reply.status_code, cause in reply.text) == (400, True), reply.text
    finally:
        client.close()
        for process in (*server.children(recursive=True), server):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        server.wait()


def test_a_server_may_be_given_one_folder(tmp_path, monkeypatch):
    from mlflow.exceptions import MlflowException

    (folder := tmp_path / "audio").mkdir()
    for place in folder, tmp_path:
        shutil.copy(files()[0], place / "a.wav")
    (folder / "link.wav").symlink_to(tmp_path / "a.wav")
    monkeypatch.setenv(pyfunc.AUDIO_FOLDER, str(folder))
    monkeypatch.setitem(sys.modules, "mlserver", sys)
    logged = pyfunc.LoggedModel(svm_bundle())
    assert list(logged.predict(["a.wav"])["predicted"]) == [
        logged.recognizer.predict(files()[0]).predicted
    ]
    for path in "../a.wav", "../absent.wav", "link.wav", str(tmp_path / "a.wav"), "a\0":
        with pytest.raises(MlflowException, match="is outside"):
            logged.predict([path])
