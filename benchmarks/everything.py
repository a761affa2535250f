"""Times each feature through each interface, beside its peer: on a small input, a large one, and ten times that."""

import argparse
import asyncio
import gzip
import html
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from callers import Call, Server
from embed import BERT, MINILM, onnx_engine
from engines import Trial, ctranslate2
from workloads import DATA, ctranslate2_folder, machine, t5_prompts

import regard
from regard.cores import usable_cores

T5, GPT2 = "google-t5/t5-small", "distilbert/distilgpt2"
TRANSLATE = ["translate", "-m", T5, "--to", "de"]
TERMS = {"country": "Nation", "law": "Rechtsnorm", "government": "Staatsführung"}
STEADY_SECONDS = 0.5  # a shorter trial is repeated, and the median counts

load = cache(regard.load)


@dataclass(frozen=True)
class Feature:
    """Each interface takes the sentences."""

    sizes: tuple[int, ...]  # in sentences
    python: Callable[[list[str]], object]
    command: Callable[[list[str]], list[object]]
    http: Callable[[list[str]], Call] | None = None
    peer: Callable[[list[str]], object] | None = None


@cache
def translator(many: bool) -> Callable[[list[str]], object]:
    """CTranslate2, with the settings that translate.py finds best for this model. It is given the sentences apart."""
    options, workers = {"beam": 4, "max_new_tokens": 300}, usable_cores() if many else 1
    converted = str(ctranslate2_folder("t5-small", DATA, "int8"))
    return ctranslate2(Trial("ctranslate2", T5, [], options, workers=workers, threads=1, batch=16, converted=converted))


@cache
def embedder(many: bool) -> Callable[[list[str]], object]:
    return onnx_engine(MINILM, usable_cores() if many else 1, 1, 16)


@cache
def pipeline(task: str, model: str) -> Callable:
    import transformers

    return transformers.pipeline(task, model)


def features(folder: Path) -> dict[str, Feature]:
    def saved(name: str, text: str) -> Path:
        (folder / name).write_text(text, encoding="utf-8")
        return folder / name

    def lines(sentences: list[str], name: str = "in.txt") -> Path:
        return saved(name, "".join(f"{sentence}\n" for sentence in sentences))

    def marked(template: str, link: str, escape: Callable[[str], str], sentences: list[str]) -> str:
        return "".join(template % re.sub(r" (\w+ \w+) ", link, escape(each), count=1) for each in sentences)

    page = partial(marked, "<p>%s</p>\n", r' <a href="/x">\1</a> ', html.escape)
    markdown = partial(marked, "%s\n\n", r" [\1](x.md) ", str)

    def cues(sentences: list[str]) -> str:
        times = (f"00:{n // 60:02}:{n % 60:02}" for n in range(len(sentences)))
        return "".join(f"1\n{at},000 --> {at},900\n{each}\n\n" for at, each in zip(times, sentences, strict=True))

    def asking(text: object, **fields: object) -> Call:
        return "/translate", {"q": text, "source": "en", "target": "de"} | fields

    def document(format: str, name: str, make: Callable[[list[str]], str]) -> Feature:
        return Feature(
            (1, 50, 500),
            lambda each: load(T5).translate(make(each), "de", format=format),
            lambda each: [*TRANSLATE, "-i", saved(name, make(each))],
            (lambda each: asking(make(each), format=format)) if format == "html" else None,
        )

    def masked(sentences: list[str]) -> str:
        return re.sub(r" \w+ ", " [MASK] ", " ".join(sentences), count=1)

    terms = saved("terms.csv", "".join(f"{term},{written}\n" for term, written in TERMS.items()))
    return {
        "translate": Feature(
            (1, 50, 500),
            lambda each: load(T5).translate(each, "de"),
            lambda each: [*TRANSLATE, "-i", lines(each)],
            asking,
            lambda each: translator(len(each) > 1)(t5_prompts(each)),
        ),
        "with a glossary": Feature(
            (1, 50, 500),
            lambda each: load(T5).translate(each, "de", glossary=terms),
            lambda each: [*TRANSLATE, "-i", lines(each), "--glossary", terms],
        ),
        "in detail": Feature(
            (1, 50, 500),
            lambda each: load(T5).translate_in_detail(each, "de", alternatives=2),
            lambda each: [*TRANSLATE, "-i", lines(each), "--json", "--alternatives", 2],
            partial(asking, alternatives=2),
        ),
        "HTML": document("html", "in.html", page),
        "Markdown": document("markdown", "in.md", markdown),
        "subtitles": document("srt", "in.srt", cues),
        "evaluate": Feature(
            (1, 50, 500),
            lambda each: regard.evaluate(load(T5), [lines(each, "a.en"), lines(each, "a.de")], to="de"),
            lambda each: ["evaluate", "-m", T5, "--to", "de", lines(each, "a.en"), lines(each, "a.de")],
        ),
        "generate": Feature(
            (1, 10, 100),
            lambda each: load(GPT2).generate(each, max_new_tokens=30, min_new_tokens=30),
            lambda each: ["generate", "-m", GPT2, "-i", lines(each), "--max-new-tokens", 30, "--min-new-tokens", 30],
        ),
        "embed": Feature(
            (1, 500, 5000),
            lambda each: load(MINILM).embed(each),
            lambda each: ["embed", "-i", lines(each), "-o", folder / "out.npy"],
            lambda each: (
                ("/v1/embeddings", {"input": each, "encoding_format": "base64"}) if len(each) <= 2048 else None
            ),
            lambda each: embedder(len(each) > 1)(each),
        ),
        "similar": Feature(
            (2, 20, 200),
            lambda each: (vectors := load(MINILM).embed(each)) @ vectors.T,
            lambda each: ["similar", *each],
        ),
        "fill": Feature(
            (1, 10),
            lambda each: load(BERT).fill(masked(each)),
            lambda each: ["fill", "-m", BERT, masked(each)],
            peer=lambda each: pipeline("fill-mask", BERT)(masked(each)),
        ),
        "explain": Feature(
            (1, 5),
            lambda each: load(T5).explain(" ".join(each), "de").html,
            lambda each: ["explain", "-m", T5, "--to", "de", " ".join(each), "-o", folder / "out.html"],
            lambda each: ("/page/explain", asking(" ".join(each))[1]),
        ),
        "words near": Feature(
            (1,),
            lambda _: regard.load_words(BERT).near("king", "-man", "+woman"),
            lambda _: ["words", "near", "-m", BERT, "king", "-man", "+woman"],
        ),
        "words train": Feature(
            (100, 1000, 10_000),
            lambda each: regard.train_words(lines(each), folder / "out.vec"),
            lambda each: ["words", "train", lines(each), "-o", folder / "out.vec"],
        ),
    }


def seconds(work: Callable[[], object]) -> float:
    times: list[float] = []
    while sum(times) < STEADY_SECONDS:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def shown(work: Callable[[], object] | None) -> str:
    return "" if work is None else f"{seconds(work):.3g}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("features", nargs="*", help="by default, all")
    text = DATA.parent / "words" / "state-of-the-union.txt.gz"
    parser.add_argument("--text", type=Path, default=text, help="English prose, gzipped; its end is used")
    arguments = parser.parse_args()
    prose = gzip.decompress(arguments.text.read_bytes()).decode()
    sentences = [
        each for each in re.split(r"(?<=[a-z]{3}[.?!])\s+", prose)[::-1] if 30 < len(each) < 400 and each.isprintable()
    ]

    print(f"{machine(False)}. In seconds; a command's include starting and loading.\n")
    print("| feature | sentences | Python | command | HTTP | peer |\n|---|--:|--:|--:|--:|--:|")
    serving = Server.started("-m", "regard", "serve", "--port", 0, "-m", T5, "-m", MINILM)
    with tempfile.TemporaryDirectory() as scratch, serving as server, asyncio.Runner() as loop:

        def request(call: Call) -> None:
            assert (answer := loop.run(server.call(*call))).status == 200, answer

        for name, feature in features(Path(scratch)).items():
            if name not in (arguments.features or [name]):
                continue
            for size in feature.sizes:
                given = sentences[:size]
                for warm_up in filter(None, [feature.python, feature.peer]):
                    warm_up(given[: max(feature.sizes[0], 2)])
                command = [sys.executable, "-m", "regard", *map(str, feature.command(given)), "--quiet"]
                call = feature.http and feature.http(given)
                works = [
                    partial(feature.python, given),
                    partial(subprocess.run, command, check=True, stdout=subprocess.DEVNULL),
                    call and partial(request, call),
                    feature.peer and partial(feature.peer, given),
                ]
                print(f"| {name} | {size:,} | {' | '.join(map(shown, works))} |", flush=True)


if __name__ == "__main__":
    main()
