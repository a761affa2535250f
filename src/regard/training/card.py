"""The model card: what was trained on what, how it scored, its curves and some of its translations."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from regard.checkpoints import languages
from regard.checkpoints.folder import Json
from regard.training.curves import curves
from regard.training.display import SCORES, clock_time
from regard.training.store import write

CARD, SPARE_CARD, CURVES = "README.md", "MODEL_CARD.md", "curves.svg"
BYLINE = "Trained with regard for"


class Wording(NamedTuple):
    """What differs between the objectives' cards."""

    title: str  # where no languages are known
    pipeline: str
    command: str
    loader: str
    scored: str
    columns: dict[str, str]  # of a verdict


TRANSLATION = Wording(
    title="A translator",
    pipeline="translation",
    command='regard translate -m THIS_FOLDER "Some text."',
    loader="AutoModelForSeq2SeqLM",
    scored="The curves' scores are of greedy search, on part of the validation set.",
    columns={"bleu": "BLEU", "chrf": "chrF"},
)
MASKED = Wording(
    title="A masked language model",
    pipeline="fill-mask",
    command='regard fill -m THIS_FOLDER "Some [MASK] text."',
    loader="AutoModelForMaskedLM",
    scored="Validation predicts the same chosen tokens each time, and accuracy is the percentage that it gets right.",
    columns={"loss": "loss", "accuracy": "accuracy"},
)


def write_card(
    folder: Path,
    codes: Sequence[str | None],
    summary: Sequence[str],
    result: Json,
    history: Sequence[Json],
    masked: bool = False,
) -> None:
    pair, wording = [code for code in codes if code], MASKED if masked else TRANSLATION
    title = " to ".join(map(languages.english_name, pair)) if len(pair) == 2 else wording.title
    lines = [
        "---",
        "library_name: transformers",
        f"pipeline_tag: {wording.pipeline}",
        f"language: {json.dumps(pair)}",
        "---",
        f"# {_text(title)}\n",
        f"{BYLINE} {result['steps']:,} steps, in {clock_time(result['seconds'])}.\n",
        *(f"- {_text(line)}" for line in summary),
        "\n## Use\n",
        f"```sh\n{wording.command}\n```\n",
        f"`{wording.loader}` and `AutoTokenizer` in `transformers` load the folder as it is.",
        "Expect it to do well only on text like its corpus.\n",
        "## Training\n",
        f"![Loss and validation scores by step]({CURVES})\n",
        f"{wording.scored} `metrics.jsonl` has the figures.",
    ]
    if after := result["after"]:
        verdicts, columns = {"before fine-tuning": result["before"], "this model": after}, wording.columns
        lines += ["\n## Validation\n", f"| | {' | '.join(columns.values())} |", "|---|---|---|"]
        lines += [_row(name, *(f"{it[key]:.2f}" for key in columns)) for name, it in verdicts.items() if it]
    if after and not masked:
        lines += [f"\nBLEU: `{after['bleu_signature']}`. chrF: `{after['chrf_signature']}`.\n"]
        lines += ["| source | translation | reference |", "|---|---|---|"]
        lines += [_row(*sample) for sample in after["samples"]]
    write(folder / CURVES, curves(history, {key: SCORES[key] for key in wording.columns if key in SCORES}))
    write(_place(folder), "\n".join(lines) + "\n")


def _row(*cells: str) -> str:
    return f"| {' | '.join(map(_text, cells))} |"


def _place(folder: Path) -> Path:
    """A README that the user wrote while the run was unfinished stays."""
    card = folder / CARD
    return folder / SPARE_CARD if card.exists() and BYLINE.encode() not in card.read_bytes() else card


def _text(text: str) -> str:
    """Nothing in it is taken for Markdown, HTML or a link."""
    text = re.sub(r"[\x00-\x1f\x7f-\x9f]", "\N{REPLACEMENT CHARACTER}", " ".join(text.split()))
    text = re.sub(r"[\\`*_{}\[\]<>#|&!~$]", lambda mark: f"&#{ord(mark[0])};", text)
    return re.sub(r"(?i):(?=\S)|@|(?<=www)\.", r"<span>\g<0></span>", text)  # an escape doesn't stop bare links
