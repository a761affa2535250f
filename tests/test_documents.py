"""What holds for every format, and the fake translators that the tests of each format use."""

import random
import subprocess
import sys
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import get_args

import pytest

from regard.errors import InputError
from regard.text.documents import Format, changed, format_of, passages, rewritten
from regard.text.prose import Kind, Prose, every_mark

HOSTILE = r"""< > & * ** _ __ ` ``` ~ ~~ | --> # 1. 2) - + = [ ] ( ) ! \ $ $$ : " „ <b> </p> <div <!-- &amp; &lt &#65;
[x](y) [ref] [^1] {% {{ {\an8} :::""".split()  # noqa: SIM905


def texts(document, format):
    return [passage.prose.text for passage in passages(document, format) if passage.prose.text]


def translated(document, format, translate):
    found = [(one, translate(one.prose) if one.prose.text else one.prose) for one in passages(document, format)]
    return rewritten(document, [changed(document, *pair) for pair in found])


def rewritten_in_full(document, format):
    """Through each passage's own `write`, which `changed` skips for a copy."""
    for passage in reversed(list(passages(document, format))):
        document = document[: passage.start] + passage.write(passage.prose) + document[passage.end :]
    return document


def reworded(prose, change, reorder=lambda marks: marks):
    text = ""

    def level(start, end, marks):
        nonlocal text
        moving = iter(reorder([mark for mark in marks if mark.kind != Kind.BREAK]))
        for place in marks:
            text += change(prose.text[start : place.start])
            mark, begin = place if place.kind == Kind.BREAK else next(moving), len(text)
            inner = tuple(level(mark.start, mark.end, mark.inner)) if mark.kind == Kind.PAIR else ()
            if mark.kind != Kind.PAIR:
                text += prose.text[mark.start : mark.end]
            yield replace(mark, start=begin, end=len(text), inner=inner)
            start = place.end
        text += change(prose.text[start:end])

    marks = tuple(level(0, len(prose.text), prose.marks))
    return Prose(text, marks)


def shout(prose):
    return reworded(prose, str.upper)


def hostile(rng):
    """Puts what looks like markup in place of every word, or around it."""

    def word(old):
        return rng.choice(["{1}", "{1}{0}", "{0}{2}", "{1}{0}{2}", "{0}"]).format(old.upper(), *rng.sample(HOSTILE, 2))

    return lambda prose: reworded(prose, lambda text: " ".join(old and word(old) for old in text.split(" ")))


def becomes(text, *places):
    """A translator that writes `text`, and puts the marks at the given spans."""
    return lambda prose: Prose(
        text, tuple(replace(mark, start=a, end=b) for mark, (a, b) in zip(prose.marks, places, strict=True))
    )


@pytest.mark.parametrize(
    ("name", "format"),
    [
        ("a.HTML", "html"),
        ("a.xhtml", "html"),
        ("a.de.Md", "markdown"),
        ("a.srt", "srt"),
        ("a.VTT", "vtt"),
        ("md", "text"),
    ],
)
def test_the_extension_names_the_format(name, format):
    assert format_of(Path(name)) == format


def test_plain_text_is_one_passage_and_loads_no_parser():
    assert format_of(None) == "text"
    assert texts("a <b>\n\n*c*", "text") == ["a <b>\n\n*c*"]
    code = (
        "import sys; from regard.text.documents import *;"
        "rewritten('a', [changed('a', p, p.prose) for p in passages('a', 'text')]);"
        "assert not {'markdown_it', 'html.parser'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("format", get_args(Format))
def test_any_soup_gives_orderly_passages_and_a_copy_changes_no_byte(format):
    rng = random.Random(0)
    atoms = [*HOSTILE, *["word", "Word.", " ", "\n"] * 9, "\r", "\r\n", "\n\n", "\t", "    ", "\xa0", "\u2028", "\0"]
    atoms += ["\ufeff", "</b>", "<br>", "<code>", "</>", "<![", "<?", "%}", "}}", "\n|-|-|\n", "\n[ref]: x\n", "\f"]
    atoms += ["\n\n1\n00:00:01,000 --> 00:00:02,000\n", "  \n", "\n> ", "\n- ", "\x85", "東京"]
    for _ in range(600):
        head = "00:00.000 --> 00:01.000\n" * (format in ("srt", "vtt"))
        document = head + "".join(rng.choices(atoms, k=rng.randrange(40)))
        found = list(passages(document, format))
        edges = [0, *(edge for passage in found for edge in (passage.start, passage.end)), len(document)]
        assert edges == sorted(edges)
        for passage in found:
            assert all(a.end <= b.start for a, b in pairwise(passage.prose.marks))
            assert all(0 <= m.start <= m.end <= len(passage.prose.text) for m in every_mark(passage.prose.marks))
            assert format == "text" or not set(passage.prose.text) & set("\r\n")
            assert passage.write(hostile(rng)(passage.prose)) or not document
        assert translated(document, format, lambda prose: prose) == document


@pytest.mark.parametrize("format", ["html", "markdown", "srt", "paragraphs"])
def test_a_file_of_another_kind_is_refused(format):
    with pytest.raises(InputError, match="a PDF file"):
        passages("%PDF-1.4\n1 0 obj", format)


def test_long_markup_stays_out_of_the_sentence():
    image = f'<img src="data:{"x" * 5000}"\nalt="">'
    (passage,) = passages(f"Click {image} now", "html")
    assert len(passage.prose.text) < 250
    assert passage.write(shout(passage.prose)) == f"CLICK {image} NOW"


WRAPPED = """\ufeffA title
=======

    The first line is indented, and
the rest is not. It ends here.

- An item that goes
  on below.
- Another.

> Quoted words that
> go on.

name\tsize
file\tlarge"""


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_wrapped_paragraph_is_one_text_and_keeps_its_shape(newline):
    document = WRAPPED.replace("\n", newline)
    assert texts(document, "paragraphs") == [
        "A title",
        "The first line is indented, and the rest is not. It ends here.",
        "An item that goes on below.",
        "Another.",
        "Quoted words that go on.",
        "name\tsize",
        "file\tlarge",
    ]
    assert rewritten_in_full(document, "paragraphs") == document
    assert translated(document, "paragraphs", shout) == document.upper()


def test_a_longer_translation_is_wrapped_to_the_same_width_and_begins_no_list():
    longer = becomes("eins zwei drei - vier fünf sechs sieben acht")
    assert translated("* one two three\n  four\n", "paragraphs", longer) == (
        "* eins zwei\n  drei - vier\n  fünf sechs\n  sieben acht\n"
    )


def test_chinese_is_joined_and_wrapped_without_spaces():
    assert texts("今天天气\n很好。", "paragraphs") == ["今天天气很好。"]
    assert translated("it is so\nfine", "paragraphs", becomes("今天天气，很好。")) == "今天天\n气，很\n好。"
