"""Whom the server answers, and how much it takes on."""

import hmac
import re
from collections.abc import Sequence
from contextlib import suppress
from ipaddress import ip_address

from regard.errors import UsageError

MAX_BODY = 5_000_000  # bytes: a long novel
MAX_QUEUE = 128


class Policy:
    def __init__(
        self,
        address: str,
        key: str | None,
        origins: Sequence[str],
        hosts: Sequence[str],
        max_body: int,
        max_queue: int,
    ) -> None:
        if key is not None and not re.fullmatch("[!-~]+", key := key.strip()):
            raise UsageError("An API key is printable ASCII, not empty and without spaces. Choose another.")
        self.key, self.max_body, self.max_queue = key, max_body, max_queue
        self.origins = [origin.lower().removesuffix("/") for origin in origins]
        for origin in self.origins:
            if not re.fullmatch(r"\*|null|[a-z][a-z0-9+.-]*://[^/*]+", origin):
                raise UsageError(f"--allow-origin takes * or a site, such as https://example.org, not {origin!r}.")
        self._hosts = {"localhost", *map(_without_port, [address, *hosts])}
        self.is_local = address.lower() == "localhost" or address == "::1" or address.startswith("127.")

    def accepts_key(self, given: object) -> bool:
        return self.key is None or (isinstance(given, str) and hmac.compare_digest(given.encode(), self.key.encode()))

    def knows_host(self, host: str) -> bool:
        """Any site can point its own name at this machine. An address, or localhost, is nobody's to point."""
        name = _without_port(host)
        with suppress(ValueError):
            return bool(ip_address(name.strip("[]")))
        return name in self._hosts or name.endswith(".localhost") or "*" in self._hosts

    def allows_origin(self, origin: str) -> bool:
        return origin in self.origins or "*" in self.origins


def _without_port(host: str) -> str:
    return re.sub(r"\.?(:\d*)?$", "", host.lower())
