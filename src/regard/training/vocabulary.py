"""Learns one subword vocabulary for both languages. It loses nothing: what has no piece is spelt in bytes.

The ids are laid out as in OPUS-MT, with </s> and <unk> first and <pad> last.
"""

import json
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers

from regard.checkpoints.saving import MASK, START
from regard.checkpoints.tokens.vocabulary import END, PAD, UNKNOWN
from regard.errors import UsageError

_FIRST = [END, UNKNOWN, *(f"<0x{byte:02X}>" for byte in range(256))]
SMALLEST = len(_FIRST) + 1  # with <pad>: a vocabulary that spells everything in bytes

_LETTER = r"\p{L}\p{M}\x{200C}\x{200D}"
# No piece mixes letters, digits and punctuation, so none can be taken for </s> or <0x41>.
_WORD = rf" ?[{_LETTER}]+| ?\p{{N}}+| ?[^\s\p{{N}}{_LETTER}]+|\s"


def learn_vocabulary(texts: Iterable[str], size: int) -> Tokenizer:
    """Byte-pair encoding with at most `size` entries. The same texts always give the same vocabulary."""
    if size < SMALLEST:
        raise UsageError(f"A vocabulary needs at least {SMALLEST} entries, not {size}.")
    sample, room = list(texts), size - SMALLEST
    alphabet = _commonest_characters(sample, room * 2 // 3)  # the library would break ties at random
    learner = _splitting(models.BPE())
    trainer = trainers.BpeTrainer(
        vocab_size=room, min_frequency=2, initial_alphabet=alphabet, limit_alphabet=len(alphabet), show_progress=False
    )
    learner.train_from_iterator(sample, trainer)

    learnt = learner.get_vocab()
    ids = {piece: id for id, piece in enumerate([*_FIRST, *sorted(learnt, key=learnt.get), PAD])}
    tokenizer = _splitting(models.BPE(ids, _merges(learner), unk_token=UNKNOWN, byte_fallback=True))
    tokenizer.decoder = decoders.Sequence([decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", left=1)])
    tokenizer.post_processor = processors.TemplateProcessing(
        single=f"$A {END}", pair=f"$A {END} $B {END}", special_tokens=[(END, ids[END])]
    )
    tokenizer.add_special_tokens([END, UNKNOWN, PAD])
    tokenizer.encode_special_tokens = True  # their names are text like any other
    return tokenizer


def learn_masking_vocabulary(texts: Iterable[str], size: int) -> Tokenizer:
    """The same with two more tokens: one that starts each text, and a mask, which takes the space before it."""
    tokenizer = learn_vocabulary(texts, size - 2)
    # A token that is found before normalising would get a space put after it. One that is found after is itself
    # normalised, so it must be spared the space.
    spared = normalizers.Replace(Regex(rf"\A {MASK}\z"), MASK)
    tokenizer.normalizer = normalizers.Sequence([tokenizer.normalizer, spared])
    tokenizer.add_special_tokens([START, AddedToken(MASK, lstrip=True, normalized=True)])
    tokenizer.post_processor = processors.TemplateProcessing(
        single=f"{START} $A {END}",
        pair=f"{START} $A {END} $B {END}",
        special_tokens=[(token, tokenizer.token_to_id(token)) for token in (START, END)],
    )
    return tokenizer


def halves(tokenizer: Tokenizer) -> NDArray[np.int32]:
    """The two ids that each piece was merged from, or -1. [vocabulary, 2]"""
    ids = tokenizer.get_vocab()
    table = np.full((len(ids), 2), -1, np.int32)
    for left, right in reversed(_merges(tokenizer)):  # of two ways to make a piece, the earlier stays
        table[ids[left + right]] = ids[left], ids[right]
    return table


def _splitting(model: models.BPE) -> Tokenizer:
    tokenizer = Tokenizer(model)
    tokenizer.normalizer = normalizers.Prepend(" ")  # a real space, since any stand-in could be in the text too
    tokenizer.pre_tokenizer = pre_tokenizers.Split(Regex(_WORD), "isolated")
    return tokenizer


def _merges(tokenizer: Tokenizer) -> list[tuple[str, str]]:
    return [(left, right) for left, right in json.loads(tokenizer.to_str())["model"]["merges"]]


def _commonest_characters(texts: Sequence[str], most: int) -> list[str]:
    """One that occurs only once is left to the bytes, which the model then has a chance to learn."""
    counts, chunk = np.zeros(0x110000, np.int64), 10_000
    for start in range(0, len(texts), chunk):
        joined = " " + " ".join(texts[start : start + chunk])
        counts += np.bincount(np.frombuffer(joined.encode("utf-32-le"), "<u4"), minlength=len(counts))
    repeated = np.flatnonzero(counts > 1)
    return [chr(code) for code in repeated[np.argsort(-counts[repeated], kind="stable")[:most]]]
