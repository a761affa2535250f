"""The models and texts that the benchmarks run."""

import argparse
import json
import platform
import re
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from engines import Trial

from regard import cache
from regard.backends.cpu.targets import available
from regard.checkpoints import open_checkpoint
from regard.cores import usable_cores

DATA = Path(__file__).parents[2] / "shared" / "data" / "ntrex"
DATA_HELP = "a folder with NTREX's aligned news.en, news.de and news.fr"
LANGUAGES = {"de": "German", "fr": "French"}


def read_lines(data: Path, language: str) -> list[str]:
    return (data / f"news.{language}").read_text(encoding="utf-8").removesuffix("\n").split("\n")


def t5_prompts(lines: list[str], language: str = "de") -> list[str]:
    return [f"translate English to {LANGUAGES[language]}: {line}" for line in lines]


def articles(lines: list[str], words: int = 500) -> list[str]:
    text = " ".join(lines).split()
    return [" ".join(text[start : start + words]) for start in range(0, len(text) - words, words)]


@dataclass(frozen=True)
class Workload:
    model: str | dict[str, Any]  # a name on the hub, or the sizes of a Marian model with random weights
    prompts: Callable[[list[str]], list[str]]
    options: dict[str, Any]  # as `generate` takes them
    file: int  # how many prompts make a file
    single: int  # and how many are timed one at a time


def marian_sizes(width: int, layers: int, heads: int, d_ff: int, vocabulary: int, activation: str) -> dict[str, Any]:
    sizes = {"layers": layers, "attention_heads": heads, "ffn_dim": d_ff}
    stacks = {f"{stack}_{name}": size for stack in ("encoder", "decoder") for name, size in sizes.items()}
    return stacks | {"d_model": width, "vocab_size": vocabulary, "activation_function": activation}


_T5 = {"max_new_tokens": 299, "early_stopping": True}
_FORCED = {"min_new_tokens": 30, "max_new_tokens": 30}  # random weights don't know when to end
_SUMMARY = {"min_new_tokens": 55, "max_new_tokens": 141, "length_penalty": 2.0, "no_repeat_ngram": 3}

WORKLOADS = {
    "t5-small": Workload("google-t5/t5-small", t5_prompts, _T5, file=256, single=32),
    "t5-base": Workload("google-t5/t5-base", t5_prompts, _T5, file=128, single=12),
    "opus-shape": Workload(marian_sizes(512, 6, 8, 2048, 58000, "swish"), list, _FORCED, file=256, single=32),
    "tiny": Workload(marian_sizes(128, 4, 4, 256, 10000, "relu"), list, _FORCED, file=1000, single=200),
    "bart-large-cnn": Workload("facebook/bart-large-cnn", articles, _SUMMARY, file=8, single=2),
}


def add_common_arguments(parser: argparse.ArgumentParser, models: list[str]) -> None:
    parser.add_argument("--model", nargs="+", choices=models, default=models[:1])
    parser.add_argument("--data", type=Path, default=DATA, help=DATA_HELP)
    parser.add_argument("--avx2", action="store_true", help="hold every engine to AVX2")


def environment_for(avx2: bool) -> dict[str, str]:
    upper = ["CT2_FORCE_CPU_ISA", "ONEDNN_MAX_CPU_ISA", "MKL_ENABLE_INSTRUCTIONS"]
    lower = ["REGARD_INSTRUCTIONS", "ATEN_CPU_CAPABILITY"]
    return dict.fromkeys(upper, "AVX2") | dict.fromkeys(lower, "avx2") if avx2 else {}


def machine(avx2: bool) -> str:
    details = Path("/proc/cpuinfo")
    name = re.search(r"model name\s*: (.*)", details.read_text()) if details.exists() else None
    instructions = "avx2" if avx2 else available()[0].name
    return f"{name[1] if name else platform.processor()}, {usable_cores()} cores, {instructions}"


def trial_for(name: str, data: Path, count: int | None, beam: int, language: str | None = None, **fields: Any) -> Trial:
    """regard on the first `count` prompts."""
    workload, lines = WORKLOADS[name], read_lines(data, "en")
    prompts = t5_prompts(lines, language) if language else workload.prompts(lines)
    return Trial(
        "regard", str(checkpoint_folder(name, data)), prompts[:count], workload.options | {"beam": beam}, **fields
    )


def _made(name: str, make: Callable[[Path], object]) -> Path:
    folder = cache.folder() / "benchmarks" / name
    if not folder.exists():
        draft = folder.with_suffix(".draft")
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(parents=True)
        make(draft)
        draft.rename(folder)
    return folder


def checkpoint_folder(name: str, data: Path) -> Path:
    model = WORKLOADS[name].model
    if isinstance(model, str):
        return open_checkpoint(model).path
    return _made(name, lambda folder: _save_random(folder, model, data))


def ctranslate2_folder(name: str, data: Path, precision: str) -> Path:
    def convert(folder: Path) -> None:
        from ctranslate2.converters import TransformersConverter

        class Converter(TransformersConverter):
            def load_model(self, *arguments: Any, **options: Any) -> Any:
                model = super().load_model(*arguments, **options)
                model.config.normalize_before = False  # its BART loader reads this, and transformers has dropped it
                return model

        Converter(str(checkpoint_folder(name, data))).convert(str(folder), quantization=precision, force=True)

    return _made(f"{name}-ctranslate2-{precision}", convert)


def _save_random(folder: Path, sizes: dict[str, Any], data: Path) -> None:
    import sentencepiece
    import torch
    import transformers

    spm, ids = folder / "source.spm", folder / "vocab.json"
    with spm.open("wb") as file:
        text = iter(read_lines(data, "en") + read_lines(data, "de"))
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=text, model_writer=file, vocab_size=6000, minloglevel=2
        )
    shutil.copy(spm, folder / "target.spm")
    pieces = ["</s>", "<unk>", *sentencepiece.SentencePieceProcessor(str(spm)).id_to_piece(list(range(3, 6000)))]
    pad = sizes["vocab_size"] - 1
    pieces += [f"▁word{number}" for number in range(len(pieces), pad)] + ["<pad>"]
    ids.write_text(json.dumps({piece: number for number, piece in enumerate(pieces)}))
    transformers.MarianTokenizer(
        str(spm), str(folder / "target.spm"), str(ids), source_lang="en", target_lang="de"
    ).save_pretrained(folder)

    torch.manual_seed(0)
    special = {"pad_token_id": pad, "decoder_start_token_id": pad, "forced_eos_token_id": None}
    config = transformers.MarianConfig(**sizes, **special, scale_embedding=True, max_position_embeddings=512)
    transformers.MarianMTModel(config).save_pretrained(folder)
