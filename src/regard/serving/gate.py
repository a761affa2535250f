"""What every request passes first: the checks on where it comes from, the limits, and the last resort for errors."""

import asyncio
from contextlib import suppress

from fastapi import Request
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from regard.serving.metrics import Metrics
from regard.serving.policy import Policy
from regard.serving.refusals import busy, refusal

UPLOAD_SECONDS = 60  # or a caller that stalls would keep its place, and hold up a shutdown, for ever
LINGER_SECONDS = 5


class Gate:
    def __init__(self, app: ASGIApp, policy: Policy, metrics: Metrics) -> None:
        self._app, self._policy, self._under_way = app, policy, 0
        metrics.under_way.set_function(lambda: self._under_way)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        unread = scope["method"] == "POST"

        async def noting_the_end() -> Message:
            nonlocal unread
            message = await receive()
            unread = message.get("more_body", False)
            return message

        request = Request(scope, noting_the_end)
        try:
            self._check_whence(request)
            await (self._admit(request, send) if unread else self._pass_on(request, b"", send))
        except Exception as error:
            response = await refusal(request, error)
            await send({"type": "http.response.start", "status": response.status_code, "headers": response.raw_headers})
            await send({"type": "http.response.body", "body": response.body, "more_body": True})
            # Closing on a client that is still sending would reset the connection before it had read the refusal.
            with suppress(TimeoutError):
                async with asyncio.timeout(LINGER_SECONDS):
                    while unread:
                        await noting_the_end()
            await send({"type": "http.response.body"})

    def _check_whence(self, request: Request) -> None:
        """CORS only hides the answer from another site's page. This keeps the page from having the work done."""
        host, origin = request.headers.get("host", "localhost"), request.headers.get("origin")
        # On an open address, programs come by any name, such as a container's. Only browsers send an origin.
        if (origin or self._policy.is_local) and not self._policy.knows_host(host):
            raise HTTPException(403, f"The server doesn't answer as {host!r}. Start it with --allow-host.")
        if origin and not self._policy.allows_origin(origin):
            is_own = origin.partition("://")[2] == host or request.headers.get("sec-fetch-site") == "same-origin"
            if not is_own:
                raise HTTPException(403, f"Pages of {origin!r} may not call the server. Start it with --allow-origin.")

    async def _admit(self, request: Request, send: Send) -> None:
        self._check_size(int(request.headers.get("content-length", 0)))
        if self._under_way >= self._policy.max_queue:
            raise busy("The server has all the requests that it can take. Try again shortly.")
        self._under_way += 1
        try:
            await self._pass_on(request, await self._body(request), send)
        finally:
            self._under_way -= 1

    async def _body(self, request: Request) -> bytes:
        body = bytearray()
        try:
            async with asyncio.timeout(UPLOAD_SECONDS):
                async for chunk in request.stream():
                    body += chunk
                    self._check_size(len(body))
        except TimeoutError:
            raise HTTPException(408, f"The body didn't arrive within {UPLOAD_SECONDS} seconds.") from None
        return bytes(body)

    def _check_size(self, size: int) -> None:
        if size > (most := self._policy.max_body):
            raise HTTPException(413, f"The body is over {most:,} bytes. Split the text, or raise --max-body.")

    async def _pass_on(self, request: Request, body: bytes, send: Send) -> None:
        held: list[Message] = [{"type": "http.request", "body": body}]

        async def receive() -> Message:
            return held.pop() if held else await request.receive()

        await self._app(request.scope, receive, send)
