"""`regard serve` as a real process on loopback."""

import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
from prometheus_client.parser import text_string_to_metric_families

SERVE = [sys.executable, "-m", "regard", "serve"]
T5, MINILM = "google-t5/t5-small", "sentence-transformers/all-MiniLM-L6-v2"
HOUSE, HAUS = "The house is small.", "Das Haus ist klein."
GERMAN = {"q": HOUSE, "source": "en", "target": "de"}


def eventually(condition):
    deadline = time.monotonic() + 300  # a first start compiles the kernels
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


class Server(httpx.Client):
    def __init__(self, process, log):
        self.process, self.log = process, log.read_text
        found = eventually(lambda: re.search(r"Serving on \S+:(\d+)\n", self.log()) or process.poll() is not None)
        assert process.poll() is None, self.log()
        self.port = int(found[1])
        self.url = f"http://127.0.0.1:{self.port}"
        super().__init__(base_url=self.url, timeout=120, trust_env=False)

    def metric(self, name, **labels):
        families = text_string_to_metric_families(self.get("/metrics").text)
        samples = (sample for family in families for sample in family.samples if sample.name == name)
        return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())

    def begin(self, path, fields, withheld=0):
        """A connection that has sent a request, but for its last bytes."""
        body = json.dumps(fields).encode()
        connection = socket.create_connection(("127.0.0.1", self.port), timeout=120)
        head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\nContent-Length: {len(body)}\r\n\r\n"
        connection.sendall(head.encode() + body[: len(body) - withheld])
        return connection


@contextmanager
def serving(*arguments, **environment):
    with tempfile.TemporaryDirectory() as folder, (log := Path(folder, "log")).open("w") as file:
        command = [*SERVE, "--port", "0", "--threads", "2", *map(str, arguments)]
        with subprocess.Popen(command, stdout=file, stderr=file, env=os.environ | environment) as process:
            try:
                with Server(process, log) as server:
                    yield server
            finally:
                process.kill()
