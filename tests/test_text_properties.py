"""What holds for any text, whatever the model writes."""

import re
from functools import cache

import html5lib
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mimics import backward, careless, copying, mimic, shouting

from regard.text.prose import Prose
from regard.text.sentences import find_sentences

seeded = settings(derandomize=True, max_examples=150, deadline=None)

KEPT = ["{name}", "%(dir)s", "https://example.org/a_b?x=1", "ana@example.org", "`x = 1`", "/etc/hosts", "👍🏽", "$HOME"]
WORDS = ["the", "Dog", "runs", "home,", "now.", "Why?", "(so)", "very", "12", "—", "naïve", "東京", "Z1", "z2"]
TEXTS = st.lists(
    st.sampled_from([*KEPT, *WORDS, *"  .?!。,;\"'\n\r\t\u2028\ufeff\xa0\u3000()»“🙂", "</s>", "- ", "......"])
    | st.characters(codec="utf-8"),
    max_size=40,
).map("".join)
PHRASES = st.lists(st.sampled_from(WORDS), min_size=1, max_size=5).map(" ".join)
INLINE = st.recursive(
    PHRASES | st.sampled_from(["<code>a_b</code>", '<img src="a.png">', "<!-- c -->", "&amp;", "%s", "<i></i>"]),
    lambda inner: st.tuples(
        st.sampled_from(["", "b", "em", "span"]), st.sampled_from([" ", " ", ""]), st.lists(inner)
    ).map(lambda made: (f"<{made[0]}>{{}}</{made[0]}>" if made[0] else "{}").format(made[1].join(made[2]))),
    max_leaves=12,
)
PAGES = st.lists(INLINE | st.just("<br>"), min_size=1, max_size=5).map(lambda parts: f"<p>{' '.join(parts)}</p>")


@pytest.fixture(scope="module")
def model(zoo):
    return cache(lambda rewrite: mimic(zoo("bart"), rewrite))


@seeded
@given(TEXTS, st.sampled_from(["text", "paragraphs", "html", "markdown"]))
def test_a_model_that_copies_gives_back_every_byte(model, text, format):
    assert model(copying).translate(text, format=format) == text


@seeded
@given(PAGES)
def test_and_every_byte_of_a_page(model, page):
    assert model(copying).translate(page, format="html") == page


@seeded
@given(TEXTS)
def test_lines_out_equal_lines_in(model, text):
    lines = model(careless).translate(text).splitlines(keepends=True)
    assert [line[len(line.rstrip()) :] for line in lines] == [
        line[len(line.rstrip()) :] for line in text.splitlines(keepends=True)
    ]


@seeded
@given(st.lists(st.sampled_from(KEPT + WORDS + ["%s", "%d", "hard disk"]), max_size=30))
def test_what_is_fixed_comes_through_exactly_once(model, words):
    found = model(careless).translate_in_detail(" ".join(words), glossary={"hard disk": "Platte"})
    assert [found.text.count(item) for item in KEPT] == [words.count(item) for item in KEPT]
    assert re.findall("%[sd]", found.text) == [word for word in words if word in ("%s", "%d")]
    assert found.text.count("Platte") >= words.count("hard disk")
    for sentence in found.sentences:
        for (start, end), (first, last) in sentence.alignment:
            assert sentence.source[start:end].strip()
            assert sentence.translation[first:last].strip()


def skeleton(element):
    inside = sorted(map(skeleton, element))
    return str(element.tag), sorted(element.attrib.items()), element.text if element.tag == "code" else "", inside


@seeded
@given(PAGES, st.sampled_from([shouting, backward, careless]))
def test_every_tag_stays_within_its_parent(model, page, rewrite):
    translation = model(rewrite).translate(page, format="html")
    before, after = (html5lib.parseFragment(each, namespaceHTMLElements=False) for each in (page, translation))
    assert skeleton(after) == skeleton(before)
    assert translation.count("%s") == page.count("%s")


@seeded
@given(TEXTS)
def test_sentences_and_their_halves_hold_every_letter(text):
    whole = list(find_sentences(Prose(text), "en"))
    for stretches in (whole, [half for each in whole for half in each.halves() or [each]]):
        pieces = [each.text for each in stretches]
        assert sum(map(str.isalpha, "".join(pieces))) == sum(map(str.isalpha, text))
        assert all(piece.splitlines() == [piece.strip()] for piece in pieces)
