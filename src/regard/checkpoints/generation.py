"""Turns the generation options of `transformers` into our Settings."""

import math

from regard.checkpoints.folder import GENERATION_CONFIG, Folder, Json
from regard.config import Config
from regard.errors import CheckpointError
from regard.settings import Sampling, Settings

# Options that would change the output and that the search lacks, each with the value that turns it off.
_UNSUPPORTED: Json = {
    "begin_suppress_tokens": [],
    "constraints": [],
    "dola_layers": None,
    "encoder_no_repeat_ngram_size": 0,
    "encoder_repetition_penalty": 1,
    "exponential_decay_length_penalty": None,
    "force_words_ids": [],
    "forced_decoder_ids": [],
    "guidance_scale": 1,
    "max_time": None,
    "num_beam_groups": 1,
    "penalty_alpha": 0,
    "sequence_bias": [],
    "stop_strings": [],
    "token_healing": False,
    "watermarking_config": None,
}
_UNSUPPORTED_IN_SAMPLING = {"epsilon_cutoff": 0, "eta_cutoff": 0, "min_p": 0, "top_h": None, "typical_p": 1}
_ENDLESS = 1 << 30  # no output is as long, and compiled code can still count to it


def generation_options(folder: Folder, options: Json) -> Json:
    """Where there is a generation_config.json, config.json supplies only the tokens that it leaves out."""
    if not folder.has(GENERATION_CONFIG):
        if options.get("force_bos_token_to_be_generated"):  # how early BART checkpoints say it
            return options | {"forced_bos_token_id": options["bos_token_id"]}
        return options
    tokens = {key: options.get(key) for key in ("decoder_start_token_id", "bos_token_id", "eos_token_id")}
    return tokens | _given(folder.json(GENERATION_CONFIG))


def read_settings(model: str, generation: Json, config: Config) -> Settings:
    given, vocabulary = _given(generation), config.last.vocabulary
    for option, off in (_UNSUPPORTED | (_UNSUPPORTED_IN_SAMPLING if given.get("do_sample") else {})).items():
        if given.get(option, off) != off:
            raise CheckpointError(
                f"{model} sets {option} to {given[option]}, which regard doesn't support. "
                f"Remove it from the {GENERATION_CONFIG} (or else config.json) of a copy of the model."
            )

    def ids(value: int | list[int]) -> tuple[int, ...]:
        tokens = tuple(value) if isinstance(value, list) else (value,)
        if not all(type(token) is int and 0 <= token < vocabulary for token in tokens):
            raise ValueError(f"{value} isn't among the model's {vocabulary} tokens")
        return tokens

    def count(option: str, default: int, least: int) -> int:
        value = given.get(option, default)
        if type(value) is not int or value < least:
            raise ValueError(f"{option} is {value!r}")
        return min(value, _ENDLESS)

    def factor(option: str, above: float, below: float = math.inf) -> float:
        value = given.get(option, 1)
        if not isinstance(value, int | float) or not above < value < below:
            raise ValueError(f"{option} is {value!r}")
        return float(value)

    def new_tokens(bound: str, least: int) -> int | None:
        if f"{bound}_new_tokens" in given:
            return count(f"{bound}_new_tokens", 0, least)
        # Their lengths count the start token.
        total = length(bound, least)
        return max(total - 1, 0) if config.encoder and total is not None else None

    def length(bound: str, least: int) -> int | None:
        applies = f"{bound}_length" in given and f"{bound}_new_tokens" not in given
        return count(f"{bound}_length", 0, 2 * least) if applies else None

    def sampling() -> Sampling:
        temperature, top_p = float(given.get("temperature", 1)), float(given.get("top_p", 1))
        if not (temperature > 0 and 0 <= top_p <= 1):
            raise ValueError("temperature or top_p is out of range")
        return Sampling(temperature, min(count("top_k", 0, least=0), vocabulary), top_p)

    ends = ids(given["eos_token_id"])
    own_start = config.encoder and "decoder_start_token_id" in given
    bad_words = [ids(word) for word in given.get("bad_words_ids", []) if word]
    bad_words = [word for word in bad_words if len(word) > 1 or word[0] not in ends]  # as transformers does
    suppressed = [(token,) for token in ids(given.get("suppress_tokens", []))]
    settings = Settings(
        start=ids(given["decoder_start_token_id" if own_start else "bos_token_id"])[0],
        ends=ends,
        beam=count("num_beams", 1, least=1),
        length_penalty=factor("length_penalty", above=-20, below=20),
        early_stopping=given.get("early_stopping", False),
        sampling=sampling() if given.get("do_sample") else None,
        max_new_tokens=new_tokens("max", least=1),
        min_new_tokens=new_tokens("min", least=0) or 0,
        max_length=None if config.encoder else length("max", least=1),
        min_length=0 if config.encoder else length("min", least=0) or 0,
        forced_start=ids(given.get("forced_bos_token_id", [])),
        forced_end=min(ids(given.get("forced_eos_token_id", [])), default=None),  # several tie; the lowest wins
        banned=tuple(dict.fromkeys(bad_words + suppressed)),
        no_repeat_ngram=count("no_repeat_ngram_size", 0, least=0),
        repetition_penalty=factor("repetition_penalty", above=0),
        renormalize=bool(given.get("renormalize_logits")),
    )
    if settings.early_stopping not in (True, False, "never"):
        raise ValueError(f"early_stopping is {settings.early_stopping!r}")
    return settings


def _given(options: Json) -> Json:
    return {key: value for key, value in options.items() if value is not None}
