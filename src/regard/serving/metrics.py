"""A line in the log and a count for each request. Neither holds anything that the caller wrote."""

import logging
import time
from collections.abc import Collection

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)
POLLED = {"/health", "/metrics"}  # they would fill the log

logger = logging.getLogger(__name__)


class Metrics:
    def __init__(self) -> None:
        self.registry = own = CollectorRegistry()
        self.requests = Counter("regard_requests", "Requests that have ended.", ["route", "status"], registry=own)
        self.seconds = Histogram(
            "regard_request_seconds", "How long those with status 200 took.", ["route"], buckets=SECONDS, registry=own
        )
        self.under_way = Gauge("regard_requests_under_way", "Accepted, and not yet answered.", registry=own)
        self.characters = Counter("regard_characters", "Text translated or embedded.", ["model"], registry=own)
        ProcessCollector(registry=own)


class Meter:
    def __init__(self, app: ASGIApp, metrics: Metrics, routes: Collection[str]) -> None:
        self._app, self._metrics, self._routes = app, metrics, routes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        route, start = scope["path"] if scope["path"] in self._routes else "other", time.perf_counter()

        async def noting(message: Message) -> None:
            if status := message.get("status"):
                seconds = time.perf_counter() - start
                self._metrics.requests.labels(route, status).inc()
                if status == 200:  # quick refusals would make an overload look fast
                    self._metrics.seconds.labels(route).observe(seconds)
                if route not in POLLED or status != 200:
                    logger.info("%s %d %.0f ms", route, status, 1000 * seconds)
            await send(message)

        await self._app(scope, receive, noting)
