"""The server. It listens on loopback, and answers only this machine's programs and its own page."""

import asyncio
import socket
import tempfile
from pathlib import Path

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from intona.audio.loading import MAX_UTTERANCE_S, SUFFIXES, AudioError, ChannelError, how_to_choose
from intona.inference.card import headline
from intona.inference.recognizer import Recognizer
from intona.report.svg import colour
from intona.runtime.errors import IntonaError
from intona.serve.analysis import analyse

HOST = "127.0.0.1"
MAX_UPLOAD_BYTES = 64 * 2**20
_FILES = {
    "/": ("page.html", "text/html"),
    "/page.css": ("page.css", "text/css"),
    "/page.js": ("page.js", "text/javascript"),
}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
        "img-src data:; media-src blob:; base-uri 'none'; form-action 'none'; "
        "frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_USAGE = "Send the audio as the body, as in: curl --data-binary @a.wav '.../predict?name=a.wav'"


async def _file(request: Request) -> Response:
    name, media_type = _FILES[request.url.path]
    return Response(Path(__file__).with_name(name).read_bytes(), 200, _HEADERS, media_type)


async def _refusal(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    return JSONResponse(
        {"error": error.detail}, error.status_code, {**_HEADERS, **(error.headers or {})}
    )


async def _receive(request: Request, file: Path, limit: int) -> None:
    too_large = HTTPException(
        413, f"The upload is over the limit of {limit / 2**20:g} MiB. Use `intona predict`."
    )
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    with file.open("wb") as stream:
        async for chunk in request.stream():  # A chunked upload states no length.
            if stream.tell() + len(chunk) > limit:
                raise too_large
            stream.write(chunk)


def make_app(recognizer: Recognizer, max_upload_bytes: int = MAX_UPLOAD_BYTES) -> Starlette:
    recognizer.check_single()
    recognizer.check_audio_alone()
    turn = asyncio.Lock()  # One recording is decoded at a time, which bounds the memory.

    async def model(request: Request) -> Response:
        about = {
            "model": recognizer.model,
            "headline": headline(recognizer.model, recognizer.card),
            "marks": recognizer.card.marks,
            "labels": recognizer.labels,
            "colours": [colour(index) for index in range(len(recognizer.labels))],
            "needs_gender": recognizer.needs_gender,
            "suffixes": sorted(SUFFIXES),
            "max_upload_bytes": max_upload_bytes,
            "max_duration_s": MAX_UTTERANCE_S,
        }
        return JSONResponse(about, headers=_HEADERS)

    async def predict(request: Request) -> Response:
        own = f"http://{request.headers['host']}"
        if request.headers.get("origin", own) != own:
            raise HTTPException(403, "Pages of other sites may not use this server.")
        if request.headers.get("content-type", "").startswith("multipart/"):
            raise HTTPException(415, f"Forms are not read. {_USAGE}")
        query = request.query_params
        name = query.get("name") or "The upload"  # For messages alone, never a path.
        asked = query.get("gender", ""), "figures" in query, query.get("channel", "")
        with tempfile.TemporaryDirectory(prefix="intona-") as scratch:
            file = Path(scratch) / "upload"
            try:
                await _receive(request, file, max_upload_bytes)
                async with turn:
                    answer = await run_in_threadpool(analyse, recognizer, file, *asked)
            except ClientDisconnect:
                raise HTTPException(400, "The upload was cut off.") from None
            except ChannelError as error:
                choices = how_to_choose(error.channels, "as in &channel=1")
                fault = f"{name} {error.fault}"
                question = {
                    "error": f"{fault} {choices}",
                    "fault": fault,
                    "channels": error.channels,
                }
                return JSONResponse(question, 422, _HEADERS)
            except AudioError as error:
                raise HTTPException(422, f"{name} {error.reason}") from None
            except IntonaError as error:
                raise HTTPException(422, str(error)) from None
        return JSONResponse(answer, headers=_HEADERS)

    return Starlette(
        routes=[
            *(Route(path, _file) for path in _FILES),
            Route("/model", model),
            Route("/predict", predict, methods=["POST"]),
        ],
        # Otherwise a site could point its own name at this machine and read the answers.
        middleware=[Middleware(TrustedHostMiddleware, allowed_hosts=[HOST, "localhost"])],
        exception_handlers={HTTPException: _refusal},
    )


def serve(recognizer: Recognizer, port: int) -> None:
    """Print the address, and answer until interrupted."""
    app = make_app(recognizer)
    try:
        listener = socket.create_server((HOST, port))
    except (OSError, OverflowError) as error:
        raise IntonaError(f"Port {port} cannot be used: {error}. Choose another --port.") from None
    with listener:
        print(f"http://{HOST}:{listener.getsockname()[1]}/", flush=True)
        settings = uvicorn.Config(
            app, log_level="warning", lifespan="off", ws="none", proxy_headers=False
        )
        uvicorn.Server(settings).run([listener])
