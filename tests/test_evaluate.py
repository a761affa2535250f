"""Scoring a test set."""

import json
import subprocess
import sys

import numpy as np
import pytest
import sacrebleu
from checkpoints_editing import copy

import regard
from regard import bleu
from regard.bleu import score_translations
from regard.corpora import source_keys
from regard.evaluation import TRAINING_SOURCES, evaluate

ENGLISH = ["The house is small.", "The cat sleeps on the warm windowsill.", "She wrote a long letter."]
GERMAN = ["Das Haus ist klein.", "Die Katze schläft auf der warmen Fensterbank.", "Sie schrieb einen langen Brief."]
CHINESE, JAPANESE, KOREAN = "猫在温暖的窗台上睡觉。", "猫は暖かい窓辺で眠っています。", "고양이가 창가에서 잡니다."


@pytest.fixture
def files(tmp_path):
    def write(first="test.en", second="test.de", sources=ENGLISH, references=GERMAN):
        for name, lines in [(first, sources), (second, references)]:
            (tmp_path / name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
        return [tmp_path / first, tmp_path / second]

    return write


def test_the_scores_are_sacrebleus_and_the_file_names_choose_the_pair(t5_small, files, caplog):
    result, translations = evaluate(t5_small, files(), beam=2), t5_small.translate(ENGLISH, to="de", beam=2)
    assert result.bleu == sacrebleu.corpus_bleu(translations, [GERMAN]).score > 30
    assert result.chrf == sacrebleu.corpus_chrf(translations, [GERMAN]).score
    assert "tok:13a" in result.bleu_signature
    assert "nc:6" in result.chrf_signature
    assert (result.sentences, result.overlap, caplog.text) == (3, None, "")


def test_pairs_with_an_empty_side_are_left_out(t5_small, files, caplog):
    expected = evaluate(t5_small, files())
    assert evaluate(t5_small, files(sources=["Hello.", " ", *ENGLISH], references=["", "Hallo.", *GERMAN])) == expected
    assert "left out: 2 of 5" in caplog.text
    with pytest.raises(regard.InputError, match="has both a text and its translation"):
        evaluate(t5_small, files(sources=["Hello.", "", "Yes.", ""], references=["", "Hallo.", "", "Ja."]))


def test_an_option_beats_the_file_names(t5_small, files):
    assert evaluate(t5_small, files(second="test.fr"), to="German") == evaluate(t5_small, files())


def test_a_pair_that_the_model_lacks(t5_small, zoo, files, caplog):
    with pytest.raises(regard.LanguageError, match="doesn't translate to 'es'"):
        evaluate(t5_small, files(second="test.es"))
    with pytest.raises(regard.LanguageError, match="doesn't translate to 'es'"):
        evaluate(zoo("marian"), files(), to="es")
    assert evaluate(zoo("marian"), files(second="test.es")).sentences == 3
    assert "seems to be en to es, but is translated as en to de" in caplog.text


def test_languages_never_break_a_model_that_declares_none(zoo, files, caplog):
    assert evaluate(zoo("bart"), files()) == evaluate(zoo("bart"), files(), source="en", to="de")
    assert not caplog.text


def test_overlap_with_training(zoo, files, tmp_path, caplog):
    path = copy(zoo("marian"), tmp_path) / TRAINING_SOURCES
    path.parent.mkdir()
    model = regard.load(tmp_path / "model")
    for trained, overlap in [([], 0), (["Something else."], 0), (["the house is small", ENGLISH[2], "More."], 2)]:
        np.save(path, np.unique(source_keys(trained)))
        assert evaluate(model, files()).overlap == overlap
        assert ("trained on 2 of these 3" in caplog.text) == bool(overlap)
    path.write_bytes(b"")
    with pytest.raises(regard.CheckpointError, match="Delete it"):
        evaluate(model, files())


@pytest.mark.parametrize(
    ("reference", "to", "tokenizer"),
    [
        (CHINESE, "zh-TW", "zh"),
        (JAPANESE, "Japanese", "ja-mecab"),
        (KOREAN, "kor_Hang", "ko-mecab"),
        ("The sign said 東京 in red.", "en", "13a"),
    ],
)
def test_the_tokenizer_follows_the_language_or_the_script(reference, to, tokenizer):
    for language in (to, None):
        scores = score_translations([reference], [reference], language)
        assert f"tok:{tokenizer}" in scores.bleu_signature
        assert (scores.bleu, scores.chrf) == pytest.approx((100, 100))


def test_without_mecab_characters_are_counted(monkeypatch, caplog):
    monkeypatch.setattr("sacrebleu.tokenizers.tokenizer_ko_mecab.MeCab", None)
    for cached in ("_bleu", "_usual_bleu"):
        monkeypatch.setattr(bleu, cached, getattr(bleu, cached).__wrapped__)
    assert "tok:char" in score_translations([KOREAN], [KOREAN], "ko").bleu_signature
    assert "sacrebleu[ko]" in caplog.text
    with pytest.raises(regard.Error, match=r"sacrebleu\[ko\]"):
        score_translations([KOREAN], [KOREAN], "ko", "ko-mecab")


def test_tokenised_text_draws_no_warning(caplog):
    lines = ["ein hund läuft am strand ."] * 200
    assert "tok:none" in score_translations(lines, lines, "de", "none").bleu_signature
    assert not caplog.text


@pytest.mark.parametrize("tokenize", ["flores200", "spm", "spBLEU-1K", "nonsense"])
def test_no_tokenizer_downloads(tokenize):
    with pytest.raises(regard.UsageError, match="13a"):
        score_translations(GERMAN, GERMAN, "de", tokenize)


def test_counts_must_agree():
    with pytest.raises(regard.UsageError, match="2 have 3"):
        score_translations(GERMAN[:2], GERMAN, "de")


def test_without_sacrebleu_the_extra_is_named(monkeypatch, files):
    monkeypatch.setitem(sys.modules, "sacrebleu", None)
    with pytest.raises(regard.Error, match="needs the extra `train`"):
        evaluate("no such model", files())


def test_the_command(t5_small, files):
    def run(*arguments):
        command = [sys.executable, "-m", "regard", "evaluate", "-m", "google-t5/t5-small", *arguments]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    expected, as_json = evaluate(t5_small, files()), run(*files(), "--json")
    assert (json.loads(as_json.stdout), as_json.stderr) == (vars(expected), "")
    assert run(*files()).stdout.startswith(f"BLEU {expected.bleu:6.2f}  nrefs:1|")
    uneven = run(*files(references=GERMAN[:2]))
    assert (uneven.returncode, uneven.stdout, "Traceback" in uneven.stderr) == (1, "", False)
