"""`regard serve`."""

from functools import partial
from typing import Annotated

from typer import Option

import regard
from regard.cli import options
from regard.cli.writing import show_notices
from regard.extras import missing_extra
from regard.serving.policy import MAX_BODY, MAX_QUEUE, Policy


def serve(
    models: Annotated[
        list[str] | None, Option("--model", "-m", metavar="MODEL", help=f"{options.MODEL_HELP} Repeat it for more.")
    ] = None,
    language: Annotated[
        str | None, Option("--from", metavar="LANGUAGE", help="The source of a model that doesn't declare one.")
    ] = None,
    to: Annotated[
        str | None, Option(metavar="LANGUAGE", help="Likewise its target. With no -m, OPUS-MT's model for the pair.")
    ] = None,
    host: Annotated[str, Option(metavar="ADDRESS", help="0.0.0.0 lets other machines in.")] = "127.0.0.1",
    port: Annotated[int, Option(metavar="N", min=0, max=65535, help="0 takes any free one.")] = 5000,
    api_key: Annotated[
        str | None, Option(metavar="KEY", envvar="REGARD_API_KEY", help="Refuse requests without it.")
    ] = None,
    allow_origin: Annotated[
        list[str] | None, Option(metavar="URL", help="Let this site's pages call the server; * lets all.")
    ] = None,
    allow_host: Annotated[
        list[str] | None, Option(metavar="NAME", help="Answer under this name too, as behind a proxy.")
    ] = None,
    max_body: Annotated[int, Option(metavar="BYTES", min=1, help="A larger request gets 413.")] = MAX_BODY,
    max_queue: Annotated[int, Option(metavar="N", min=1, help="With this many under way, more get 429.")] = MAX_QUEUE,
    beam: options.Beam = None,
    precision: options.Precision = None,
    device: options.Device = "auto",
    threads: options.Threads = None,
    quiet: options.Quiet = False,
) -> None:
    """Serve LibreTranslate's API, OpenAI's embeddings and a web page.

    \b
    regard serve -m google-t5/t5-small -m sentence-transformers/all-MiniLM-L6-v2
    regard serve --from en --to de --port 8080
    """
    try:
        from regard.serving import server
    except ModuleNotFoundError as error:
        raise missing_extra("Serving", "serve") from error
    show_notices(quiet)
    policy = Policy(host, api_key, allow_origin or [], allow_host or [], max_body, max_queue)
    load = partial(regard.load, precision=precision, device=device, threads=threads)
    with server.listen(host, port) as listener:  # first, so that a port in use is reported before the slow part
        loaded = [load(model) for model in dict.fromkeys(models or [])] or [load(source=language, to=to)]
        server.run(server.create_app(loaded, policy, language, to, beam), listener)
