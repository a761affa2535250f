"""`regard embed`."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import regard
from regard.cli import options
from regard.cli.reading import Source, lines_of, open_source
from regard.cli.writing import json_line, opened, progress, reporting, show_notices, writer

DEFAULT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"

Write = Callable[[list[str], Any], None]  # lines, and their vectors
EmbeddingModel = Annotated[str, Option("--model", "-m", metavar="MODEL", help=options.MODEL_HELP)]
Prompt = Annotated[
    str | None, Option(metavar="TEXT", help="Put this before each text, or the model's prompt of this name.")
]


def embed(
    texts: options.Texts = None,
    model: EmbeddingModel = DEFAULT_MODEL,
    input: options.Input = None,
    output: Annotated[Path | None, options.output_file("A .npy or .jsonl file, instead of stdout.")] = None,
    encoding: options.Encoding = "utf-8",
    prompt: Prompt = None,
    truncate: Annotated[bool, Option("--truncate", help="Cut off what doesn't fit the model's window.")] = False,
    precision: options.Precision = None,
    device: options.Device = "auto",
    threads: options.Threads = None,
    json: Annotated[bool, Option("--json", help="Write JSON Lines, whatever the file's name.")] = False,
    quiet: options.Quiet = False,
) -> None:
    """Write one vector for each line, blank ones included.

    \b
    regard embed -i sentences.txt -o vectors.npy
    regard embed -m intfloat/e5-small-v2 --prompt "query: " "Where do corks come from?"
    """
    suffix = output.suffix.lower() if output and not json else ""
    if suffix not in ("", ".npy", ".jsonl", ".ndjson"):
        raise regard.UsageError(f"Can't tell what format {output} is. End it in .npy or .jsonl, or add --json.")
    show_notices(quiet)
    source = open_source(texts, input, encoding)
    unanswered: deque[str] = deque()

    def lines() -> Iterator[str]:
        for block in source.blocks:
            for line in [block[:-1]] if texts else lines_of(block):
                unanswered.append(line)
                yield line

    with (_npy if suffix == ".npy" else _json_lines)(output, source) as write:
        loaded = regard.load(model, precision=precision, device=device, threads=threads)
        with progress("Embedding", source.characters, quiet, output) as advance:
            write([], loaded.embed([]))  # even an empty array has a width
            for vector in loaded.embed_stream(lines(), prompt, truncate=truncate):
                write([line := unanswered.popleft()], vector[None])
                advance(len(line) + 1)


@contextmanager
def _json_lines(path: Path | None, source: Source) -> Iterator[Write]:
    def write_rows(lines: list[str], vectors: Any) -> None:
        for line, vector in zip(lines, vectors, strict=True):
            write(json_line({"text": line, "embedding": vector.tolist()}))

    with writer(path, source) as write:
        yield write_rows


@contextmanager
def _npy(path: Path | None, source: Source) -> Iterator[Write]:
    from regard.vectors.npy import NpyWriter  # here, so that --help stays instant

    with opened(path, source) as file, reporting(path):
        array = NpyWriter(file)
        yield lambda _, vectors: array.extend(vectors)
        array.finish()
