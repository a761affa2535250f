"""Servers in processes of their own, and an HTTP client light enough to share the cores with them."""

import asyncio
import json
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, Self

import numpy as np

Call = tuple[str, Any]  # a path, and its JSON or bytes


class Answer(NamedTuple):
    status: int
    body: bytes
    seconds: float


class Server:
    def __init__(self, process: subprocess.Popen) -> None:
        self.pid, self._idle = process.pid, []
        self.port = int(next(line for line in process.stderr if "Serving on" in line).rpartition(":")[2])
        # It goes on logging, as it would for an operator.
        self._log = subprocess.Popen([sys.executable, "-c", "for _ in open(0): pass"], stdin=process.stderr)

    @classmethod
    @contextmanager
    def started(cls, *arguments: object) -> Iterator[Self]:
        with subprocess.Popen([sys.executable, *map(str, arguments)], stderr=subprocess.PIPE, text=True) as process:
            try:
                yield cls(process)
            finally:
                process.kill()

    async def send(self, path: str, fields: Any) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        reader, writer = self._idle.pop() if self._idle else await asyncio.open_connection("127.0.0.1", self.port)
        body = fields if isinstance(fields, bytes) else json.dumps(fields).encode()
        head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
        writer.write(f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body)
        return reader, writer

    async def call(self, path: str, fields: Any) -> Answer:
        start = time.perf_counter()
        reader, writer = await self.send(path, fields)
        head = await reader.readuntil(b"\r\n\r\n")
        body = await reader.readexactly(int(head.partition(b"content-length:")[2].split()[0]))
        self._idle.append((reader, writer))
        return Answer(int(head[9:12]), body, time.perf_counter() - start)

    async def crowd(self, calls: Sequence[Call], callers: int) -> tuple[list[Answer], float]:
        """Each caller makes the next call once its last is answered. Also gives the calls a second."""
        answers, waiting, start = {}, enumerate(calls), time.perf_counter()

        async def caller() -> None:
            for index, call in waiting:
                answers[index] = await self.call(*call)
                assert answers[index].status == 200, answers[index]

        await asyncio.gather(*(caller() for _ in range(callers)))
        return [answers[index] for index in range(len(calls))], len(calls) / (time.perf_counter() - start)


def percentiles(seconds: Sequence[float]) -> str:
    return "p50 {:,.1f} ms, p99 {:,.1f} ms".format(*np.percentile(seconds, [50, 99]) * 1000)


def latency(answers: Sequence[Answer]) -> str:
    return percentiles([answer.seconds for answer in answers])
