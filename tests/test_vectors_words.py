"""Words in context."""

import numpy as np
import pytest
from harness import FLOAT_TARGETS, load_on, relative_error

from regard.checkpoints import open_checkpoint
from regard.text.words import word_spans
from regard.vectors.comparing import cosines
from regard.vectors.static.table import input_table, static_vectors

AWKWARD = "Café cafe\u0301, l'homme don't 👩\u200d🔬 猫が好きです [SEP] <s> İstanbul."


@pytest.mark.parametrize("name", ["bert", "roberta", "xlm_roberta", "t5"])
def test_one_vector_for_each_word(zoo, name):
    model = load_on(zoo(name), FLOAT_TARGETS[0])
    words = model.embed_words(AWKWARD)
    assert [(word.start, word.end) for word in words] == word_spans(AWKWARD)
    for word in words:
        assert AWKWARD[word.start : word.end] == word.text
        assert (word.vector.shape, word.vector.dtype) == ((36,), np.float32)
        assert np.isfinite(word.vector).all()
    assert model.embed_words("") == model.embed_words(" ?! ") == []


def test_a_word_is_the_mean_of_its_tokens_over_the_layers(zoo):
    model, text = load_on(zoo("distilbert"), FLOAT_TARGETS[0]), "a windowsill, a"
    trace = model.trace(text)
    assert len(trace.source_ids) > 6
    states = np.stack([trace[f"encoder.{layer}.output"][2:-3].mean(0) for layer in range(3)])
    assert relative_error(model.embed_words(text)[1].vector, states.mean(0)) < 1e-4
    assert relative_error(model.embed_words(text, layers=[-1, 1])[1].vector, states[[0, 2]].mean(0)) < 1e-4


def test_a_long_text_is_read_in_overlapping_windows(zoo):
    model, letters = load_on(zoo("bert"), FLOAT_TARGETS[0]), np.random.default_rng(0).choice(list("aeisnt"), 500)
    words = model.embed_words(" ".join(letters))
    assert [word.text for word in words] == list(letters)
    for start, index in [(0, 0), (0, 149), (126, 150), (276, 449), (302, 450), (302, 499)]:  # of 198, 150 count
        window = model.embed_words(" ".join(letters[start : start + 198]))
        np.testing.assert_array_equal(words[index].vector, window[index - start].vector)


@pytest.mark.parametrize("name", ["bert", "roberta", "xlm_roberta", "t5"])
def test_a_static_vector_is_the_same_wherever_it_is_asked_for(zoo, name):
    checkpoint, words = open_checkpoint(zoo(name)), ["the", "windowsill", "don’t"]
    table = input_table(checkpoint)
    known = [word for word in words if word in table]
    assert len(known) >= 2
    np.testing.assert_array_equal(static_vectors(checkpoint, known), [table[word] for word in known])
    assert cosines(static_vectors(checkpoint, ["🦩", "🦩"]))[0, 1] == pytest.approx(1)
