"""Words as a person counts them."""

import unicodedata
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from regard.text.words import word_spans, words_of

FAMILY = "👨\u200d👩\u200d👧"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", ""),
        (" ... — ?! ©", ""),
        ('\ufeff"Hello," (she said)--twice.Then', "Hello she said twice Then"),
        ("Zoë, Zoe\u0308; Łódź!", "Zoë Zoe\u0308 Łódź"),
        ("Don't 'quote' O’Brien's well-known dogs' AT&T", "Don't quote O’Brien's well-known dogs AT&T"),
        (
            "L'homme qu’il a vu aujourd'hui, jusqu'à l'e\u0301té",
            "L' homme qu’ il a vu aujourd'hui jusqu' à l' e\u0301té",
        ),
        ("3.5% of $1,000 at 12:45, in 1990. 2 B2B", "3.5 of 1,000 at 12:45 in 1990 2 B2B"),
        ("the U.S.A., e.g. hy\xadphen", "the U.S.A e.g hy\xadphen"),
        (f"hi{FAMILY}👍🏽🇫🇷🇩🇪❤\ufe0f!", f"hi {FAMILY} 👍🏽 🇫🇷 🇩🇪 ❤\ufe0f"),
        ("می\u200cخواهم، क्\u200dष हिन्दी।", "می\u200cخواهم क्\u200dष हिन्दी"),
        ("나는 학교에 간다.", "나는 학교에 간다"),
        ("我喜欢北京。𠮷，用Python的", "我 喜欢 北京 𠮷 用 Python 的"),
        ("私は東京でコーヒーを", "私 は 東京 で コーヒー を"),
        ("ฉันชอบกินข้าว", "ฉัน ชอบ กิน ข้าว"),
    ],
)
def test_words(text, words):
    assert words_of(text) == words.split()


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.text(st.sampled_from("aAlé1 .,'-\u0301\u200d\ufe0f🙂🇫東京𠮷のーกั\ud800")) | st.text(st.characters()))
def test_spans_are_in_order_and_hold_every_letter(text):
    spans = word_spans(text)
    assert all(0 <= start < end <= len(text) for start, end in spans)
    assert all(end <= start for (_, end), (start, _) in pairwise(spans))
    inside = {place for span in spans for place in range(*span)}
    assert all(place in inside for place, letter in enumerate(text) if letter.isalnum())
    for word in words_of(text):
        assert word == word.strip()
        assert not unicodedata.category(word[0]).startswith(("M", "P")) or word[1:2] == "\ufe0f"
