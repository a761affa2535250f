"""Puts the routes together, and runs them until told to stop."""

import gc
import logging
import signal
import socket
from collections.abc import Sequence

import python_multipart
import uvicorn
from fastapi import Depends, FastAPI
from fastapi.middleware.cors import CORSMiddleware
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException

import regard
from regard.api import Model
from regard.checkpoints import languages
from regard.errors import Error, UsageError
from regard.serving import libretranslate, openai, operations, page
from regard.serving.desk import Desk
from regard.serving.gate import Gate
from regard.serving.metrics import Meter
from regard.serving.pairs import Pairs
from regard.serving.policy import Policy
from regard.serving.refusals import refusal

BACKLOG = 2048
KEEP_ALIVE_SECONDS = 75  # past the usual proxy's and client's, so that none sends on a connection as it closes

logger = logging.getLogger(__name__)


def create_app(
    models: Sequence[Model], policy: Policy, source: str | None = None, to: str | None = None, beam: int | None = None
) -> FastAPI:
    for language in filter(None, [source, to]):
        languages.known(language)
    translators = [model for model in models if not openai.made_for_embedding(model)]
    for model in translators:
        model.checkpoint.with_both_stacks("be served")
    if not (policy.key or policy.is_local):
        logger.warning("Anyone who can reach this machine may use the server. Set REGARD_API_KEY to prevent that.")
    desk, pairs = Desk(policy), Pairs(translators, source, to)
    _warm_up(models, pairs, beam)

    app = FastAPIOffline(
        title="regard",
        version=regard.__version__,
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},
        dependencies=[Depends(HTTPBearer(auto_error=False))] if policy.key else [],  # gives the docs a place for it
        exception_handlers={HTTPException: refusal},
    )
    app.include_router(libretranslate.router(desk, pairs, beam))
    app.include_router(openai.router(desk, models))
    app.include_router(page.router(desk, pairs, beam))
    app.include_router(operations.router(desk))
    app.mount("/static", StaticFiles(directory=page.STATIC))

    app.add_middleware(Gate, policy, desk.metrics)  # each wraps those before it
    if policy.origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=policy.origins,
            allow_methods=["GET", "POST"],
            allow_headers=["*"],
            expose_headers=["Retry-After"],
            allow_private_network=True,
        )
    app.add_middleware(Meter, desk.metrics, {"/", "/docs", *app.openapi()["paths"]})
    return app


def _warm_up(models: Sequence[Model], pairs: Pairs, beam: int | None) -> None:
    """What is loaded on first use is loaded now, and what can't work fails now."""
    routes = {route.model: route for targets in pairs.routes.values() for route in targets.values()}
    for model, source, to in routes.values():
        model.translate("Hello.", to, source=source, beam=beam, format="html")
    for model in models:
        model.embed("Hello.")
    pairs.detect("Hello.")


def listen(host: str, port: int) -> socket.socket:
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
    except (OSError, UnicodeError):
        raise UsageError(f"{host!r} isn't an address. Give --host one such as 127.0.0.1 or 0.0.0.0.") from None
    try:
        listener = socket.create_server(address, family=family, backlog=BACKLOG)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise Error(f"Can't listen on port {port} of {host}: {cause}. Choose another --port or --host.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each answer's body waits 40 ms for an ACK
    return listener


def run(app: FastAPI, listener: socket.socket) -> None:
    """On SIGTERM or Ctrl-C, it takes no more requests, answers those that it has, and returns."""
    # The models' notices and the form parser's may quote a user's text, and uvicorn's access log has the query.
    for handler in logging.getLogger("regard").handlers:
        handler.addFilter(logging.Filter("regard.serving"))
    logging.getLogger(python_multipart.__name__).setLevel(logging.CRITICAL)
    config = uvicorn.Config(
        app,
        http="h11",
        loop="asyncio",
        ws="none",
        access_log=False,
        log_level="warning",
        proxy_headers=False,
        backlog=BACKLOG,
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
    )
    server = uvicorn.Server(config)
    signal.signal(signal.SIGTERM, server.handle_exit)  # uvicorn raises it again at the end, which would be a failure
    host, port = listener.getsockname()[:2]
    logger.info("Serving on http://%s:%d", f"[{host}]" if ":" in host else host, port)
    gc.freeze()  # or each full collection would stall every request, to go through all that was imported
    server.run([listener])
