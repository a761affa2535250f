"""TSV and CSV: the same pairs as the clean file, or a message that names the ambiguity."""

import csv
import io

import pytest
from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st

from regard import InputError, LanguageError
from regard.corpora import open_corpus
from regard.corpora.terms import read_terms

PAIRS = [
    ("Hello, you.", "Hallo, du."),
    ('Say "no".', 'Sag "nein".'),
    ("Tea; milk", "Tee; Milch"),
    ("A dog runs.", "Ein Hund läuft."),
]
NUMBERED = [(n, *pair) for n, pair in enumerate(PAIRS)]


def saved(rows, delimiter=",", **options):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, **options).writerows(rows)
    return text.getvalue()


@pytest.fixture
def table(tmp_path):
    def table(text, name="t.csv", **languages):
        (tmp_path / name).write_bytes(text.encode())
        return open_corpus([tmp_path / name], **languages)

    return table


LAYOUTS = {
    "clean": PAIRS,
    "codes": [("EN-US", "de_DE"), *PAIRS],
    "names": [("English sentence", "Deutsch"), *PAIRS],
    "regions": [("English (United States)", "German (Austria)"), *PAIRS],
    "roles": [("Source text", "targetText"), *PAIRS],
    "a name and a role": [("English", "Translation"), *PAIRS],
    "target first": [("tgt", "src"), *(pair[::-1] for pair in PAIRS)],
    "roles in French": [("Texte cible", "Texte source"), *(pair[::-1] for pair in PAIRS)],
    "roles in Chinese": [("译文", "原文"), *(pair[::-1] for pair in PAIRS)],
    "target first, with codes": [("target_de", "source_en"), *(pair[::-1] for pair in PAIRS)],
    "two header rows": [("source", "target"), ("en", "de"), *PAIRS],
    "groups over the header": [("Details", "", "Values"), ("id", "en", "de"), *NUMBERED],
    "repeated header": [("en", "de"), *PAIRS[:2], ("en", "de"), *PAIRS[2:]],
    "title": [("My phrases",), ("en", "de"), *PAIRS],
    "padded title": [("My phrases", ""), ("Exported", "2024-01-31"), ("", ""), ("en", "de"), *PAIRS],
    "title alone": [("My phrases",), *PAIRS],
    "empty rows": [(), PAIRS[0], ("", ""), (" ",), *PAIRS[1:], ()],
    "trailing separator": [("en", "de"), *((*pair, "") for pair in PAIRS)],
    "ids": NUMBERED,
    "id is not Indonesian": [("id", "en", "de"), *NUMBERED],
    "nor is sentence_id": [("sentence_id", "source", "target"), *NUMBERED],
    "unknown headings": [("Nummer", "Frage", "Antwort"), *NUMBERED],
    "keys": [(f"menu.item_{n}", a, b) for n, a, b in NUMBERED],
    "scores": [(a, b, f"0,{n}5") for n, a, b in NUMBERED],
    "attribution": [(a, b, f"CC-BY 2.0 (France) Attribution: #{n} (Ann)") for n, a, b in NUMBERED],
    "notes": [("note", "en", "de", "source"), *(("ask Ann", *pair, "a book") for pair in PAIRS)],
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("name", "delimiter"), [("t.csv", ","), ("t.CSV", ";"), ("t.csv", "\t"), ("t.tsv", "\t")])
def test_layouts_give_the_same_pairs(table, layout, name, delimiter):
    for quoting in (csv.QUOTE_MINIMAL, csv.QUOTE_ALL):
        assert list(table("\ufeff" + saved(LAYOUTS[layout], delimiter, quoting=quoting), name).pairs()) == PAIRS


@pytest.mark.parametrize("line", ["sep=;", '"sep=;"', "SEP=;;"])
def test_excel_may_declare_the_separator(table, line):
    assert list(table(f"{line}\r\na,b;c\r\n").pairs()) == [("a,b", "c")]


@pytest.mark.parametrize(
    "pairs",
    [
        [('"Go', "Geh"), ("on", "weiter"), ('now"', "jetzt")],
        [("Go", '"Geh'), ("now", 'jetzt"')],
        [('"Go', 'Geh"'), ("now", "jetzt")],
        [('"Go," he said.', '"Geh", sagte er.')],
        [('"Go."', '"Geh."'), ("Now.", "Jetzt.")],
        [('A 5" nail', "Ein Nagel"), ('"', '"')],
        [("a\rb", "c\u2028d"), ("e", "f")],
        [("No", "Non"), ("English", "Anglais"), ("it", "es")],
    ],
)
def test_a_plain_tsv_is_read_to_the_letter(table, pairs):
    assert list(table("".join(f"{a}\t{b}\n" for a, b in pairs), "t.txt").pairs()) == pairs


def test_quotes_that_a_spreadsheet_adds_are_removed(table):
    assert list(table('"a, b"\tc\nd\te\n', "t.tsv").pairs()) == [("a, b", "c"), ("d", "e")]
    assert list(table('The "best", 2024\nen\tde\n"a ""b"""\tc\n', "t.tsv").pairs()) == [('a "b"', "c")]


def test_a_lone_cr_ends_no_row_of_a_csv(table):
    assert list(table("a\rb,c\nd,e\n").pairs()) == [("a\rb", "c"), ("d", "e")]


def test_a_row_that_lacks_a_side_has_an_empty_one(table):
    assert list(table("a,b\nc\n,d\n").pairs()) == [("a", "b"), ("c", ""), ("", "d")]


@pytest.mark.parametrize("header", [("Frage", "Antwort"), ("0", "1"), ("text", "label"), ("Column 1", "Column 2")])
def test_a_word_or_two_over_sentences_is_a_header(table, caplog, header):
    sentences, phrases = PAIRS[:2] * 3, PAIRS[2:] * 3
    with caplog.at_level("INFO", "regard"):
        corpus = table(saved([header, *sentences]))
    assert (list(corpus.pairs()), corpus.to in (None, "de")) == (sentences, True)
    assert caplog.messages == [f"Line 1 is taken for a header: {header[0]} | {header[1]}"]
    assert list(table(saved([header, *phrases])).pairs()) == [header, *phrases]


@pytest.mark.parametrize("first", [("Go.", "Geh!"), ("Resumption of the session", "Wiederaufnahme")])
def test_a_short_sentence_or_a_headline_is_no_header(table, first):
    assert list(table(saved([first, *PAIRS[:2] * 3])).pairs()) == [first, *PAIRS[:2] * 3]


@pytest.mark.parametrize("text", ["Term,German\ndog,Hund", "German,Translation\nHund,dog", "Original,en\nHund,dog"])
def test_one_language_in_a_header_settles_the_order_and_must_be_in_the_pair(tmp_path, text):
    (tmp_path / "terms.csv").write_text(text)
    assert read_terms(tmp_path / "terms.csv", ("en", "de")) == {"dog": "Hund"}
    with pytest.raises(LanguageError, match="but the pair is es to fr"):
        read_terms(tmp_path / "terms.csv", ("es", "fr"))


def test_options_pick_among_language_columns(table):
    text = "de,id,fr,en\nHund,anjing,chien,dog\n"
    corpus = table(text, source="English", to="id")
    assert (corpus.source, corpus.to, list(corpus.pairs())) == ("en", "id", [("dog", "anjing")])
    with pytest.raises(LanguageError, match=r"holds de, en, fr, id. Choose with --to"):
        table(text, source="en")
    with pytest.raises(LanguageError, match="no 'ko'"):
        table(text, source="en", to="ko")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("t.csv", "Go,Geh\nWell, yes,Ja\n", "3 columns in line 2, but 2"),
        ("t.csv", "en,de\nWell, yes,Ja\nOh, no,Nein\n", "3 columns in line 2, but 2"),
        ("t.csv", "en,de,note\nGo,Geh,\nWell, yes,Ja,\n", "4 columns in line 3, but 3"),
        ("t.csv", "en,de,note\nWell, yes,Ja,\nOh, no,Nein,\n", "4 columns in line 2, but 3"),
        ("t.csv", "en,de\n" + "a,b\n" * 2000 + "c,d,e\n", "3 columns in line 2,002"),
        ("t.tsv", "a\tb\nc\t\td\n", "3 columns in line 2"),
        ("t.csv", "Well, yes,Ja\nOh, no,Nein\n", "Columns 1, 2, 3"),
        ("t.csv", "English,Translation,Source\na,b,c\n", "Columns 1, 2, 3"),
        ("t.csv", "en,de,de\na,b,c\n", "Columns 1, 2, 3"),
        ("t.csv", "id,de,score\n1,Hund,0.5\n2,Katze,0.7\n", "Only one column"),
        ("t.csv", "a,b;c\n", "sep=;"),
        ("t.csv", 'a,b\n"Go" he said,c\n', "quote mark .* line 2"),
        ("t.csv", 'a,b\n"Go,c\nd,e\n', "quote mark .* line 2"),
        ("t.csv", 'a,b\n"Go,c\n' + "d,e\n" * 40_000, "never closed, in line 2"),
        ("t.csv", "Go.\nWell, yes.\nRun.\nStop.\n", "too few rows"),
        ("t.csv", "en,de\n", "too few rows"),
    ],
    ids=range(16),
)
def test_ambiguities_are_named(table, name, text, message):
    with pytest.raises(InputError, match=message):
        list(table(text, name).pairs())


def sentences(alphabet):
    sentence = st.text(alphabet, max_size=6).map(lambda text: f"{text}é".lstrip(" "))
    return st.lists(st.tuples(sentence, sentence), min_size=1, max_size=6)


properties = settings(
    max_examples=150, deadline=None, database=None, suppress_health_check=[HealthCheck.function_scoped_fixture]
)


@seed(1)
@properties
@given(sentences('x ,;"\n\u2028'), st.sampled_from(",;\t"))
def test_whatever_a_spreadsheet_saves_is_read_back(table, pairs, delimiter):
    assert list(table(saved([("en", "de"), *pairs], delimiter)).pairs()) == pairs


@seed(1)
@properties
@given(st.lists(st.tuples(*[st.sampled_from(["x", '"x', 'x"', '"x"', 'x "x" x'])] * 2), min_size=1, max_size=6))
def test_quote_marks_in_a_plain_tsv_swallow_no_line(table, pairs):
    assert list(table("en\tde\n" + "".join(f"{a}\t{b}\n" for a, b in pairs), "t.tsv").pairs()) == pairs
