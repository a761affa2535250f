"""Naming languages, and telling each family which pair to translate."""

import pytest
import transformers
from checkpoints_editing import copy, edit_json
from checkpoints_zoo import ENGLISH, GERMAN
from transformers.models.m2m_100.tokenization_m2m_100 import FAIRSEQ_LANGUAGE_CODES as M2M100
from transformers.models.nllb.tokenization_nllb import FAIRSEQ_LANGUAGE_CODES as NLLB

from regard.checkpoints import languages, open_checkpoint
from regard.checkpoints.families.m2m_100 import LANGUAGES
from regard.errors import LanguageError


def declaring(folder, tmp_path, source, target):
    folder = copy(folder, tmp_path)
    edit_json(folder / "tokenizer_config.json", source_lang=source, target_lang=target)
    return open_checkpoint(folder)


def first_piece(checkpoint, task):
    return checkpoint.tokenizer.pieces(task.encode(["Good morning."])[0])[0]


@pytest.mark.parametrize("german", ["de", "DE", "de-DE", "de_AT", "deu", "ger", "German", "deutsch", "deu_Latn"])
def test_ways_to_say_german(zoo, german):
    assert languages.plain(german) == "de"
    assert languages.match(german, NLLB) == "deu_Latn"
    assert open_checkpoint(zoo("t5")).task(None, german).prefix == "translate English to German: "


@pytest.mark.parametrize(
    ("language", "codes", "expected"),
    [
        ("zh", NLLB, "zho_Hans"),
        ("zh-TW", NLLB, "zho_Hant"),
        ("Arabic", NLLB, "arb_Arab"),
        ("ary", NLLB, "ary_Arab"),
        ("fa", NLLB, "pes_Arab"),
        ("no", NLLB, "nob_Latn"),
        ("nn", NLLB, "nno_Latn"),
        ("Tagalog", NLLB, "tgl_Latn"),
        ("Pashto", NLLB, "pbt_Arab"),
        ("tw", NLLB, "twi_Latn"),
        ("nb", M2M100["m2m100"], "no"),
        ("nso", M2M100["m2m100"], "ns"),
        ("zh", ["cmn_Hant", "yue_Hans", "cmn_Hans"], "cmn_Hans"),
        ("pt-br", ["pt", "pt_PT", "pt_BR"], "pt_BR"),
        ("Portuguese", ["pt_BR", "pt_PT", "pt"], "pt"),
        ("ja", ["jap"], "jap"),
        ("Klingon", NLLB, None),
        ("?!", NLLB, None),
    ],
)
def test_the_nearest_code(language, codes, expected):
    assert languages.match(language, codes) == expected


def test_m2m100s_languages_are_in_the_order_of_their_ids():
    assert LANGUAGES == M2M100


def test_every_language_of_m2m100_and_nllb_is_reached_by_its_plain_code():
    for codes in (M2M100["m2m100"], NLLB):
        for code in codes:
            plain = languages.plain(code)
            assert languages.plain(languages.match(plain, codes)) == plain


def test_t5_takes_its_preset(zoo):
    checkpoint = open_checkpoint(zoo("t5"))
    task = checkpoint.task(None, "fr")
    assert (task.source, task.to) == ("en", "fr")
    assert (task.settings.beam, task.settings.early_stopping, task.settings.max_new_tokens) == (4, True, 39)
    assert task.encode(ENGLISH) == checkpoint.tokenizer.encode([f"translate English to French: {s}" for s in ENGLISH])


@pytest.mark.parametrize(
    ("name", "source", "to", "message"),
    [
        ("t5", None, "ko", "doesn't translate to 'ko'. It translates from en to de, fr."),
        ("t5", "de", "fr", "doesn't translate from 'de'"),
        ("t5", "en", None, "needs --to. It translates from en to de, fr."),
        ("marian", None, "fr", "from en to de."),
        ("marian_tagged", None, None, "needs --to. It translates from en to deu, fra, pt, pt_BR."),
        ("m2m100", None, "de", "needs --from. It translates between af, am, "),
        ("nllb", None, None, "needs --from and --to"),
        ("bart", None, "de", "doesn't declare any languages"),
    ],
)
def test_a_wrong_or_open_pair_lists_the_languages(zoo, name, source, to, message):
    with pytest.raises(LanguageError, match=message):
        open_checkpoint(zoo(name)).task(source, to)


def test_one_pair_needs_no_languages(zoo):
    checkpoint = open_checkpoint(zoo("marian"))
    task = checkpoint.task(None, None)
    assert (task.source, task.to, task.settings) == ("en", "de", checkpoint.settings)
    assert task.encode(ENGLISH) == checkpoint.tokenizer.encode(ENGLISH)


def test_no_declared_languages(zoo, tmp_path):
    for checkpoint in (open_checkpoint(zoo("bart")), declaring(zoo("marian"), tmp_path, None, None)):
        task = checkpoint.task(None, None)
        assert (task.source, task.to) == (None, None)
        assert task.encode(ENGLISH) == checkpoint.tokenizer.encode(ENGLISH)


def test_marian_is_told_the_target_by_a_tag(zoo):
    checkpoint = open_checkpoint(zoo("marian_tagged"))
    task = checkpoint.task(None, "French")
    assert task.to == "fr"
    assert task.encode(ENGLISH) == checkpoint.tokenizer.encode([f">>fra<< {text}" for text in ENGLISH])


def test_marian_for_one_language_picks_its_own_tag(zoo, tmp_path):
    checkpoint = declaring(zoo("marian_tagged"), tmp_path, "eng", "por")
    assert first_piece(checkpoint, checkpoint.task(None, None)) == ">>pt<<"
    assert first_piece(checkpoint, checkpoint.task("en", "pt-BR")) == ">>pt_BR<<"


@pytest.mark.parametrize("group", ["ROMANCE", "roa", "mul"])
def test_marian_from_a_group_takes_any_source(zoo, tmp_path, group):
    checkpoint = declaring(zoo("marian"), tmp_path, group, "en")
    assert (checkpoint.task(None, None).source, checkpoint.task("Portuguese", "en").source) == (None, "pt")


@pytest.mark.parametrize(("name", "source", "to"), [("m2m100", "fr", "zh"), ("nllb", "fra_Latn", "zho_Hans")])
def test_language_tokens(zoo, name, source, to):
    task = open_checkpoint(zoo(name)).task("French", "zh-CN")
    theirs = transformers.AutoTokenizer.from_pretrained(zoo(name), src_lang=source, tgt_lang=to)
    targets = theirs(text_target=GERMAN).input_ids
    assert (task.source, task.to) == ("fr", "zh")
    assert task.encode(ENGLISH) == theirs(ENGLISH).input_ids
    assert task.encode_target(GERMAN) == targets
    assert task.settings.forced_start == (targets[0][0],)
