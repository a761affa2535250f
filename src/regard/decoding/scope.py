"""Lets one thread stop all the work that a call on another thread has submitted, or goes on to submit."""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError, Future
from contextvars import ContextVar
from typing import Any, TypeVar
from weakref import WeakSet

Result = TypeVar("Result")

_current: ContextVar["Scope | None"] = ContextVar("scope", default=None)


class Scope:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._futures: WeakSet[Future[Any]] = WeakSet()  # a long call mustn't keep all that it has done
        self._cancelled = False

    def run(self, call: Callable[[], Result]) -> Result:
        """Raises CancelledError if the scope is cancelled while the call still needs a model."""
        token = _current.set(self)
        try:
            return call()
        finally:
            _current.reset(token)

    def cancel(self) -> None:
        with self._lock:
            self._cancelled, futures = True, list(self._futures)
        for future in futures:
            future.cancel()

    @staticmethod
    def enlist(futures: Iterable[Future[Any]] = ()) -> None:
        """Puts work that has just been queued under the current scope, if there is one."""
        if scope := _current.get():
            with scope._lock:
                scope._futures.update(futures)
            if scope._cancelled:
                scope.cancel()
                raise CancelledError
