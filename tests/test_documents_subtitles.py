import random
import re

import pytest
from test_documents import becomes, hostile, rewritten_in_full, texts, translated

from regard.errors import InputError
from regard.text.documents import passages

SRT = r"""1
00:00:01,000 --> 00:00:02,000 X1:10 X2:20
{\an8}<i>I went to</i>

2
00:00:02,000 --> 00:00:03,000
the <b>big</b> shop
at noon.

3
00:00:03,000 --> 00:00:04,000
- Did you?
- <font color="red">Yes & no</font>

4
00:00:20,000 --> 00:00:21,000
[door slams]
♪ La la ♪"""
VTT = """WEBVTT - no
Kind: captions

STYLE
::cue { color: no }

NOTE no
no

intro
00:01.000 --> 00:02.000 align:start
<v Ana>Fish &amp; <c.red>chips</c> are

NOTE no

second
00:02.000 --> 00:03.000
very <00:02.500>good.
<v Bo>Yes.
"""


def cues(*lines):
    return "".join(f"{n}\n00:00:{n:02},000 --> 00:00:{n + 1:02},000\n{line}\n\n" for n, line in enumerate(lines, 1))


@pytest.mark.parametrize(("bom", "newline"), [("", "\n"), ("\ufeff", "\r\n"), ("", "\r")])
@pytest.mark.parametrize(
    ("format", "source", "expected"),
    [
        ("srt", SRT, ["I went to the big shop at noon.", "Did you?", "Yes & no", "[door slams]", "La la ♪"]),
        ("vtt", VTT, ["Fish & chips are very good.", "Yes."]),
    ],
)
def test_only_speech_is_found_and_it_is_written_as_it_was(format, source, expected, bom, newline):
    document = bom + source.replace("\n", newline)
    assert texts(document, format) == expected
    assert rewritten_in_full(document, format) == document


def test_an_empty_pair_of_tags_may_span_cues():
    document = cues("a <b>b</b> <i>", "</i>c <b>d</b>.")
    assert rewritten_in_full(document, "srt") == document


def test_without_punctuation_texts_stay_short():
    assert texts(cues(*"abcde" * 4), "srt") == ["a b c d e"] * 4
    assert texts(cues("你好", "我很好"), "srt") == ["你好", "我很好"]


def test_a_line_that_rolling_captions_show_again_is_no_continuation():
    assert texts(cues("we saw", "we saw\nthe house", "the house"), "srt") == ["we saw", "we saw the house", "the house"]


def test_an_ellipsis_ends_a_text_unless_a_small_letter_follows():
    assert texts(cues("I was...", "...not there...", "Go."), "srt") == ["I was... ...not there...", "Go."]


@pytest.mark.parametrize(
    ("source", "translator", "expected"),
    [
        (["a", "b", "c."], becomes("x y z", (0, 0), (0, 0)), ["x", "y", "z"]),
        (["<i>a</i>", "<i>b.</i>"], becomes("x", (1, 1)), ["<i>x</i>", "<i>…</i>"]),
        (["a\nb", "c\nd."], becomes("x y", (1, 2), (3, 3), (3, 3)), ["x", "y"]),
        (["a\nb\nc."], becomes("x", (0, 0), (1, 1)), ["x"]),
    ],
)
def test_no_cue_ends_up_empty_or_with_a_blank_line(source, translator, expected):
    assert translated(cues(*source), "srt", translator) == cues(*expected)


@pytest.mark.parametrize(("format", "source"), [("srt", SRT), ("vtt", VTT)])
def test_nothing_that_a_model_writes_becomes_markup(format, source):
    def skeleton(document):
        return re.findall(r".*-->.*|</?[a-z0-9][^<>\n]*>|\{\\\w+\}|\n+", document)

    rng = random.Random(0)
    for _ in range(200):
        assert skeleton(translated(source, format, hostile(rng))) == skeleton(source)


@pytest.mark.parametrize("format", ["srt", "vtt"])
def test_a_file_without_cues_is_refused_unless_it_is_empty(format):
    assert texts("\n", format) == texts("WEBVTT\n", "vtt") == []
    with pytest.raises(InputError, match="no line gives a cue's times"):
        passages("Dear Ana,\nhow are you?\n", format)
