"""An environment whose `python` and `dvc` start with the large libraries already imported.

Importing torch, scikit-learn, MLflow and DVC is most of what a tiny project's stages do. So a
server imports them once, and forks a process for each command. That process takes the caller's
arguments, environment, folder and streams, and imports Intona, the stage and the plug-ins itself.

It is no descendant of the caller. Tests of signals or of a stage's parents use the real
environment, as does the first run of every stage.
"""

import json
import os
import socket
import sys

LIBRARIES = (
    *("dvc.cli.parser", "dvc.repo.experiments", "dvc.repo.reproduce", "dvc.repo.index", "networkx"),
    *("dvc.repo.experiments.queue.celery", "dvc.utils.hydra", "ruamel.yaml", "filelock"),
    *("mlflow.pyfunc", "mlflow.store.tracking.sqlalchemy_store", "alembic.command"),
    *("torch", "sklearn.ensemble", "skops.io", "scipy.signal", "jinja2"),
)


def _call(address, *arguments):
    with socket.socket(socket.AF_UNIX) as server:
        server.connect(address)
        socket.send_fds(server, [b"."], [0, 1, 2])
        command = [word for word in arguments if word not in ("-P", "-m")]
        server.sendall(json.dumps([command, os.getcwd(), dict(os.environ)]).encode())  # noqa: PTH109
        server.shutdown(socket.SHUT_WR)
        return int(server.recv(8))


def _become(caller):
    """Run the caller's command, and tell it the exit status."""
    import atexit
    import runpy
    import traceback

    for number, stream in enumerate(socket.recv_fds(caller, 1, 3)[1]):
        os.dup2(stream, number)
    sys.argv[:], folder, environment = json.load(caller.makefile())
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.path[:0] = filter(None, environment.get("PYTHONPATH", "").split(os.pathsep))
    status = 0
    try:
        run = runpy.run_path if os.sep in sys.argv[0] else runpy.run_module
        run(sys.argv[0], run_name="__main__")
    except SystemExit as stop:
        if isinstance(status := stop.code or 0, str):
            print(status, file=sys.stderr)
            status = 1
    except BaseException:
        traceback.print_exc()
        status = 1
    atexit._run_exitfuncs()
    caller.sendall(b"%d" % status)
    os._exit(status)


def _serve(descriptor):
    """Until standard input closes, which it does however the tests end."""
    import gc
    import importlib
    import select
    import signal

    gc.disable()
    for name in LIBRARIES:
        importlib.import_module(name)
    assert "intona" not in sys.modules
    gc.freeze()
    gc.enable()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # Leaves no zombies.
    listener = socket.socket(fileno=int(descriptor))
    while sys.stdin not in select.select([sys.stdin, listener], [], [])[0]:
        with listener.accept()[0] as caller:
            if not os.fork():
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                _become(caller)


if __name__ == "__main__":
    sys.exit({"call": _call, "serve": _serve}[sys.argv[1]](*sys.argv[2:]))
