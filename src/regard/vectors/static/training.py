"""`regard.train_words`: skip-gram, CBOW and FastText, by gensim."""

import logging
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any, get_args

from regard import arguments
from regard.cores import usable_cores
from regard.corpora.reading import File
from regard.errors import InputError, UsageError
from regard.files import replacing
from regard.vectors.static.corpus import Sentences
from regard.vectors.static.extra import from_gensim, gensim_models
from regard.vectors.static.recipe import Method, recipe
from regard.vectors.static.space import WordVectors

Name = str | os.PathLike[str]

_log = logging.getLogger("regard")


def train_words(
    corpus: Name | Sequence[Name],
    output: Name,
    *,
    method: Method = "skipgram",
    dimensions: int | None = None,
    epochs: int | None = None,
    window: int | None = None,
    min_count: int | None = None,
    keep_case: bool = False,
    seed: int = 0,
    threads: int | None = None,
    encoding: str = "utf-8",
    advance: Callable[[float], None] = lambda share: None,
) -> WordVectors:
    """Learns vectors from files of plain text, gzipped or not, and saves them as .vec, .txt or .bin.

    What is None is chosen to suit the corpus. `advance` is told of each share of the training as it is done.
    """
    arguments.choice("method", method, get_args(Method))
    given = {
        "vector_size": arguments.count("dimensions", dimensions, most=10_000),
        "epochs": arguments.count("epochs", epochs, most=100_000),
        "window": arguments.count("window", window, most=1000),
        "min_count": arguments.count("min_count", min_count, most=10**9),
        "seed": arguments.count("seed", seed, most=2**32 - 1, least=0),
        "workers": arguments.count("threads", threads, most=1024) or usable_cores(),
    }
    files = _inputs(corpus, encoding)
    models = gensim_models("Training word vectors")
    try:
        path = _output(output, files)
        # Both are opened first, so that a folder that can't be written costs no training.
        with replacing(path.resolve()) as draft, TemporaryFile(dir=path.resolve().parent) as scratch:
            sentences = Sentences(scratch)
            for file in files:
                sentences.add(file, keep_case)
            scratch.flush()
            if not sentences.words:
                raise InputError(f"There are no words in {', '.join(map(str, files))}. Give a file of plain text.")
            settings = recipe(method, sentences.words) | {key: n for key, n in given.items() if n is not None}
            model = (models.FastText if method == "fasttext" else models.Word2Vec)(**settings)
            _fit(model, sentences, advance)
            _save(models, model, draft, binary=path.suffix.lower() == ".bin")
    except OSError as error:
        raise InputError(f"Can't write {output}: {error.strerror}. Choose another place with -o.") from error
    return from_gensim(str(path), model.wv)


def _inputs(corpus: Any, encoding: str) -> list[File]:
    names = list(corpus) if isinstance(corpus, list | tuple) else [corpus]
    if not names or not all(isinstance(name, str | os.PathLike) for name in names):
        raise UsageError("A corpus is the name of a file of plain text, or a list of such names.")
    if folder := next(filter(os.path.isdir, names), None):
        raise InputError(f"{folder} is a folder. Name the text files in it.")
    return [File(Path(name), encoding) for name in names]


def _output(output: Name, inputs: list[File]) -> Path:
    if not isinstance(output, str | os.PathLike) or Path(output).suffix.lower() not in (".bin", ".txt", ".vec"):
        raise UsageError(f"The output's name must end in .vec or .txt for text, or in .bin, and {output} doesn't.")
    path = Path(output)
    if path.exists() and not path.is_file():
        raise UsageError(f"{path} is a folder or a device. Name a file with -o.")
    if path.exists() and any(path.samefile(file.path) for file in inputs):
        raise UsageError("The output is the same file as the input, which would be lost. Name another with -o.")
    return path


def _fit(model: Any, sentences: Sentences, advance: Callable[[float], None]) -> None:
    model.build_vocab(sentences)
    if len(model.wv) < 2:
        raise InputError(
            f"Fewer than two different words reach a count of {model.min_count:,}. Lower --min-count, or add text."
        )
    plan = f"{len(model.wv):,} vectors of {model.vector_size} dimensions from {sentences.words:,} words"
    _log.info("Learning %s, in %d epoch%s.", plan, model.epochs, "s" * (model.epochs != 1))
    if sentences.words < 1_000_000:
        _log.info("This corpus is small: good neighbours take millions of words, and analogies more.")
    sentences.on_read = lambda words: advance(words / (sentences.words * model.epochs))
    model.train(sentences, total_words=sentences.words, epochs=model.epochs)


def _save(models: Any, model: Any, file: IO[bytes], binary: bool) -> None:
    if binary and isinstance(model, models.FastText):
        models.fasttext.save_facebook_model(model, file)
    else:
        model.wv.save_word2vec_format(file.name, binary=binary)  # it takes no open file
