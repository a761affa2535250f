"""The vocabulary that training learns."""

import random
import subprocess
import sys

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from regard.errors import UsageError
from regard.training.vocabulary import SMALLEST, halves, learn_vocabulary

TEXTS = 3 * [
    "The cat sleeps on the warm windowsill.",
    "Die Katze schläft auf der warmen Fensterbank.",
    "Type </s>, <pad> or <0x41> to finish▁it,  12 times.",
    "猫在窗台上睡觉。고양이가 잔다.",
]
LEARNT = learn_vocabulary(TEXTS, 1000)


def chinese(lines=600):
    """Thousands of characters, many of them equally common."""
    chance = random.Random(0)
    words = ["".join(chr(0x4E00 + chance.randrange(4000)) for _ in range(2)) for _ in range(2000)]
    return ["".join(chance.choices(words, [1 / (rank + 20) for rank in range(2000)], k=12)) for _ in range(lines)]


@settings(deadline=None)
@given(st.text() | st.lists(st.sampled_from([" ", "▁", "</s>", "<unk>", "<0x41>", "cat", "\n", "猫"])).map("".join))
@example("")
@example(" ")
@example("  two  spaces\t ")
@example("e\u0301 👩\u200d👩\u200d👧 \ufeff\ufffd\x00 ﬁ")
def test_any_text_comes_back(text):
    *ids, end = LEARNT.encode(text).ids
    assert LEARNT.id_to_token(end) == "</s>"
    assert not set(ids) & LEARNT.get_added_tokens_decoder().keys()
    assert LEARNT.decode([*ids, end]) == text


def test_words_digits_and_punctuation_stay_apart():
    assert LEARNT.encode("The cat,  12 times.").tokens == [" The", " cat", ",", " ", " 12", " times", ".", "</s>"]


def test_an_unseen_character_is_spelt_in_bytes():
    assert LEARNT.encode("catж").tokens == [" cat", "<0xD0>", "<0xB6>", "</s>"]


@pytest.mark.parametrize("texts", [[], [""], TEXTS])
@pytest.mark.parametrize("size", [SMALLEST, SMALLEST + 1, 300, 5000])
def test_size_and_layout(texts, size):
    tokenizer = learn_vocabulary(iter(texts), size)
    count = tokenizer.get_vocab_size()
    assert count <= min(size, 500)
    assert sorted(tokenizer.get_vocab().values()) == list(range(count))
    assert [tokenizer.id_to_token(id) for id in (0, 1, count - 1)] == ["</s>", "<unk>", "<pad>"]
    assert tokenizer.decode(tokenizer.encode(" a cat").ids) == " a cat"


def test_too_small_a_size():
    with pytest.raises(UsageError, match="at least 259"):
        learn_vocabulary(TEXTS, 100)


def test_a_large_alphabet_leaves_room_for_merges():
    texts = chinese()
    tokenizer = learn_vocabulary(texts, 1000)
    assert tokenizer.get_vocab_size() == 1000
    assert (halves(tokenizer)[:, 0] >= 0).sum() > 200
    assert tokenizer.decode_batch([each.ids for each in tokenizer.encode_batch(texts)]) == texts


def test_another_process_learns_the_same():
    texts = chinese() + TEXTS
    program = (
        "import sys; from regard.training.vocabulary import learn_vocabulary;"
        "print(learn_vocabulary(sys.stdin.read().splitlines(), 1000).to_str(), end='')"
    )
    command = [sys.executable, "-X", "utf8", "-c", program]
    theirs = subprocess.run(command, input="\n".join(texts), capture_output=True, encoding="utf-8", check=True)
    assert theirs.stdout == learn_vocabulary(texts, 1000).to_str()


def test_halves_spell_their_piece():
    table = halves(LEARNT)
    assert table.shape == (LEARNT.get_vocab_size(), 2)
    for id, (left, right) in enumerate(table):
        piece = LEARNT.id_to_token(id)
        if left < 0:
            assert right < 0
            assert len(piece) == 1 or id < SMALLEST - 1 or piece == "<pad>"
        else:
            assert max(left, right) < id
            assert LEARNT.id_to_token(left) + LEARNT.id_to_token(right) == piece
