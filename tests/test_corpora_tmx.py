"""Translation memories."""

import gzip

import pytest

from regard import InputError, LanguageError
from regard.corpora import open_corpus, select, tmx


def memory(*units, srclang="*all*", prolog="", root="<tmx>"):
    body = "\n".join(
        "<tu>"
        + "".join(f'<tuv xml:lang="{tag}"><note>n</note><seg>{text}</seg></tuv>' for tag, text in unit.items())
        + "</tu>"
        for unit in units
    )
    return f'{prolog}{root}<header srclang="{srclang}"/><body>{body}</body></tmx>'


DOG = {"EN-US": "dog", "fr-CA": "chien", "de": "Hund"}
TEA = {"en": "tea", "fr": "thé"}


@pytest.fixture
def read(tmp_path):
    def read(content, *languages, name="t.tmx", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return open_corpus([tmp_path / name], *languages, **options)

    return read


@pytest.mark.parametrize(
    "content",
    [
        memory(TEA, root='<tmx xmlns="http://www.lisa.org/tmx14">'),
        memory(TEA, prolog='\ufeff<?xml version="1.0"?><!DOCTYPE tmx SYSTEM "tmx14.dtd">'),
        memory(TEA, prolog='<?xml version="1.0" encoding="UTF-16"?>').encode("utf-16"),
        memory(TEA, prolog='<?xml version="1.0" encoding="windows-1252"?>').encode("cp1252"),
        memory({"en": "<![CDATA[tea]]>", "fr": "th&eacute;"}, prolog='<!DOCTYPE tmx [<!ENTITY eacute "&#233;">]>'),
        memory(TEA).replace("xml:lang", "lang"),
        memory(dict(reversed(TEA.items())), srclang="EN-gb"),
        gzip.compress(memory(TEA).encode()),
    ],
    ids=range(8),
)
def test_forms_give_the_same_pair(read, content):
    corpus = read(content, name="t.TMX.gz" if content[0] == 0x1F else "t.tmx")
    assert (corpus.source, corpus.to, list(corpus.pairs())) == ("en", "fr", [("tea", "thé")])


def test_native_code_is_dropped_and_highlighted_text_kept(read):
    text = "<bpt>&lt;b></bpt>A<ept>&lt;/b></ept> <hi>b<ph>{<sub>c<ph>d</ph>e</sub>}</ph></hi><it>f</it> &amp; g<ph/>"
    assert list(read(memory({"en": text, "fr": "x"})).pairs()) == [("A b & g", "x")]


@pytest.mark.parametrize(
    "code", ['<ph type="lb"/>', "<ph>&lt;br/></ph>", "<ut>\\tab </ut>", '<ph>&lt;mq:ch val="&#10;" /></ph>']
)
def test_a_code_for_a_break_parts_words_and_no_other_does(read, code):
    text = f"{code}a{code}b {code}c{code} E<ph>&amp;</ph>x<bpt>&lt;b></bpt>it{code}"
    assert list(read(memory({"en": text, "fr": "x"})).pairs()) == [("a b c Exit", "x")]


def test_many_languages_need_options_or_srclang(read):
    with pytest.raises(LanguageError, match=r"holds de, en-us, fr-ca. Choose with --from and --to"):
        read(memory(DOG))
    with pytest.raises(LanguageError, match="Choose with --to"):
        read(memory(DOG, srclang="en"))
    with pytest.raises(LanguageError, match="no 'ko'"):
        read(memory(DOG), "en", "ko")
    assert list(read(memory(DOG, srclang="en"), None, "French").pairs()) == [("dog", "chien")]
    assert list(read(memory(DOG, srclang="en"), "de", "fr").pairs()) == [("Hund", "chien")]
    assert list(read(memory(TEA, srclang="en"), None, "en").pairs()) == [("thé", "tea")]


def test_units_that_lack_a_language_are_counted(read):
    corpus = read(memory(DOG, TEA, {"en": "cat", "de": "Katze"}, {"de": "Maus"}), "en", "fr")
    assert list(corpus.pairs()) == [("dog", "chien"), ("tea", "thé"), ("cat", ""), ("", "")]
    assert select(corpus).left_out == {"with an empty side": 2}


def test_a_region_counts_only_when_asked_for(read):
    content = memory({"en": "a", "fr-FR": "FR", "fr-CA": "CA"}, {"en": "b", "fr-CA": "CA"}, {"en": "c", "fr": "any"})
    assert [to for _, to in read(content).pairs()] == ["FR", "CA", "any"]
    assert [to for _, to in read(content, "en", "fr_FR").pairs()] == ["FR", "", "any"]


def test_both_sides_may_be_forms_of_one_language(read):
    content = memory({"en-US": "color", "en-GB": "colour"}, {"en-US": "gray"}, {"en": "tea", "fr": "thé"})
    assert list(read(content, "en-GB", "en-US").pairs()) == [("colour", "color"), ("", "gray"), ("", "")]


def test_a_language_may_first_come_late(read, monkeypatch):
    monkeypatch.setattr(tmx, "SAMPLE", 1)
    assert list(read(memory(TEA, DOG), "en", "de").pairs()) == [("tea", ""), ("dog", "Hund")]


def test_an_encoding_that_the_parser_lacks_can_be_named(read):
    content = memory({"en": "dog", "ja": "犬"}, prolog='<?xml version="1.0" encoding="Shift_JIS"?>').encode("sjis")
    with pytest.raises(InputError, match="--encoding"):
        read(content)
    assert list(read(content, encoding="sjis").pairs()) == [("dog", "犬")]


def test_an_external_entity_is_never_read(read, tmp_path):
    (tmp_path / "other.txt").write_text("other")
    prolog = f'<!DOCTYPE tmx [<!ENTITY x SYSTEM "{(tmp_path / "other.txt").as_uri()}">]>'
    with pytest.raises(InputError, match="never fetches"):
        read(memory({"en": "&x;", "fr": "a"}, prolog=prolog))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (memory(TEA, prolog='<!DOCTYPE tmx [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]>'), "an entity, b, that holds"),
        (memory({"en": "&x;"}, prolog='<!DOCTYPE tmx SYSTEM "tmx14.dtd">'), "undefined entity, &x;"),
        (memory(TEA, TEA)[:-20], "well-formed XML at line 2"),
        (memory(DOG, TEA).encode("cp1252"), "line 2.*--encoding"),
        (memory({"en": "a" * 1_000_001}), "over 1,000,000 characters"),
        ("<tmx><!--" + "a" * 11_000_000, "over 10,000,000 bytes"),
        (memory(), "no translation units"),
        ("<xliff/>", "isn't a TMX file"),
    ],
    ids=range(8),
)
def test_faults_are_explained(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)
