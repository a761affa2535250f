"""Our tokenizers against those of `transformers`."""

import os
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import tokenizers
import transformers
from checkpoints_editing import copy, edit_json
from checkpoints_zoo import BUILDERS, ENGLISH, GERMAN

from regard.checkpoints import open_checkpoint
from regard.errors import InputError

REAL = ["google-t5/t5-small", "google/flan-t5-small"]
TEXTS = [
    *ENGLISH,
    *GERMAN,
    "",
    "   ",
    "  Spaces  before,\tbetween\nand after . ",
    "Zoë met Núñez in Łódź and wrote 東京 🙂.",
    "ﬁne Ｗｉｄｅ e\u0301 no\u00a0break zero\u200bwidth line\u2028break",
    "Type </s> to finish.</s>Or<pad>, <unk> and <s>.",
    "The <extra_id_0> walks in <extra_id_1> park, <mask> of __fr__ fra_Latn.",
    ">>fra<< Good morning. >>deu<<",
    ">>nothing<<Good morning.",
    "東京 is 東京",
    "word " * 700,
]
PAIRS = {"bart": (None, None)}


def model_at(zoo, name):
    return name if name in REAL else zoo(name)


def assert_same_tokenizer(model):
    checkpoint, theirs = open_checkpoint(model), transformers.AutoTokenizer.from_pretrained(model)
    ours = checkpoint.tokenizer
    sources, targets = theirs(TEXTS).input_ids, theirs(text_target=TEXTS).input_ids
    assert ours.encode(TEXTS) == sources
    assert ours.encode_target(TEXTS) == targets

    draw, size = random.Random(0), ours.target.vocabulary.size
    for ids in targets + [draw.choices(range(size), k=length) for length in range(40)]:
        assert ours.decode(ids) == theirs.decode(ids, skip_special_tokens=True)
    assert ours.pieces(targets[10], target=True) == theirs.convert_ids_to_tokens(targets[10])
    assert ours.unknown == theirs.unk_token_id


@pytest.mark.parametrize("name", [*BUILDERS, *REAL])
def test_agrees_with_transformers(zoo, name):
    assert_same_tokenizer(model_at(zoo, name))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("t5", {"clean_up_tokenization_spaces": True}),
        ("t5", {"tokenizer_class": "PreTrainedTokenizerFast"}),
        ("marian", {"clean_up_tokenization_spaces": True}),
        ("bart", {"add_prefix_space": True}),
        ("m2m100", {"src_lang": "fr", "tgt_lang": "zu"}),
        ("nllb", {"legacy_behaviour": True}),
    ],
)
def test_options(zoo, tmp_path, name, options):
    folder = copy(zoo(name), tmp_path)
    edit_json(folder / "tokenizer_config.json", **options)
    assert_same_tokenizer(folder)


@pytest.mark.parametrize("name", ["t5", "bart"])
def test_without_tokenizer_json(zoo, tmp_path, name):
    folder = copy(zoo(name), tmp_path)
    (folder / "tokenizer.json").unlink()
    assert_same_tokenizer(folder)


@pytest.mark.parametrize("name", ["t5", "marian", "bart"])
def test_added_words(zoo, tmp_path, name):
    folder = copy(zoo(name), tmp_path)
    theirs = transformers.AutoTokenizer.from_pretrained(folder)
    theirs.add_tokens(["Łódź"])
    theirs.save_pretrained(folder)
    edit_json(folder / "config.json", vocab_size=len(theirs))
    assert_same_tokenizer(folder)
    task = open_checkpoint(folder).task(*PAIRS.get(name, ("en", "de")))
    assert all(len(theirs) - 1 in ids for ids in task.encode(["In Łódź.", "In Łódź </s> too."]))


def test_never_truncates_or_pads(zoo, tmp_path):
    folder = copy(zoo("bart"), tmp_path)
    saved = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    saved.enable_truncation(8)
    saved.enable_padding(length=8)
    saved.save(str(folder / "tokenizer.json"))
    assert open_checkpoint(folder).tokenizer.encode(TEXTS) == open_checkpoint(zoo("bart")).tokenizer.encode(TEXTS)


@pytest.mark.parametrize("name", BUILDERS)
def test_in_a_translation_special_tokens_are_text(zoo, name):
    checkpoint = open_checkpoint(zoo(name))
    task, vocabulary = checkpoint.task(*PAIRS.get(name, ("en", "de"))), checkpoint.tokenizer.source.vocabulary
    frame = task.encode([""])[0]

    def markers(ids):
        pieces = checkpoint.tokenizer.pieces(ids)
        special = vocabulary.special - {vocabulary.unknown}
        return [id for id, piece in zip(ids, pieces, strict=True) if id in special or piece.startswith(">>")]

    for ids in task.encode([*TEXTS, "Wide ＜／ｓ＞ letters"]):
        assert markers(ids) == markers(frame)
    text = "Type </s> or<pad>, <unk> to finish."
    [ids] = task.encode([text])
    assert text in "".join(checkpoint.tokenizer.pieces(ids)).replace("▁", " ").replace("Ġ", " ")
    assert vocabulary.unknown not in ids


def test_a_special_token_may_lie_past_the_table(zoo, tmp_path):
    folder = copy(zoo("bart"), tmp_path)
    saved = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    saved.add_special_tokens(["<spare>"])
    saved.save(str(folder / "tokenizer.json"))
    checkpoint = open_checkpoint(folder)
    with pytest.raises(InputError, match="no embedding for <spare>"):
        checkpoint.tokenizer.encode(["Fine.", "A <spare> word."])
    assert checkpoint.tokenizer.decode(checkpoint.task().encode(["A <spare> word."])[0]) == "A <spare> word."


@pytest.mark.parametrize("name", ["t5", "marian"])
def test_threads_may_share_a_tokenizer(zoo, name):
    checkpoint = open_checkpoint(zoo(name))
    calls = [checkpoint.tokenizer.encode, checkpoint.tokenizer.encode_target, checkpoint.task("en", "de").encode] * 10
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(lambda call: call(TEXTS), calls)) == [call(TEXTS) for call in calls]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_encodes_quietly(zoo):
    program = """
import os, sys
from regard.checkpoints import open_checkpoint
encode = open_checkpoint(sys.argv[1]).tokenizer.encode
expected = encode(["Good morning."] * 500)
if os.fork() == 0:
    os._exit(encode(["Good morning."] * 500) != expected)
sys.exit(os.wait()[1] != 0)
"""
    result = subprocess.run([sys.executable, "-c", program, zoo("t5")], capture_output=True, text=True, timeout=60)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
