"""The Python interface, on t5-small."""

import numpy as np
import pytest
from sentences import sentences

import regard

HOUSE, HAUS = "The house is small.", "Das Haus ist klein."


def test_a_string_gives_a_string_and_a_list_a_list(t5_small):
    assert t5_small.translate(HOUSE, to="de") == HAUS
    assert t5_small.translate([HOUSE, "", HOUSE], to="French") == ["La maison est petite.", "", "La maison est petite."]
    assert t5_small.translate([], to="de") == []
    assert t5_small.translate([HOUSE, "---"] * 200, to="de") == [HAUS, "---"] * 200


def test_each_sentence_of_a_line_is_translated(t5_small):
    parts = ["The shop opens at nine.", "It closes at six.", "Dr. Lee lives above it."]
    assert t5_small.translate(" ".join(parts), to="de") == " ".join(t5_small.translate(parts, to="de"))


@pytest.mark.parametrize(
    "layout", ["\ufeff  {0} \r\n\r\n\t{0}", "{0}\u2028{0}\x85{0}\f\n", "12:45\n½\n10²\n---\n🙂\n   \n{0}\t{0}\n"]
)
def test_layout_stays(t5_small, layout):
    assert t5_small.translate(layout.format(HOUSE), to="de") == layout.format(HAUS)


def test_no_hidden_length_limit(t5_small):
    long = (
        " and ".join(sentence.rstrip(".") for sentence in sentences(4, seed=1)) + ", and then everyone went to Berlin."
    )
    assert len(long.split()) > 70
    assert "Berlin" in t5_small.translate(long, to="de")[-40:]
    assert t5_small.generate(f"translate English to German: {long}").token_ids[-1] == 1


def test_a_line_with_no_full_stop_is_translated_to_its_end(t5_small):
    clauses = [f"{sentence.rstrip('.')} in {1500 + number}" for number, sentence in enumerate(sentences(60))]
    translation = t5_small.translate("; ".join(clauses), to="de", beam=1)
    assert sum(str(1500 + number) in translation for number in range(60)) >= 57
    assert "1559" in translation


def test_the_unknown_token_leaves_no_gap(t5_small):
    assert t5_small.generate("translate English to German: Open the file.", beam=4).text.startswith("ffnen")
    assert t5_small.translate("Open the file.", to="de").lower().startswith("öffnen")


def test_languages_given_to_load_are_the_defaults(zoo):
    model = regard.load("google-t5/t5-small", to="de", threads=1)
    assert model.translate(HOUSE) == HAUS
    assert model.translate(HOUSE, to="fr") == "La maison est petite."
    assert model.score(HOUSE, HAUS) == model.score(HOUSE, HAUS, to="de") > model.score(HOUSE, "Der Hund ist klein.")


def test_a_many_language_model_starts_with_the_targets_token(zoo):
    trace = regard.load(zoo("nllb")).trace("Good morning.", source="en", to="fr")
    assert (trace.source_tokens[0], trace.target_tokens[:2]) == ("eng_Latn", ["</s>", "fra_Latn"])


def test_trace_follows_the_models_own_translation(t5_small):
    trace = t5_small.trace(HOUSE, to="de")
    assert trace.target_tokens == ["<pad>", "▁Das", "▁Haus", "▁ist", "▁klein", "."]
    assert trace["decoder.0.cross_attention.weights"].shape == (8, 6, len(trace.source_ids))
    assert trace["encoder.5.self_attention.query"].shape == (8, len(trace.source_ids), 64)
    assert trace["decoder.logits"].argmax(1).tolist() == [*trace.target_ids[1:], 1]
    with pytest.raises(KeyError, match=r"encoder\.0\.self_attention\.weights"):
        trace["encoder.0.selfattention.weights"]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda model: model.translate(HOUSE), regard.LanguageError, "--to"),
        (lambda model: model.translate(HOUSE, to="ko"), regard.LanguageError, "de, fr, ro"),
        (lambda model: model.translate(b"bytes", to="de"), regard.UsageError, "not bytes"),
        (lambda model: model.translate({"key": HOUSE}, to="de"), regard.UsageError, "not dict"),
        (lambda _: regard.lesson().save(None), regard.UsageError, "a file's path, not None"),
        (lambda model: model.translate([None], to="de"), regard.UsageError, "not NoneType"),
        (lambda model: model.translate("\ud83d", to="de"), regard.InputError, "isn't a character"),
        (lambda model: model.translate(HOUSE, to="de", beam=0), regard.UsageError, "beam must be"),
        (lambda model: model.generate(HOUSE, num_beams=2), regard.UsageError, "no option 'num_beams'.*beam"),
        (lambda model: model.generate(HOUSE, beam=2, n_best=3), regard.UsageError, "Widen"),
        (lambda model: model.generate("word " * 20_000), regard.InputError, "at most 16,384"),
        (lambda model: model.score([HOUSE], [HAUS, HAUS]), regard.UsageError, "one target"),
        (lambda model: model.trace("word " * 2000), regard.InputError, "at most 1,024"),
        (lambda model: model.translate(HOUSE, to=["de"]), regard.UsageError, "one str"),
        (lambda _: regard.load(5), regard.UsageError, "a name or a folder"),
        (lambda _: regard.load(), regard.UsageError, "Name a model"),
        (
            lambda _: regard.load("google-t5/t5-small", precision="int4"),
            regard.UsageError,
            "'int8' or 'bfloat16' or 'float32'",
        ),
    ],
)
def test_a_wrong_call_says_what_would_be_right(t5_small, call, error, message):
    with pytest.raises(error, match=message):
        call(t5_small)


def test_numpy_numbers_are_numbers(t5_small):
    generation = t5_small.generate(HOUSE, max_new_tokens=np.int64(3), no_repeat_ngram=np.int32(2), n_best=None)
    assert len(generation.token_ids) == 3
