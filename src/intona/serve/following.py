"""POST /live: a recording that is sent piece by piece, and answered stretch by stretch.

A browser cannot read a reply while it still sends the request, so each piece is a request.
"""

import asyncio
import io
import queue
import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response

from intona.audio.decoders.common import Block
from intona.audio.decoders.piped import piped_blocks
from intona.audio.loading import MAX_UTTERANCE_S
from intona.inference.outcomes import Segment
from intona.inference.recognizer import Recognizer
from intona.runtime.errors import IntonaError
from intona.serve.analysis import Options, stretch_fields
from intona.serve.endpoint import check_origin, options_of, receive_body
from intona.serve.replies import HEADERS

MOST_STREAMS, MOST_PIECE_BYTES = 4, 2**20
IDLE_S, LIFE_S = 30, 2 * MAX_UTTERANCE_S
_NAME = Path("The stream")
_GONE = "This stream has ended, or waited too long for audio. Start another with POST /live."


class _Listener:
    """A decoder asks for its bytes, so it has a thread, which ends when none come."""

    def __init__(self, recognizer: Recognizer, options: Options) -> None:
        self._pieces: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._paused = threading.Semaphore(0)  # Released when the thread needs bytes, or ends.
        self._found: list[Segment] = []
        self._error: IntonaError | None = None
        self._started_s = time.monotonic()
        self.turn, self.ended = asyncio.Lock(), False
        threading.Thread(target=self._listen, args=(recognizer, options), daemon=True).start()

    def _read(self) -> bytes:
        self._paused.release()
        with suppress(queue.Empty):
            if (left_s := self._started_s + LIFE_S - time.monotonic()) > 0:
                return self._pieces.get(timeout=min(IDLE_S, left_s))
        self._error = IntonaError(_GONE)
        return b""

    def _blocks(self) -> Iterator[Block]:
        heard_s = 0.0
        for rate_hz, samples in piped_blocks(_NAME, self._read):
            if (heard_s := heard_s + len(samples) / rate_hz) > MAX_UTTERANCE_S:
                raise IntonaError(
                    f"{_NAME} is longer than the limit of {MAX_UTTERANCE_S} s. Start another, or "
                    "use `intona predict BUNDLE - --timeline`, which has none."
                )
            yield rate_hz, samples

    def _listen(self, recognizer: Recognizer, options: Options) -> None:
        try:
            stream = recognizer.stream(gender=options.gender, channel=options.channel)
            for stretch in stream.follow(self._blocks()):
                self._found.append(stretch)
        except IntonaError as error:
            self._error = error
        finally:
            self.ended = True
            self._paused.release()

    def answer(self, piece: bytes | None) -> tuple[list[Segment], IntonaError | None]:
        """The stretches that a piece ends. None only waits for the start, and b"" is the end."""
        if piece is not None:
            self._pieces.put(piece)
        self._paused.acquire()
        found, self._found = self._found, []
        return found, self._error


class Streams:
    def __init__(self, recognizer: Recognizer) -> None:
        self._recognizer = recognizer
        self._open: dict[str, _Listener] = {}

    async def start(self, request: Request) -> Response:
        options = options_of(request, self._recognizer)
        self._open = {key: each for key, each in self._open.items() if not each.ended}
        if len(self._open) >= MOST_STREAMS:
            raise HTTPException(
                429, f"{MOST_STREAMS} streams are open. End one, or wait {IDLE_S} s."
            )
        key = secrets.token_urlsafe()
        listener = self._open[key] = _Listener(self._recognizer, options)
        _, error = await run_in_threadpool(listener.answer, None)
        if error:
            raise HTTPException(422, str(error))
        about = {"bundle": self._recognizer.key, "marks": self._recognizer.card.marks}
        return JSONResponse({"stream": key, **about}, headers=HEADERS)

    async def hear(self, request: Request) -> Response:
        """The next piece of the audio. An empty one is its end."""
        check_origin(request)
        if not (listener := self._open.get(request.path_params["key"])):
            raise HTTPException(404, _GONE)
        async with listener.turn:
            try:
                await receive_body(
                    request, piece := io.BytesIO(), MOST_PIECE_BYTES, "Send less at a time."
                )
            except ClientDisconnect:
                raise HTTPException(400, "The upload was cut off.") from None
            if listener.ended:
                raise HTTPException(404, _GONE)
            found, error = await run_in_threadpool(listener.answer, piece.getvalue())
        rating = self._recognizer.card.rating
        answer = {"timeline": [stretch_fields(stretch, rating) for stretch in found]}
        if error:
            return JSONResponse({**answer, "error": str(error)}, 422, HEADERS)
        return JSONResponse(answer, headers=HEADERS)
