"""`regard similar`."""

from itertools import combinations
from typing import Annotated, Literal

from typer import Argument, Option

import regard
from regard.cli import options
from regard.cli.embed import DEFAULT_MODEL, EmbeddingModel, Prompt
from regard.cli.writing import json_line, show_notices, writer


def similar(
    texts: Annotated[list[str], Argument(metavar="TEXT TEXT...", help="Two sentences or more.")],
    model: EmbeddingModel = DEFAULT_MODEL,
    word: Annotated[
        str | None, Option("--word", metavar="WORD", help="Compare this word, as each sentence uses it.")
    ] = None,
    baseline: Annotated[Literal["tfidf"] | None, Option(help="Also compare the sentences by shared words.")] = None,
    prompt: Prompt = None,
    precision: options.Precision = None,
    device: options.Device = "auto",
    threads: options.Threads = None,
    json: Annotated[bool, Option("--json", help="Write one JSON object for each pair.")] = False,
    quiet: options.Quiet = False,
) -> None:
    """Show the cosine of each pair of sentences, or of one word in them.

    \b
    regard similar "The cat sleeps." "A kitten is napping." --baseline tfidf
    regard similar "The bank raised its rates." "We sat on the river bank." --word bank
    """
    if len(texts) < 2:
        raise regard.UsageError("There is nothing to compare with. Give two sentences or more, each in quotes.")
    if word is not None and prompt is not None:
        raise regard.UsageError("A prompt is for whole sentences. Give --word or --prompt, not both.")
    from regard.vectors.comparing import cosines, find_word  # here, so that --help stays instant
    from regard.vectors.static.table import static_vectors

    show_notices(quiet)
    loaded = regard.load(model, precision=precision, device=device, threads=threads)
    if word is None:
        measures = {"similarity": cosines(loaded.embed(texts, prompt))}
    else:
        uses = [find_word(word, loaded.embed_words(text), text) for text in texts]
        measures = {
            "similarity": cosines([use.vector for use in uses]),
            "static": cosines(static_vectors(loaded.checkpoint, [use.text for use in uses])),
        }
    if baseline:
        measures[baseline] = regard.tfidf_similarities(texts)

    with writer() as write:
        if len(measures) > 1 and not json:
            write("\t".join([*measures, "first", "second"]) + "\n")
        for one, other in combinations(range(len(texts)), 2):
            values = {name: round(float(table[one, other]), 6) for name, table in measures.items()}
            if json:
                write(json_line({"first": texts[one], "second": texts[other], **values}))
            else:
                pair = (" ".join(texts[index].split()) for index in (one, other))
                write("\t".join([*(f"{value:.3f}" for value in values.values()), *pair]) + "\n")
