"""Times `regard serve` beside the Python call and beside CTranslate2, overloads it, and soaks it."""

import argparse
import asyncio
import base64
import json
import random
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from statistics import median

import psutil
from callers import Call, Server, latency, percentiles
from engines import Trial, ctranslate2
from workloads import DATA, DATA_HELP, WORKLOADS, checkpoint_folder, ctranslate2_folder, machine, read_lines, t5_prompts

import regard
from regard.cores import usable_cores

T5, MINILM = "google-t5/t5-small", "sentence-transformers/all-MiniLM-L6-v2"
SERVE = ["-m", "regard", "serve", "--port", 0]
CALLERS, LINES, ROUNDS = 32, 512, 3


def translating(text: str | list[str], source: str = "en", target: str = "de") -> Call:
    return "/translate", {"q": text, "source": source, "target": target}


def embedding(text: str | list[str], model: str = MINILM) -> Call:
    return "/v1/embeddings", {"input": text, "model": model, "encoding_format": "base64"}


def timed(work: Callable, *arguments: object) -> float:
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


async def compare(server: Server, lines: list[str], call: Callable[..., Call], direct: Callable) -> list[bytes]:
    """The server beside the Python call: under a crowd, alone, and while it works on a long document."""
    await server.crowd([call(line) for line in lines[:64]], CALLERS)
    direct(lines[:64])
    files, crowds, answers = [], [], []
    for _ in range(ROUNDS):
        files.append(len(lines) / timed(direct, lines))
        served, speed = await server.crowd(list(map(call, lines)), CALLERS)
        crowds.append(speed)
        answers += served
    file, crowd = median(files), median(crowds)
    print(f"a file: {file:,.0f} lines/s")
    print(f"{CALLERS} callers: {crowd:,.0f} lines/s, {crowd / file:.0%} of a file; {latency(answers)}")
    with ThreadPoolExecutor(CALLERS) as callers:
        threads = median(len(lines) / timed(lambda: list(callers.map(direct, lines))) for _ in range(ROUNDS))
    print(f"{CALLERS} threads in Python: {threads:,.0f} lines/s, {threads / file:.0%} of a file")

    pairs = [(timed(direct, line), (await server.call(*call(line))).seconds) for line in lines[:200]]
    print(f"the Python call: {percentiles([ours for ours, _ in pairs])}")
    print(f"a lone request: {percentiles([theirs for _, theirs in pairs])}")
    print(f"its cost over the call: {percentiles([theirs - ours for ours, theirs in pairs])}")

    document, beside = " ".join(islice(cycle(lines), 3000)), []
    long = asyncio.create_task(server.call(*call(document)))
    for line in cycle(lines[:200]):
        if long.done():
            break
        beside.append(await server.call(*call(line)))
    print(
        f"beside a document of {len(document):,} characters, which took {long.result().seconds:.1f} s: "
        f"{len(beside)} requests, {latency(beside)}, at most {max(each.seconds for each in beside) * 1000:,.0f} ms"
    )
    return [answer.body for answer in served]


async def translate(data: Path) -> None:
    lines, model = read_lines(data, "en")[:LINES], regard.load(T5, to="de")
    with Server.started(*SERVE, "-m", T5) as server:
        bodies = await compare(server, lines, translating, model.translate)
    command = [sys.executable, "-m", "regard", "translate", "-m", T5, "--to", "de"]
    written = subprocess.check_output(command, input="\n".join(lines), encoding="utf-8").split("\n")
    same = sum(json.loads(body)["translatedText"] == line for body, line in zip(bodies, written, strict=True))
    print(f"the same text as the command: {same} of {len(lines)}")


async def embed(data: Path) -> None:
    with Server.started(*SERVE, "-m", MINILM) as server:
        await compare(server, read_lines(data, "en"), embedding, regard.load(MINILM).embed)


async def peer(data: Path) -> None:
    calls, cores = list(map(translating, read_lines(data, "en")[:LINES])), usable_cores()
    converted = ctranslate2_folder("t5-small", data, "int8")

    async def trial(workers: int, count: int) -> tuple[float, int, str]:
        program = f"import serve; serve.plain_handler({str(converted)!r}, {workers}, {cores // workers})"
        with Server.started("-c", f"import sys; sys.path.append({str(Path(__file__).parent)!r}); {program}") as server:
            await server.crowd(calls[:workers], workers)
            answers, speed = await server.crowd(calls[:count], CALLERS)
        return speed, workers, latency(answers)

    _, best, _ = max([await trial(workers, 64) for workers in range(1, cores + 1) if cores % workers == 0])
    speed, _, waits = await trial(best, LINES)
    print(f"CTranslate2, {best}×{cores // best}, {CALLERS} callers: {speed:,.1f} lines/s; {waits}")


def plain_handler(converted: str, workers: int, threads: int) -> None:
    import uvicorn
    from fastapi import FastAPI

    from regard.serving.server import listen

    options, app = WORKLOADS["t5-small"].options | {"beam": 4}, FastAPI()
    engine = ctranslate2(Trial("ctranslate2", T5, [], options, workers=workers, threads=threads, converted=converted))

    @app.post("/translate")
    def handle(fields: dict[str, str]) -> dict[str, str]:
        return {"translatedText": engine(t5_prompts([fields["q"]]))[0][0]}

    listener = listen("127.0.0.1", 0)
    print(f"Serving on :{listener.getsockname()[1]}", file=sys.stderr, flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])


async def overload(data: Path, seconds: int = 10) -> None:
    """Requests arrive at a fixed rate, whether or not the earlier ones have been answered."""
    calls = list(map(translating, read_lines(data, "en")[:LINES]))
    with Server.started(*SERVE, "-m", T5) as server:
        _, capacity = await server.crowd(calls, CALLERS)
        print(f"before: {capacity:,.0f} lines/s; alone, {latency((await server.crowd(calls[:50], 1))[0])}")
        rate, sent, start = 10 * capacity, [], time.perf_counter()
        for number, call in enumerate(islice(cycle(calls), int(rate * seconds))):
            if (early := start + number / rate - time.perf_counter()) > 0:
                await asyncio.sleep(early)
            sent.append(asyncio.create_task(server.call(*call)))
        stop = time.perf_counter()
        answers = await asyncio.gather(*sent)
        print(f"offered {len(sent) / (stop - start):,.0f} a second; drained in {time.perf_counter() - stop:.1f} s")
        for status, count in sorted(Counter(answer.status for answer in answers).items()):
            print(f"{status}: {count:,}; {latency([answer for answer in answers if answer.status == status])}")
        alone = latency((await server.crowd(calls[:50], 1))[0])
        print(f"after: {(await server.crowd(calls, CALLERS))[1]:,.0f} lines/s; alone, {alone}")


async def soak(data: Path, total: int = 100_000) -> None:
    """A line that holds only a number is left as it is, which ties each translation to its request."""
    folder, rng, tally = checkpoint_folder("tiny", data), random.Random(0), Counter()
    model, texts = regard.load(folder), [" ".join(line.split()[:2]) for line in read_lines(data, "en")]
    translations, vectors = model.translate(texts, beam=1), model.embed(texts)
    repertoire = model.checkpoint.repertoire
    translate_call = partial(translating, source=repertoire.usual_source, target=repertoire.usual_target or "und")
    embed_call = partial(embedding, model=folder.name)
    bad = [
        ("/translate", b'{"q": "\\ud800', 400),
        ("/translate", {"q": "Hello", "source": "en", "target": "ko"}, 400),
        ("/translate", {"q": "x" * 30_000}, 413),
        ("/v1/embeddings", {"input": [1, 2, 3]}, 400),
        ("/v1/embeddings", {"input": "Hello", "model": "absent"}, 404),
    ]

    async def one(number: int) -> tuple[str, bool]:
        kind = rng.choices(["translate", "embed", "detect", "bad", "hang up"], [30, 25, 15, 25, 5])[0]
        index = rng.randrange(len(texts))
        if kind == "translate":
            answer = await server.call(*translate_call(f"{texts[index]}\n{number}"))
            return kind, json.loads(answer.body) == {"translatedText": f"{translations[index]}\n{number}"}
        if kind == "embed":
            answer = await server.call(*embed_call(texts[index]))
            return kind, base64.b64decode(json.loads(answer.body)["data"][0]["embedding"]) == vectors[index].tobytes()
        if kind == "detect":
            return kind, (await server.call("/detect", {"q": texts[index]})).status == 200
        if kind == "bad":
            *call, status = rng.choice([*bad, (f"/{number}", {}, 404)])
            return kind, (await server.call(*call)).status == status
        _, writer = await server.send(*rng.choice([translate_call, embed_call])(texts[index : index + 4]))
        await asyncio.sleep(rng.random() / 50)
        writer.close()
        return kind, True

    async def caller() -> None:
        for number in numbers:
            tally[await one(number)] += 1
            if number % (total // 10) == 0:
                print(f"{number:,}: {process.memory_info().rss / 1e6:.0f} MB", flush=True)

    with Server.started(*SERVE, "-m", folder, "--beam", 1, "--max-body", 20_000) as server:
        process, numbers = psutil.Process(server.pid), iter(range(1, total + 1))
        await asyncio.gather(*(caller() for _ in range(CALLERS)))
    print(f"{len(set(translations))} different translations of {len(set(texts))} texts")
    for (kind, right), count in sorted(tally.items()):
        print(f"{kind}: {count:,} {'right' if right else 'WRONG'}")


def main() -> None:
    parts = {part.__name__: part for part in (translate, peer, embed, overload, soak)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--data", type=Path, default=DATA, help=DATA_HELP)
    arguments = parser.parse_args()
    print(machine(avx2=False))
    for name in arguments.only:
        print(f"\n{name}")
        asyncio.run(parts[name](arguments.data))


if __name__ == "__main__":
    main()
