"""POST /predict: take an upload, analyse it in its turn, and stop when nobody waits for it."""

import asyncio
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.types import Receive, Scope, Send

from intona.audio.loading import (
    MAX_UTTERANCE_S,
    AudioError,
    ChannelError,
    TooLongError,
    how_to_choose,
)
from intona.inference.recognizer import Recognizer
from intona.runtime.errors import IntonaError
from intona.serve.analysis import Options, analyse
from intona.serve.replies import Reply

_USAGE = "Send the audio as the body, as in: curl --data-binary @a.wav '.../predict?name=a.wav'"


def check_origin(request: Request) -> None:
    """It must come from a program or from the server's own page, and be no form."""
    own = f"http://{request.headers['host']}"
    if request.headers.get("origin", own) != own:
        raise HTTPException(403, "Pages of other sites may not use this server.")
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise HTTPException(415, f"Forms are not read. {_USAGE}")


def options_of(request: Request, recognizer: Recognizer) -> Options:
    check_origin(request)
    query = request.query_params
    gender = query.get("gender", "")
    try:
        recognizer.check_gender(gender)
    except IntonaError:
        raise HTTPException(
            422, "This model needs the speaker's gender. Add &gender=female or &gender=male."
        ) from None
    return Options(gender, query.get("channel", ""), "figures" in query, "audio" in query)


async def receive_body(request: Request, file: BinaryIO, limit: int, fix: str) -> None:
    too_large = HTTPException(413, f"The upload is over the limit of {limit / 2**20:g} MiB. {fix}")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    async for chunk in request.stream():  # A chunked upload states no length.
        if file.tell() + len(chunk) > limit:
            raise too_large
        file.write(chunk)


def _explained(error: IntonaError, name: str) -> dict[str, Any]:
    """Under the caller's name for the file, and with a fix that applies to an upload."""
    if isinstance(error, ChannelError):
        fault, choices = f"{name} {error.fault}", how_to_choose(error.channels, "as in &channel=1")
        return {"error": f"{fault} {choices}", "fault": fault, "channels": error.channels}
    if not isinstance(error, AudioError):
        return {"error": str(error)}
    if isinstance(error, TooLongError):
        limit = f"{MAX_UTTERANCE_S / 60:g} minutes ({MAX_UTTERANCE_S} s)"
        return {
            "error": f"{name} is longer than the limit of {limit}. Cut it into shorter recordings."
        }
    return {"error": f"{name} {error.reason}"}


class Endpoint:
    """An ASGI application, since it starts to reply while it still holds the turn."""

    def __init__(
        self, recognizer: Recognizer, max_upload_bytes: int, stopping: Callable[[], bool]
    ) -> None:
        self._recognizer, self._limit, self._stopping = recognizer, max_upload_bytes, stopping
        self._turn = asyncio.Lock()  # One recording is decoded at a time, which bounds the memory.

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, reply = Request(scope, receive), Reply(scope, receive, send)
        name = request.query_params.get("name") or "The upload"  # For messages, never a path.
        try:
            status, fields = 200, await self._answer(request, reply)
        except ClientDisconnect:
            status, fields = 400, {"error": "The upload was cut off."}
        except HTTPException as error:
            status, fields = error.status_code, {"error": error.detail}
        except IntonaError as error:
            status, fields = 422, _explained(error, name)
        await reply.finish(status, fields)

    async def _check_wanted(self, request: Request) -> None:
        if await request.is_disconnected():
            raise ClientDisconnect
        if self._stopping():
            raise HTTPException(503, "intona serve was stopped. Start it, and try again.")

    async def _answer(self, request: Request, reply: Reply) -> dict[str, Any]:
        options, loop = options_of(request, self._recognizer), asyncio.get_running_loop()

        async def tell(done_s: float | None, duration_s: float) -> None:
            await self._check_wanted(request)
            if done_s is not None and "progress" in request.query_params:
                await reply.line({"done_s": done_s, "duration_s": duration_s})

        def progress(done_s: float | None, duration_s: float) -> None:
            asyncio.run_coroutine_threadsafe(tell(done_s, duration_s), loop).result()

        with tempfile.TemporaryDirectory(prefix="intona-") as scratch:
            file = Path(scratch) / "upload"
            with file.open("wb") as stream:
                await receive_body(request, stream, self._limit, "Use `intona predict`.")
            async with self._turn:
                await self._check_wanted(request)
                return await run_in_threadpool(analyse, self._recognizer, file, options, progress)
