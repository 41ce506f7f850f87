"""How the server answers: JSON at once, or lines of JSON as the work goes on."""

import json
from typing import Any

from starlette.responses import JSONResponse
from starlette.types import Receive, Scope, Send

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
        "img-src data:; media-src blob:; base-uri 'none'; form-action 'none'; "
        "frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Reply:
    """The reply to one request. Once a line is sent, the status is 200 whatever follows."""

    def __init__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._scope, self._receive, self._send = scope, receive, send
        self._started = False

    async def line(self, fields: dict[str, Any], last: bool = False) -> None:
        if not self._started:
            self._started = True
            headers = HEADERS | {"Content-Type": "application/x-ndjson"}
            raw = [(name.lower().encode(), value.encode()) for name, value in headers.items()]
            await self._send({"type": "http.response.start", "status": 200, "headers": raw})
        body = f"{json.dumps(fields)}\n".encode()
        await self._send({"type": "http.response.body", "body": body, "more_body": not last})

    async def finish(self, status: int, fields: dict[str, Any]) -> None:
        if self._started:
            await self.line(fields, last=True)
        else:
            await JSONResponse(fields, status, HEADERS)(self._scope, self._receive, self._send)
