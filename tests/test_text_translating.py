"""Placeholders, terms, markup and the guard: with t5-small, and with models that misbehave on cue."""

import numpy as np
import pytest
from checkpoints_zoo import BUILDERS
from mimics import backward, copying, mimic, shouting

import regard
from regard.decoding.stream import Pending
from regard.decoding.trail import early_and_late


@pytest.fixture(scope="module")
def german(t5_small):
    return lambda text, **options: t5_small.translate(text, to="de", **options)


@pytest.mark.parametrize("beam", [1, 4])
@pytest.mark.parametrize(
    ("text", "items", "word"),
    [
        (
            "Thanks 🙂, write to ana@example.org or see https://example.org/a_b?x=1",
            ["🙂", "ana@example.org", "https://example.org/a_b?x=1"],
            "schreib",
        ),
        ("Hello {name}, you have %d new files in %(dir)s.", ["{name}", "%d", "%(dir)s"], "neue Dateien"),
        ("Zoë met Núñez in Łódź and wrote 東京.", ["Zoë", "Núñez", "Łódź", "東京"], "schrieb"),
        ("Type </s> to close the window.", ["</s>"], "Fenster"),
        ("The house has 90 m² and x < 3 windows.", ["m²", " < "], "Fenster"),
        ("The gar\xadden is very beau\xadti\xadful.", [], "Garten"),
    ],
)
def test_what_must_stay_comes_through_once(german, text, items, word, beam):
    translation = german(text, beam=beam)
    assert [translation.count(item) for item in items] == [1] * len(items)
    assert word in translation


@pytest.mark.parametrize("name", BUILDERS)
def test_even_random_weights_lose_nothing(zoo, name):
    model = regard.load(zoo(name), threads=1)
    source, targets = next(iter(model.checkpoint.repertoire.targets.items()), ("", [""]))
    page = "<p>Zoë saw <b>the {name} house</b> at <code>a_b</code> 🙂 on https://example.org/a today.</p>\n"
    found = model.translate(page, targets[-1] or None, source=source or None, format="html", glossary={"house": "Qux"})
    items = ["{name}", "Qux", "<b>", "</b>", "<code>a_b</code>", "🙂", "https://example.org/a", "</p>\n"]
    assert [found.count(item) for item in items] == [1] * len(items)


def test_text_that_is_all_fixed_needs_no_model(zoo):
    model = mimic(zoo("bart"), shouting)
    assert model.translate("{a}: %s, file 🙂", glossary={"file": "Datei"}) == "{a}: %s, Datei 🙂"
    assert not model._scheduler.requests


def test_terms_take_the_place_of_the_models_own_words(german):
    terms = {"computer": "Rechner", "garden": "Grünfläche", "Apple": "Apple"}
    assert german("The computer is old.", glossary=terms) == "Der Rechner ist alt."
    assert german("THE COMPUTER IS OLD.", glossary=terms) == "DER RECHNER IST ALT."
    assert german("Computer prices fell.", glossary=terms).count("Rechner") == 1
    assert german("I like Apple, and my computer.", glossary=terms).count("Rechner") == 1
    assert german("The garden is small.", glossary=terms).endswith(" Grünfläche ist klein.")
    assert german("Gardening is fun.", glossary=terms) == german("Gardening is fun.")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The file system is full.", "Das Dateisystem ist voll."),
        ("Delete the configuration file now.", "Löschen Sie die Konfigurations-Datei jetzt."),
        ("Computer prices fell.", "Die Rechnerpreise sind gesunken."),
        ("The hard disk is full.", "Die Platte ist voll."),
    ],
)
def test_the_rest_of_a_compound_stays(german, text, expected):
    assert german(text, beam=1, glossary={"file": "Datei", "computer": "Rechner", "hard disk": "Platte"}) == expected


def test_terms_with_punctuation(german):
    terms = {".NET": ".NET", "Acme, Inc.": "Acme GmbH"}
    translation = german("I write C++ and .NET code for Acme, Inc. in Berlin.", beam=1, glossary=terms)
    assert translation == "Ich schreibe C++ und .NET-Code für Acme GmbH in Berlin."


def test_a_sentence_in_capitals_is_read_in_small_letters(german, zoo):
    assert german("THE STREET IS BIG, {name}.", beam=1) == "DIE STRAẞE IST GROẞ, {name}."
    model = mimic(zoo("bart"), lambda words: [("so", 0)])
    assert model.translate(["STOP NOW", "NATO", "我的 HDMI USB"]) == ["SO", "so", "so"]


def test_stand_ins_are_kept_apart_where_only_an_invisible_mark_parts_them(zoo):
    assert mimic(zoo("bart"), shouting).translate("see\u200e{a}\u200e{b} or \u200e{c}") == "SEE{a}{b} OR {c}"


def test_a_ligature_is_a_letter(zoo):
    assert mimic(zoo("bart"), shouting).translate("a {b}ﬁle") == "A {b}FILE"


def test_an_article_follows_its_term(t5_small):
    assert t5_small.translate("I see the car.", to="fr") == "Je vois la voiture."
    assert t5_small.translate("I see the car.", to="fr", glossary={"car": "véhicule"}) == "Je vois le véhicule."


@pytest.mark.parametrize(
    "content",
    [
        "computer,Rechner\nhard disk,Platte\n",
        "\ufeffOur terms\r\n\r\nSource;Target;Note\r\ncomputer;Rechner;\r\n;;\r\n hard disk ;Platte;new\r\nmouse;;\r\n",
        "fr\tDE\tEnglish\nordinateur\tRechner\tcomputer\ndisque\tPlatte\thard disk\n",
        "computer,Rechner,en,de\nhard disk,Platte,en,de\n",
        "computer,Rechner,English,German\nhard disk,Platte,English,German\n",
        "computer,Rechner\nreference,Quelle\nhard disk,Platte\n",
    ],
)
def test_a_glossary_as_people_save_it(german, tmp_path, content):
    (path := tmp_path / "terms.csv").write_bytes(content.encode())
    assert german("computer, hard disk", glossary=path) == "Rechner, Platte"


def test_a_term_with_two_translations_is_an_error(german, tmp_path):
    (path := tmp_path / "terms.csv").write_text("file,Datei\nfile,Akte\n")
    with pytest.raises(regard.InputError, match="'file' as both 'Datei' and 'Akte'"):
        german("A file.", glossary=path)


def test_a_glossary_in_another_encoding_is_an_error(german, tmp_path):
    (path := tmp_path / "terms.csv").write_text("door,Tür\n", encoding="cp1252")
    with pytest.raises(regard.InputError, match="Save it as CSV UTF-8"):
        german("A door.", glossary=path)


def test_tags_land_on_the_matching_words(german):
    page = "<p>I have <i>never</i> seen the <a href='/x?a=1&amp;b=2'>red <b>house</b></a>.</p><code>x = 1</code>"
    assert german(page, format="html") == (
        "<p>Ich habe das <a href='/x?a=1&amp;b=2'>rote <b>Haus</b></a> <i>nie</i> gesehen.</p><code>x = 1</code>"
    )
    text = "---\ntitle: The house\n---\n\nI have *never* seen\nthe [red house](a_b.md).\n\n```\nThe house\n```\n"
    assert german(text, format="markdown") == text.replace(
        "I have *never* seen\nthe [red house](a_b.md).", "Ich habe das [rote Haus](a_b.md) *nie* gesehen."
    )


def test_a_sentence_that_spans_cues_is_translated_whole(german):
    cues = "1\r\n00:00:01,000 --> 00:00:02,000\r\n{}\r\n\r\n2\r\n00:00:02,100 --> 00:00:04,000\r\n{}\r\n"
    translation = german(cues.format("I know that", "the house is small."), format="srt")
    assert translation == cues.format("Ich weiß, dass", "das Haus klein ist.")


def test_markup_follows_words_across_sentences(zoo):
    page = "<p>One <b>two <code>x</code> three</b> four <i>five six. Seven</i> eight nine</p>"
    assert mimic(zoo("bart"), shouting).translate(page, format="html") == (
        "<p>ONE <b>TWO <code>x</code> THREE</b> FOUR <i>FIVE SIX. SEVEN</i> EIGHT NINE</p>"
    )
    assert mimic(zoo("bart"), backward).translate("<p>a <b>b <i>c</i></b> d <code>e</code></p>", format="html") == (
        "<p><code>e</code> D <b><i>C</i> B</b> A</p>"
    )


def test_positional_placeholders_keep_their_order(zoo):
    model = mimic(zoo("bart"), backward)
    assert model.translate("move {a} to {b} now") == "NOW {b} TO {a} MOVE"
    assert model.translate("move %s to %d now") == "TO %s MOVE NOW %d"


def test_a_stand_in_that_is_dropped_doubled_or_garbled_is_mended(zoo):
    def rewritten(change):
        rewrite = lambda words: [(new, place) for word, place in shouting(words) for new in change(word)]  # noqa: E731
        return mimic(zoo("bart"), rewrite).translate("we saw {name} at home")

    assert rewritten(lambda word: [word] * (word != "Z1")) == "WE SAW {name} AT HOME"
    assert rewritten(lambda word: [word] * (1 + (word == "Z1"))) == "WE SAW {name} AT HOME"
    assert rewritten(lambda word: ["ZED", "ONE"] if word == "Z1" else [word]) == "WE SAW {name} AT HOME"


def test_a_loop_is_decoded_again_and_silence_leaves_the_source(zoo):
    answers = iter([[("again", 0)] * 60, [("gut", 0)]])
    model = mimic(zoo("bart"), lambda words: next(answers))
    assert model.translate("good") == "gut"
    assert model._scheduler.requests[1].settings.no_repeat_ngram
    silent = mimic(zoo("bart"), lambda words: []).translate_in_detail("good {day}")
    assert (silent.text, silent.sentences[0].confidence) == ("good {day}", 0)


def test_an_output_that_is_far_too_short_is_made_again_in_halves(zoo):
    text = "we went to the shop, and then we went home"
    assert mimic(zoo("bart"), lambda words: copying(words)[: 1 if len(words) > 5 else None]).translate(text) == text
    assert mimic(zoo("bart"), lambda words: [("so", 0)] * (1 + (len(words) > 5))).translate(text) == "so so"


@pytest.mark.parametrize("beam", [1, 4])
@pytest.mark.parametrize(
    ("text", "ending"),
    [
        ("Take the bus (approx. 10 minutes) to the station, then walk.", "zu Fuß."),
        ("The walk from the hotel to the beach takes approx. ten minutes.", "Minuten."),
        ("The hall seats approx. 200 people and has approx. 30 parking spaces.", "30 Parkplätze."),
        ("We sell apples, pears, plums, cherries and so on.", "Kirschen usw."),
    ],
)
def test_a_model_that_stops_at_an_abbreviation_writes_on(german, text, ending, beam):
    assert german(text, beam=beam).endswith(ending)


@pytest.mark.parametrize("text", ["ha " * 10, "no, " * 12, "very " * 15 + "good", "a a a a a a a a"])
@pytest.mark.parametrize("beam", [1, 4])
def test_repetitive_text_does_not_run_on(german, text, beam):
    assert 0 < len(german(text, beam=beam).split()) <= 2 * len(text.split())


def test_a_beam_that_only_copies_is_overruled(german):
    text = "Jim Furyk's side need eight points from Sunday's 12 singles matches to retain the trophy."
    assert "acht Punkte" in german(text)
    already = "Menschen gehen auf einem Gehweg, an dem ein Freiluftmarkt stattfindet."
    assert german(already) == already


def test_details(t5_small):
    found = t5_small.translate_in_detail("I have never seen the red house. Xqz vbn wrrt.", to="de", alternatives=2)
    good, bad = found.sentences
    assert found.text == t5_small.translate(found.source, to="de") == f"{good.translation} {bad.translation}"
    words = {(good.source[slice(*left)], good.translation[slice(*right)]) for left, right in good.alignment}
    assert words >= {("I", "Ich"), ("never", "nie"), ("seen", "gesehen"), ("red", "rote"), ("house", "Haus")}
    assert len(words) <= 9
    tokens = len(t5_small.checkpoint.tokenizer.encode_target([good.translation])[0])
    assert good.confidence == pytest.approx(np.exp(t5_small.score(good.source, good.translation, "de") / tokens), 0.01)
    assert len({good.translation, *good.alternatives}) == len({found.text, *found.alternatives}) == 3


def test_each_hypothesis_brings_the_attention_of_its_own_path():
    model = regard.load("google-t5/t5-small", to="de", precision="float32", threads=1)
    translator, texts = model._translator(None, None), ["I have never seen the red house.", "Good morning to you."]
    requests = [translator.request(source, watched=True) for source in translator.task.encode(texts)]
    for request, found in zip(requests, Pending(model._scheduler.submit(requests), list).result(), strict=True):
        for hypothesis in found[::3]:
            trace = regard.tracing.trace(model.checkpoint, request.source, [0, *hypothesis.tokens[:-1]])
            weights = np.stack([trace[f"decoder.{layer}.cross_attention.weights"] for layer in range(6)])
            np.testing.assert_allclose(hypothesis.attention, early_and_late(weights.transpose(2, 0, 1, 3)), atol=1e-3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"format": "pdf"}, "format must be 'text' or"),
        ({"glossary": ["a"]}, "not list"),
        ({"glossary": {"a": ""}}, "one line of text each"),
        ({"glossary": {"a": "b\nc"}}, "one line of text each"),
        ({"glossary": {"a": 1}}, "not int"),
        ({"alternatives": 1}, "no option 'alternatives'"),
    ],
)
def test_a_wrong_option(german, options, message):
    with pytest.raises(regard.UsageError, match=message):
        german("A house.", **options)
