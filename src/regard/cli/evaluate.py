"""`regard evaluate`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import regard
from regard.cli import options
from regard.cli.writing import json_line, progress, show_notices, writer

if TYPE_CHECKING:
    from regard.evaluation import Evaluation


def evaluate(
    files: Annotated[
        list[Path], Argument(metavar="FILE [FILE]", help="Sources and references, or one TSV, CSV or TMX file.")
    ],
    model: options.Model,
    language: Annotated[
        str | None, Option("--from", metavar="LANGUAGE", help="The sources' language. By default, the files tell.")
    ] = None,
    to: Annotated[str | None, Option(metavar="LANGUAGE", help="The references' language.")] = None,
    tokenize: Annotated[
        str | None,
        Option(metavar="NAME", help="BLEU's tokenizer, such as 13a, zh or none. By default, the language's usual one."),
    ] = None,
    encoding: options.Encoding = "utf-8",
    beam: options.Beam = None,
    precision: options.Precision = None,
    device: options.Device = "auto",
    threads: options.Threads = None,
    json: Annotated[bool, Option("--json", help="Write the result as a JSON object.")] = False,
    quiet: options.Quiet = False,
) -> None:
    """Score a model on a test set, with sacreBLEU's BLEU and chrF.

    \b
    regard evaluate -m my-model test.en test.de
    regard evaluate -m google-t5/t5-small --to de test.tsv --json
    """
    from regard.bleu import check_scoring
    from regard.corpora import open_corpus  # here, so that --help stays instant
    from regard.evaluation import evaluate_corpus

    show_notices(quiet)
    check_scoring(tokenize)
    corpus = open_corpus(files, language, to, encoding)
    loaded = regard.load(model, precision=precision, device=device, threads=threads)
    with progress("Translating", sum(len(text) for text, _ in corpus.pairs()), quiet) as advance:
        result = evaluate_corpus(loaded, corpus, source=language, to=to, beam=beam, tokenize=tokenize, advance=advance)
    with writer() as write:
        write(json_line(asdict(result)) if json else _table(result))


def _table(result: "Evaluation") -> str:
    overlap = "" if result.overlap is None else f", {result.overlap:,} of them seen in training"
    return (
        f"BLEU {result.bleu:6.2f}  {result.bleu_signature}\n"
        f"chrF {result.chrf:6.2f}  {result.chrf_signature}\n"
        f"{result.sentences:,} sentence{'s' * (result.sentences != 1)}{overlap}\n"
    )
