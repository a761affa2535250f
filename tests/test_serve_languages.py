"""Which model gets a request, and by which codes."""

import pytest
from servers import MINILM

import regard
from regard.serving.pairs import Pairs
from regard.serving.policy import Policy
from regard.serving.server import create_app


@pytest.fixture(scope="module")
def models(zoo, t5_small):
    names = ["marian", "marian_tagged", "nllb", "m2m100", "bart"]
    return {name: regard.load(zoo(name), threads=1) for name in names} | {"t5": t5_small}


@pytest.mark.parametrize(
    ("source", "to", "expected"),
    [
        ("EN", "De", ("marian", "en", "de")),
        ("en-US", "German", ("marian", "en", "de")),
        ("en", "fr", ("marian_tagged", "en", "fra")),
        ("en", "PT-br", ("marian_tagged", "en", "pt_BR")),
        ("en", "pb", ("marian_tagged", "en", "pt_BR")),
        ("en", "pt", ("marian_tagged", "en", "pt")),
        ("de", "zh", ("nllb", "deu_Latn", "zho_Hans")),
        ("zh-hans", "zh-Hant", ("nllb", "zho_Hans", "zho_Hant")),
        ("zt", "en", ("nllb", "zho_Hant", "eng_Latn")),
        ("zh-TW", "en", ("nllb", "zho_Hant", "eng_Latn")),
    ],
)
def test_the_first_model_with_the_pair_gets_it(models, source, to, expected):
    pairs = Pairs([models[name] for name in ("marian", "marian_tagged", "nllb")], None, None)
    assert pairs.route(source, to) == (models[expected[0]], *expected[1:])


@pytest.mark.parametrize("name", ["nllb", "m2m100"])
def test_each_listed_code_leads_to_a_language_of_its_own(models, name):
    pairs = Pairs([models[name]], None, None)
    assert {"de", "zh-Hans", "ar", "no"} <= set(pairs.codes)
    reached = {pairs.route("en", code).to for code in pairs.codes if code != "en"}
    assert len(reached) == len(models[name].checkpoint.repertoire.targets) - 1


def test_detection_chooses_among_the_sources(models):
    pairs = Pairs([models["nllb"]], None, None)
    for text, code, own in [("Où est la gare ?", "fr", "fra_Latn"), ("火车站在哪里？", "zh-Hans", "zho_Hans")]:
        route, guess = pairs.route_detected(text, "en")
        assert (guess.language, route.source) == (code, own)


def test_a_model_without_languages_is_not_passed_off_as_any_pair(models):
    bart = models["bart"]
    with pytest.raises(regard.LanguageError, match="--from and --to"):
        Pairs([bart], None, None).route("en", "de")
    assert Pairs([bart], None, None).route_detected("Good morning.", "und")[0] == (bart, None, None)

    named = Pairs([bart, models["t5"]], "Spanish", "en")
    assert (named.route("es", "en"), named.route("en", "ro").model) == ((bart, None, None), models["t5"])


def test_what_cannot_be_served_fails_at_the_start(models, zoo):
    policy = Policy("127.0.0.1", None, [], [], 1000, 1)
    with pytest.raises(regard.UsageError, match="only a decoder"):
        create_app([regard.load(zoo("gpt2"))], policy)
    with pytest.raises(regard.UsageError, match="beam"):
        create_app([models["marian"]], policy, beam=1000)
    with pytest.raises(regard.LanguageError, match="Elvish"):
        create_app([regard.load(MINILM)], policy, to="Elvishish")
