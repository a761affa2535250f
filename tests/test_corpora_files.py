"""Aligned files, what all formats share, and how languages are found."""

import gzip
import os

import pytest
from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st

from regard import InputError, LanguageError, UsageError
from regard.corpora import open_corpus, reading

ENGLISH = [
    "The shop on the corner opens at nine and closes at six.",
    "My brother would rather walk than take the bus to work.",
    "The children are playing in the garden behind the house.",
]
GERMAN = [
    "Der Laden an der Ecke öffnet um neun und schließt um sechs.",
    "Mein Bruder geht lieber zu Fuß, als mit dem Bus zur Arbeit zu fahren.",
    "Die Kinder spielen im Garten hinter dem Haus.",
]
PAIRS = list(zip(ENGLISH, GERMAN, strict=True))
TSV = "".join(f"{a}\t{b}\n" for a, b in PAIRS)


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        data = content if isinstance(content, bytes) else content.encode()
        path.write_bytes(gzip.compress(data) if name.lower().endswith(".gz") else data)
        return path

    return write


@pytest.mark.parametrize(
    "text",
    ["a\nb\n", "a\nb", "a\r\nb\r\n", "a\rb\r", "a\r\r\nb\n", "\ufeffa\n\ufeffb\n", "a\nb\n\n", "a\nb\n \r\n\n"],
)
@pytest.mark.parametrize("name", ["t.en", "t.en.GZ"])
def test_line_endings_marks_and_final_blanks_change_nothing(write, text, name):
    corpus = open_corpus([write(name, text), write("t.de", "x\ny\n")])
    assert list(corpus.pairs()) == list(corpus.pairs()) == [("a", "x"), ("b", "y")]


def test_blank_lines_keep_their_place(write):
    corpus = open_corpus([write("t.en", "\n b \n\n"), write("t.de", "x\ny\nz\n")])
    assert list(corpus.pairs()) == [("", "x"), (" b ", "y"), ("", "z")]


def test_different_line_counts_are_refused_with_both(write):
    with pytest.raises(InputError, match=r"t.en has 1,000 lines and .*t.de has 1,001"):
        open_corpus([write("t.en", "a\n" * 1000), write("t.de", "x\n" * 1001)])


@seed(1)
@settings(max_examples=60, deadline=None, database=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.text('aé語🙂 "\t\r\u2028\x85\f', max_size=8).map("<{}>".format), min_size=1, max_size=20),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["utf-8", "utf-16"]),
    st.integers(45, 60),
)
def test_only_line_feeds_end_lines_wherever_blocks_end(write, monkeypatch, lines, ending, encoding, block):
    monkeypatch.setattr(reading, "BLOCK_BYTES", block)
    content = "".join(line + ending for line in lines).encode(encoding)
    corpus = open_corpus([write("t.en", content), write("t.de", content)], encoding=encoding)
    assert list(corpus.pairs()) == [(line, line) for line in lines]


def test_another_encoding_is_refused_with_its_line_until_named(write):
    files = [write("t.en", "a\n" * 200_001), write("t.de", b"x\n" * 200_000 + "größer\n".encode("cp1252"))]
    with pytest.raises(InputError, match=r"t.de isn't utf-8 text at line 200,001.*--encoding"):
        open_corpus(files)
    assert list(open_corpus(files, encoding="cp1252").pairs())[-1] == ("a", "größer")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.tsv", "", "is empty"),
        ("t.csv", "\n \n", "is empty"),
        ("t.csv", ",\n,\n", "too few rows"),
        ("t.tsv", "a\tb\n".encode("utf-16-le"), "line 1.*--encoding"),
        ("t.tsv", "a\tb\n" + "a" * 1_000_001, "over 1,000,000 characters in line 2"),
        ("t.tsv", gzip.compress(TSV.encode())[:-20], "truncated gzip"),
        ("t.en", "A sentence, alone.\n", "may also be two aligned files"),
        ("t.zip", "PK", "Unpack it"),
        ("t.xlsx", "PK", "Save it as TSV"),
        ("t.xlf", "<xliff>\t<file/>\t</xliff>", "doesn't read .xlf"),
        ("t.tsv", "a;b\n", "name it .csv"),
    ],
    ids=range(11),
)
def test_unreadable_files_are_explained(write, name, content, message):
    with pytest.raises(InputError, match=message):
        open_corpus([write(name, content)])


def test_what_is_not_a_file_with_text_is_explained(tmp_path, write):
    with pytest.raises(InputError, match="Check the path"):
        open_corpus([tmp_path / "absent.tsv"])
    with pytest.raises(InputError, match="is a folder"):
        open_corpus([tmp_path])
    with pytest.raises(InputError, match="no text"):
        open_corpus([write("t.en", ""), write("t.de", "\n")])


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_refused_without_waiting_for_it(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InputError, match="is a pipe"):
        open_corpus([tmp_path / "pipe"])


def test_a_file_that_changes_between_passes_is_noticed(write):
    corpus = open_corpus([write("t.en", "a\n"), write("t.de", "x\n")])
    write("t.de", "new\nx\n")
    with pytest.raises(InputError, match="changed"):
        list(corpus.pairs())


def test_wrong_calls(write):
    table = write("t.tsv", "a\tb\n")
    for files in ([], [table] * 3, [1], [table, table]):
        with pytest.raises(UsageError):
            open_corpus(files)
    for encoding in ("base64", None):
        with pytest.raises(UsageError, match="no encoding"):
            open_corpus([table], encoding=encoding)
    with pytest.raises(LanguageError):
        open_corpus([table], to="Elvishish")


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("train.en train.de", ("en", "de")),
        ("train.tok.de.gz train.tok.EN.gz", ("de", "en")),
        ("corpus.de-en.en corpus.de-en.de", ("en", "de")),
        ("news.zh-TW news.pt_BR", ("zh", "pt")),
        ("train.en.txt train.fr.txt", ("en", "fr")),
        ("my-en.txt my-de.txt", ("en", "de")),
        ("train_eng.txt train_deu.txt", ("en", "de")),
        ("English.txt German.txt", ("en", "de")),
        ("eng_Latn.dev ceb_Latn.dev", ("en", "ceb")),
        ("en/train.txt fr/train.txt", ("en", "fr")),
        ("train.src train.tgt", (None, None)),
        ("train.in train.out", (None, None)),
        ("train.from train.to", (None, None)),
        ("a.tok b.txt", (None, None)),
        ("en-fr.tsv.gz", ("en", "fr")),
        ("news.en-US_pt-BR.TSV", ("en", "pt")),
        ("english_to_french.txt", ("en", "fr")),
        ("my-data.tsv", (None, None)),
        ("fra.txt", (None, None)),
    ],
)
def test_languages_from_file_names(write, names, expected):
    corpus = open_corpus([write(name, "one\ttwo\n") for name in names.split()])
    assert (corpus.source, corpus.to) == expected


@pytest.mark.parametrize(("source", "to"), [("de", "en"), ("German", None), (None, "en-GB")])
def test_languages_in_the_other_order_swap_the_sides(write, source, to):
    for files in (
        [write("t.en", "\n".join(ENGLISH)), write("t.de", "\n".join(GERMAN))],
        [write("t.src", "\n".join(ENGLISH)), write("t.tgt", "\n".join(GERMAN))],
        [write("en-de.tsv", TSV)],
        [write("t.tsv", "en\tde\n" + TSV)],
    ):
        corpus = open_corpus(files, source, to)
        assert (corpus.source, corpus.to) == ("de", "en")
        assert list(corpus.pairs()) == [(b, a) for a, b in PAIRS]


def test_regions_settle_the_order_within_one_language(write):
    corpus = open_corpus([write("t.en-US", "color\n"), write("t.en-GB", "colour\n")], "en-GB", "en-US")
    assert list(corpus.pairs()) == [("colour", "color")]


def test_options_outrank_file_names(write):
    corpus = open_corpus([write("t.en", "a\n"), write("t.de", "x\n")], to="gsw")
    assert (corpus.source, corpus.to, list(corpus.pairs())) == ("en", "gsw", [("a", "x")])


@pytest.mark.parametrize("name", ["pairs.tsv", "deu.txt", "deu-eng.tsv"])
def test_the_text_tells_the_languages_and_the_order_of_columns(write, name):
    corpus = open_corpus([write(name, TSV)])
    assert (corpus.source, corpus.to, list(corpus.pairs())) == ("en", "de", PAIRS)


def test_text_in_no_language_gets_none(write):
    corpus = open_corpus([write("t.tsv", "".join(f"w{n} w{n + 1}\t{n} {n * 7}\n" for n in range(99)))])
    assert (corpus.source, corpus.to) == (None, None)


def test_options_pick_among_columns_without_a_header(write):
    table = write(
        "t.tsv", "".join(f"{'가나다라'[n]} 아이들이 정원에서 놀고 있다\t{a}\t{b}\n" for n, (a, b) in enumerate(PAIRS))
    )
    assert list(open_corpus([table], "en", "de").pairs()) == PAIRS
