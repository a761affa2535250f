"""Cleaning, and the split into training and validation."""

import tracemalloc

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from regard import InputError
from regard.corpora import Corpus, select, source_keys


def corpus(pairs):
    return Corpus("the corpus", None, None, lambda: iter(pairs))


def numbered(count, translations=1):
    return [(f"source {n}", f"target {n} {k}") for n in range(count) for k in range(translations)]


OTHER = corpus([("other", "anders")])


def keys(pairs):
    return set(source_keys(source for source, _ in pairs).tolist())


def test_cleaning_touches_only_ends_and_line_breaks():
    selection = select(corpus([(" a\r\nb\u2028c\u00a0 ", "D  é\u00a0!\tｘ\n")]), OTHER)
    assert list(selection.training()) == [("a b c", "D  é\u00a0!\tｘ")]
    assert selection.characters == 13


def test_faulty_pairs_are_left_out_and_counted():
    good = [
        ("Go.", "Mach dich auf den Weg!"),
        ("Go.", "Geh."),
        ("The government announced further measures against inflation.", "政府宣布更多抗通膨措施。"),
        ("Thank you very much for all of your help today.", "오늘 고마웠어요."),
    ]
    bad = [("a", " "), ("", "b"), ("", "b"), ("Yes.", "Ja, " * 20), ("a" * 2001, "b" * 2001), (" Go.", "Geh.")]
    selection = select(corpus(good + bad), OTHER)
    assert list(selection.training()) == good
    assert selection.left_out == {
        "with an empty side": 3,
        "with one side far longer than the other": 1,
        "longer than 2,000 characters": 1,
        "duplicate": 1,
    }


def test_a_corpus_with_nothing_usable_is_named():
    for corpora in ([corpus([("a", "")])], [OTHER, corpus([("a", "")])]):
        with pytest.raises(InputError, match="No pair in the corpus is usable: 1 with an empty side"):
            select(*corpora)


@pytest.mark.parametrize(("count", "held"), [(1, 0), (2, 1), (50, 2), (2000, 100), (25_000, 1000)])
def test_the_size_of_the_split(count, held):
    selection = select(corpus(numbered(count)))
    assert (selection.count, len(selection.validation), selection.left_out) == (count - held, held, {})


def test_the_split_is_spread_out_and_the_same_in_any_order():
    pairs = numbered(2000, translations=2)
    validation = select(corpus(pairs)).validation
    assert {pairs.index(pair) // 500 for pair in validation} == set(range(8))
    assert select(corpus(pairs[::-1])).validation == validation[::-1]


@seed(1)
@settings(max_examples=150, deadline=None, database=None)
@given(st.lists(st.tuples(st.text("aAb .", max_size=3), st.text("xy", max_size=2)), max_size=60))
def test_every_pair_is_accounted_for_and_no_source_leaks(pairs):
    pairs = [*pairs, ("c", "z")]
    selection = select(corpus(pairs))
    training = list(selection.training())
    assert len(training) == len(set(training)) == selection.count > 0
    assert selection.count + len(selection.validation) + sum(selection.left_out.values()) == len(pairs)
    assert not keys(training) & keys(selection.validation)
    assert selection.validation or len(keys(training)) == 1


def test_sources_in_a_given_validation_set_leave_training():
    selection = select(corpus(numbered(10, translations=2)), corpus([("SOURCE 3!", "x")]))
    assert (selection.count, selection.validation_overlaps) == (18, False)
    assert selection.left_out == {"with a source that is in the validation set": 2}


def test_validating_on_the_training_data_is_allowed_and_noted():
    pairs = numbered(4000)
    selection = select(corpus(pairs), corpus(pairs))
    assert (selection.count, selection.validation_overlaps, selection.left_out) == (4000, True, {})
    assert (len(selection.validation), selection.validation[-1]) == (3000, pairs[-1])


def test_a_sample_is_evenly_spaced():
    pairs = numbered(100)
    selection = select(corpus(pairs), OTHER)
    assert list(selection.training(4)) == [pairs[12], pairs[37], pairs[62], pairs[87]]
    assert (list(selection.training(0)), list(selection.training(1000))) == ([], pairs)


def test_the_fingerprint_follows_the_selected_text_alone():
    def fingerprint(pairs, valid=OTHER):
        return select(corpus(pairs), valid).fingerprint

    pairs = numbered(5)
    assert fingerprint([*pairs, ("", "x"), pairs[0]]) == fingerprint(pairs)
    others = [pairs, pairs[1:], pairs[::-1], [pair[::-1] for pair in pairs]]
    assert len({*map(fingerprint, others), fingerprint(pairs, corpus([("a", "b")]))}) == 5


def test_the_text_is_not_held():
    large = Corpus("large", None, None, lambda: ((f"{n} {'a' * 500}", "b" * 500) for n in range(10_000)))
    select(OTHER)  # NumPy imports some of itself on first use
    tracemalloc.start()
    select(large, OTHER)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100 * 10_000


def test_keys_ignore_case_spacing_and_punctuation_and_never_change():
    assert set(source_keys(["It's Straße 1.", "it ’ s STRASSE 1", "«Ｉts\u00a0strasse１»。"]).tolist()) == {
        17050141063795975651
    }
    assert len(set(source_keys(["का", "कि", "1+1", "11", "é", "e"]))) == 6
    assert source_keys([]).dtype == "uint64"
