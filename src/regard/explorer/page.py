"""One HTML file that holds its own styles, script and numbers, and may load nothing else."""

import hashlib
import json
import os
import re
from base64 import b64encode
from dataclasses import dataclass
from functools import cache, cached_property
from html import escape
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

from regard.errors import InputError, UsageError
from regard.files import replacing
from regard.parameters import Floats

MAX_TOKENS = 512  # on either side
WINDOW = 64  # of a vector that no formula on the page needs whole, only this many dimensions are kept

_IMPORT = re.compile(r'^import \{[^}]*\} from "\./(.+)";\n', re.MULTILINE)


@dataclass(frozen=True)
class Table:
    """A page's gist, for a terminal."""

    title: str
    rows: list[str]
    columns: list[str]
    shares: Floats  # [rows, columns], shown in percent


@dataclass(frozen=True, eq=False, repr=False)
class Page:
    title: str
    module: str  # the one in static/ that draws the page
    facts: dict[str, Any]
    arrays: dict[str, Floats]
    tables: list[Table]

    @property
    def policy(self) -> str:
        """The Content-Security-Policy that the page declares, for a server that sends one too."""
        script, style = (
            b64encode(hashlib.sha256(text.encode()).digest()).decode()
            for text in (_script(self.module), _static("page.css"))
        )
        return (
            f"default-src 'none'; script-src 'sha256-{script}'; style-src 'sha256-{style}'; "
            "img-src data:; base-uri 'none'; form-action 'none'"
        )

    @cached_property
    def html(self) -> str:
        arrays = (
            f'<script type="text/plain" id="{name}" data-shape="{list(array.shape)}">'
            f"{b64encode(array.astype('<f4').tobytes()).decode()}</script>"
            for name, array in self.arrays.items()
        )
        return Template(_static("page.html")).substitute(
            title=escape(self.title),
            policy=self.policy,
            style=_static("page.css"),
            facts=json.dumps(self.facts).replace("<", "\\u003c"),  # so that no text can end the element
            arrays="\n".join(arrays),
            script=_script(self.module),
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        if not isinstance(path, str | os.PathLike):
            raise UsageError(f"Give a file's path, not {path!r}.")
        try:
            with replacing(Path(path).resolve()) as file:
                file.write(self.html.encode())
        except OSError as error:
            raise InputError(f"Can't write {path}: {error.strerror}. Choose another place.") from error

    def __repr__(self) -> str:
        return f"<regard.Page {self.title!r}>"

    def _repr_html_(self) -> str:
        return (
            f'<iframe srcdoc="{escape(self.html)}" title="{escape(self.title)}" '
            'sandbox="allow-scripts allow-downloads" style="width: 100%; height: 860px; border: 0">'
            "To see this page, trust the notebook or run the cell again.</iframe>"  # Jupyter strips the tags until then
        )


@cache
def _static(name: str) -> str:
    return (files("regard.explorer") / "static" / name).read_text(encoding="utf-8")


def _script(entry: str) -> str:
    """A module, after all that it imports. They then share one scope, so their top-level names must differ."""

    def needed(name: str) -> list[str]:
        return [*(each for imported in _IMPORT.findall(_static(name)) for each in needed(imported)), name]

    return "\n".join(_IMPORT.sub("", _static(name)) for name in dict.fromkeys(needed(entry)))
