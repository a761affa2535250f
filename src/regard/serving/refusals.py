"""Turns any failure into a response, in the shape that the caller's API gives its errors."""

import logging
import traceback

from fastapi import Request, Response
from fastapi.responses import JSONResponse, PlainTextResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from regard.errors import InputError, UsageError

HUNG_UP = 499  # nginx's status for it; only the log and the metrics see it
OPENAI_CODES = {401: "invalid_api_key", 404: "model_not_found", 429: "rate_limit_exceeded"}

logger = logging.getLogger(__name__)


def busy(message: str, seconds: int = 1) -> HTTPException:
    return HTTPException(429, message, {"Retry-After": str(seconds)})


def is_openai(request: Request) -> bool:
    return bool(request.scope["path"].startswith("/v1/"))


async def refusal(request: Request, error: Exception) -> Response:
    headers = None
    match error:
        case HTTPException():
            status, message, headers = error.status_code, error.detail, error.headers
        case UsageError() | InputError():
            status, message = 400, str(error)
        case ClientDisconnect():
            return Response(status_code=HUNG_UP)
        case _:  # its message stays out of the log, for it may quote the user's text
            frames = "".join(traceback.format_tb(error.__traceback__))
            logger.error("A request failed with %s:\n%s", type(error).__name__, frames)
            status, message = 500, f"The server failed with {type(error).__name__}. Its log has more."

    if is_openai(request):
        kind = "server_error" if status >= 500 else "invalid_request_error"
        details = {"message": message, "type": kind, "param": None, "code": OPENAI_CODES.get(status)}
        return JSONResponse({"error": details}, status, headers)
    if request.headers.get("sec-fetch-mode") == "navigate":  # a person will read it
        return PlainTextResponse(message, status, headers)
    return JSONResponse({"error": message}, status, headers)
