"""Where the routes hand in their work. Each request waits for its model on a thread, as any other caller would.

So the batching is the scheduler's own, and requests take turns in its queue.
"""

import asyncio
from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import TypeVar

from fastapi import Request
from starlette.requests import ClientDisconnect

from regard.api import Model
from regard.decoding.scope import Scope
from regard.serving.metrics import Metrics
from regard.serving.policy import Policy

Result = TypeVar("Result")


class Desk:
    def __init__(self, policy: Policy) -> None:
        self.policy, self.metrics = policy, Metrics()
        self._threads = ThreadPoolExecutor(policy.max_queue, "regard-request")  # one for each that the gate admits

    async def run(self, request: Request, work: Callable[[], Result]) -> Result:
        """Stops the work if the caller hangs up. The request's body must have been read."""
        scope = Scope()

        def attempt() -> Result:
            try:
                return scope.run(work)
            except CancelledError:
                raise ClientDisconnect from None

        hang_up = asyncio.ensure_future(request.receive())
        hang_up.add_done_callback(lambda _: scope.cancel())
        try:
            return await asyncio.wrap_future(self._threads.submit(attempt))
        finally:
            hang_up.cancel()

    def count(self, model: Model, texts: Iterable[str]) -> None:
        self.metrics.characters.labels(model.checkpoint.name).inc(sum(map(len, texts)))
