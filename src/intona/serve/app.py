"""The server. It listens on loopback, and answers only this machine's programs and its own page."""

import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from intona.audio.loading import MAX_UTTERANCE_S, SUFFIXES
from intona.inference.recognizer import Recognizer
from intona.runtime.errors import IntonaError
from intona.serve.description import described
from intona.serve.endpoint import Endpoint
from intona.serve.following import Streams
from intona.serve.replies import HEADERS

HOST = "127.0.0.1"
MAX_UPLOAD_BYTES = 64 * 2**20
# Stated here because the system's own table may give scripts a type that browsers refuse.
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_FILES = {
    f"/{path.name}".removesuffix("index.html"): path
    for path in Path(__file__).with_name("page").iterdir()
    if path.suffix in _MEDIA_TYPES
}


async def _file(request: Request) -> Response:
    path = _FILES[request.url.path]
    return Response(path.read_bytes(), 200, HEADERS, _MEDIA_TYPES[path.suffix])


async def _refusal(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    return JSONResponse(
        {"error": error.detail}, error.status_code, {**HEADERS, **(error.headers or {})}
    )


def make_app(
    recognizer: Recognizer,
    max_upload_bytes: int = MAX_UPLOAD_BYTES,
    stopping: Callable[[], bool] = lambda: False,
) -> Starlette:
    """Once `stopping` holds, the analyses that are under way are given up."""
    recognizer.check_single()
    recognizer.check_audio_alone()
    about = described(recognizer) | {
        "suffixes": sorted(SUFFIXES),
        "max_upload_bytes": max_upload_bytes,
        "max_duration_s": MAX_UTTERANCE_S,
    }

    async def model(request: Request) -> Response:
        return JSONResponse(about, headers=HEADERS)

    streams = Streams(recognizer)
    return Starlette(
        routes=[
            *(Route(path, _file) for path in _FILES),
            Route("/model", model),
            Route("/predict", Endpoint(recognizer, max_upload_bytes, stopping), methods=["POST"]),
            Route("/live", streams.start, methods=["POST"]),
            Route("/live/{key}", streams.hear, methods=["POST"]),
        ],
        # Otherwise a site could point its own name at this machine and read the answers.
        middleware=[Middleware(TrustedHostMiddleware, allowed_hosts=[HOST, "localhost"])],
        exception_handlers={HTTPException: _refusal},
    )


def make_server(recognizer: Recognizer, max_upload_bytes: int = MAX_UPLOAD_BYTES) -> uvicorn.Server:
    app = make_app(recognizer, max_upload_bytes, lambda: server.should_exit)
    server: uvicorn.Server = uvicorn.Server(
        uvicorn.Config(app, log_level="warning", lifespan="off", ws="none", proxy_headers=False)
    )
    return server


def _warm_up(recognizer: Recognizer) -> None:
    """Load what the model needs, so that the first recording is answered as it goes on."""
    with suppress(IntonaError):  # That recording will meet the same fault, and report it.
        recognizer.stream(gender="female")


def serve(recognizer: Recognizer, port: int) -> None:
    """Print the address, and answer until interrupted."""
    server = make_server(recognizer)
    try:
        listener = socket.create_server((HOST, port))
    except (OSError, OverflowError) as error:
        raise IntonaError(f"Port {port} cannot be used: {error}. Choose another --port.") from None
    with listener:
        print(f"http://{HOST}:{listener.getsockname()[1]}/", flush=True)
        threading.Thread(target=_warm_up, args=(recognizer,)).start()
        server.run([listener])
