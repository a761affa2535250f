"""The folders that regard writes: transformers, CTranslate2 and regard itself must all read them alike."""

import json

import ctranslate2
import numpy as np
import pytest
import safetensors.numpy
import transformers
from checkpoints_editing import copy, edit_json, read_tensors, write_tensors
from checkpoints_zoo import BUILDERS, ENGLISH, GERMAN
from harness import Oracle, force, load_on, oracle, relative_error

import regard
from regard.checkpoints import open_checkpoint
from regard.checkpoints.family import Shape
from regard.checkpoints.saving import describe_new, describe_tuned, write_weights
from regard.errors import CheckpointError, LanguageError
from regard.parameters import shapes
from regard.training.vocabulary import learn_vocabulary

FAMILIES = ["marian", "t5"]
ODD = [
    "",
    "  a  b ",
    "Type </s> or <pad>, <unk> <0x41>",
    "a▁b 東京 🙂",
    "don't , stop .",
    ">>fra<< <extra_id_0>",
]


def describe(folder, family, source="en", to="de"):
    describe_new(folder, family, Shape(32, 48, 4, 3, 2), learn_vocabulary(ENGLISH + GERMAN, 400), source, to, 0.1)
    return open_checkpoint(folder)


class Arrays(dict):
    def origin(self, name):
        return next(other for other, values in self.items() if values is self[name])


def random_weights(checkpoint):
    """Strong layers over weak embeddings, so that the output isn't one token for ever."""
    random, weights = np.random.default_rng(0), {}
    for name, shape in shapes(checkpoint.config).items():
        noise = random.standard_normal(shape, np.float32)
        weights[name] = noise * 0.25 if len(shape) == 2 else noise * 0.05 + name.endswith("norm.weight")
    table = weights["encoder.embedding.weight"] * 0.3
    if checkpoint.frozen_token is not None:
        table[checkpoint.frozen_token] = 0
    return Arrays(weights | dict.fromkeys(checkpoint.family.tied(checkpoint.options), table))


def tune(base, folder, source=None, to=None):
    """A copy with unchanged weights."""
    base = open_checkpoint(base)
    describe_tuned(folder, base, source, to)
    tuned = open_checkpoint(folder)
    write_weights(tuned, base.weights())
    return tuned


def pair(checkpoint, source=None, to=None):
    task = checkpoint.task(source, to)
    return task.source, task.to


def assert_loads_cleanly(folder):
    _, report = transformers.AutoModelForSeq2SeqLM.from_pretrained(folder, output_loading_info=True)
    assert not any(report.values())


@pytest.fixture(scope="module", params=FAMILIES)
def new(request, tmp_path_factory):
    checkpoint = describe(tmp_path_factory.mktemp(request.param), request.param)
    write_weights(checkpoint, random_weights(checkpoint))
    return checkpoint


def test_transformers_misses_no_weight_and_the_table_is_stored_once(new):
    assert_loads_cleanly(new.path)
    tensors = safetensors.numpy.load_file(new.path / "model.safetensors")
    assert sum(tensor.shape[0] == new.config.decoder.vocabulary for tensor in tensors.values()) == 1


def test_transformers_tokenizes_alike(new):
    theirs, texts = oracle(new.path).tokenizer, ENGLISH + ODD
    encoded = theirs(texts).input_ids
    assert new.task().encode(texts) == new.task().encode_target(texts) == new.tokenizer.encode(texts) == encoded
    assert theirs(text_target=texts).input_ids == encoded
    assert [new.tokenizer.decode(ids) for ids in encoded] == texts
    assert theirs.batch_decode(encoded, skip_special_tokens=True) == texts


def test_three_engines_give_the_same_greedy_tokens(new, tmp_path):
    texts, theirs = ENGLISH[:4] + ODD[2:4], oracle(new.path)
    model = regard.load(new.path, precision="float32", threads=1)
    ours = [each.token_ids for each in model.generate(texts, beam=1, max_new_tokens=12)]
    assert len({token for tokens in ours for token in tokens}) > 3

    padded = theirs.tokenizer(texts, padding=True, return_tensors="pt")
    assert theirs.model.generate(**padded, num_beams=1, max_new_tokens=12)[:, 1:].tolist() == ours

    ctranslate2.converters.TransformersConverter(str(new.path)).convert(str(tmp_path / "converted"))
    translator = ctranslate2.Translator(str(tmp_path / "converted"), intra_threads=1)
    sources = [theirs.tokenizer.convert_ids_to_tokens(ids) for ids in theirs.tokenizer(texts).input_ids]
    results = translator.translate_batch(sources, beam_size=1, max_decoding_length=12, return_end_token=True)
    assert [theirs.tokenizer.convert_tokens_to_ids(result.hypotheses[0]) for result in results] == ours


def test_the_logits_agree_with_transformers(new):
    source, target = new.task().encode(ENGLISH[:1])[0], [new.settings.start, *new.task().encode(GERMAN[:1])[0]]
    logits, _ = force(load_on(new.path, "reference").backend, source, target)
    assert relative_error(logits, oracle(new.path).forward(source, target).logits[0].numpy()) < 1e-4


def test_padding_is_never_written(tmp_path):
    checkpoint = describe(tmp_path, "marian")
    weights, unwanted = random_weights(checkpoint), [checkpoint.frozen_token, checkpoint.tokenizer.unknown]
    weights["decoder.logits.bias"][unwanted] = 100
    write_weights(checkpoint, weights)
    ours = load_on(tmp_path, "reference").generate(ENGLISH[0], beam=1, max_new_tokens=4).token_ids
    assert ours == Oracle(tmp_path).generate(ENGLISH[0], num_beams=1, max_new_tokens=4)[0][0]
    assert not set(ours) & set(unwanted)


def test_it_survives_being_saved_by_transformers(new, tmp_path):
    oracle(new.path).model.save_pretrained(tmp_path)
    oracle(new.path).tokenizer.save_pretrained(tmp_path)
    again = open_checkpoint(tmp_path)
    assert (again.config, again.settings, pair(again)) == (new.config, new.settings, ("en", "de"))
    assert again.task().encode(ODD) == new.task().encode(ODD)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_description_opens_without_weights(tmp_path, family):
    checkpoint = describe(tmp_path / "new", family, "English", "de-DE")
    settings = checkpoint.task().settings
    assert (settings.beam, settings.length_penalty, settings.max_new_tokens) == (5, 1, 511)
    assert checkpoint.config.pre_norm == (family != "marian")
    assert pair(checkpoint) == pair(checkpoint, "EN", "German") == pair(checkpoint, None, "deu_Latn") == ("en", "de")
    for wrong in [(None, "fr"), ("de", "en")]:
        with pytest.raises(LanguageError, match="It translates from en to de"):
            checkpoint.task(*wrong)
    with pytest.raises(CheckpointError, match="has no weights"):
        regard.load(checkpoint.path)


@pytest.mark.parametrize("family", FAMILIES)
def test_languages_may_be_unknown(tmp_path, family):
    assert pair(describe(tmp_path / "neither", family, None, None)) == (None, None)
    assert pair(describe(tmp_path / "target", family, None, "de"), "fr") == ("fr", "de")


def test_failed_writing_leaves_the_earlier_weights(tmp_path, monkeypatch):
    checkpoint = describe(tmp_path, "t5")
    weights = random_weights(checkpoint)
    write_weights(checkpoint, weights)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}

    def full_disk(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        write_weights(checkpoint, Arrays({name: values + 1 for name, values in weights.items()}))
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize("name", BUILDERS)
def test_a_tuned_copy_is_the_same_model(zoo, tmp_path, name):
    base, tuned = open_checkpoint(zoo(name)), tune(zoo(name), tmp_path, "English", "German")
    assert pair(tuned) == ("en", "de")
    task, texts = base.task() if name == "bart" else base.task("en", "de"), ENGLISH + ODD
    assert tuned.task().encode(texts, bulk=True) == task.encode(texts)
    assert tuned.task().encode_target(texts, bulk=True) == task.encode_target(texts)

    before, after = base.weights(), tuned.weights()
    for parameter in shapes(base.config):
        assert np.array_equal(before[parameter], after[parameter])
        assert before.origin(parameter) == after.origin(parameter)

    assert_loads_cleanly(tmp_path)
    original, copied = oracle(zoo(name)), Oracle(tmp_path)
    assert copied.tokenizer(texts).input_ids == original.tokenizer(texts).input_ids
    source, target = task.encode(ENGLISH[:1])[0], task.encode_target(GERMAN[:1])[0]
    assert copied.forward(source, target).logits.equal(original.forward(source, target).logits)


def test_a_tuned_copy_has_its_own_files_in_float32(zoo, tmp_path):
    base = copy(zoo("bart"), tmp_path)
    edit_json(base / "config.json", dtype="float16", torch_dtype="float16")
    (base / "tokenizer.json").unlink()
    (base / "tokenizer.json").symlink_to(zoo("bart") / "tokenizer.json")  # as in the hub's cache
    tuned = tune(base, tmp_path / "tuned")
    assert not any(path.is_symlink() for path in tuned.path.iterdir())
    options = json.loads((tuned.path / "config.json").read_bytes())
    assert options["dtype"] == options["torch_dtype"] == "float32"
    assert (pair(tuned), tuned.settings.min_new_tokens) == ((None, None), 0)


@pytest.mark.parametrize("name", ["t5", "marian_tagged", "m2m100", "nllb"])
def test_the_other_pairs_keep_working(zoo, tmp_path, name):
    base, tuned = open_checkpoint(zoo(name)), tune(zoo(name), tmp_path, "en", "fr")
    assert pair(tuned) == pair(tuned, "en") == ("en", "fr")
    assert tuned.task(None, "de").encode(ENGLISH) == base.task("en", "de").encode(ENGLISH)
    assert tuned.task(None, "de").settings == base.task("en", "de").settings


@pytest.mark.parametrize("sources", ["ROMANCE", "es+pt", ...])
def test_a_tuned_marian_keeps_its_other_sources(zoo, tmp_path, sources):
    base = copy(zoo("marian"), tmp_path)
    edit_json(base / "tokenizer_config.json", source_lang=sources)
    twice = tune(tune(base, tmp_path / "once", "es", "de").path, tmp_path / "twice", "pt", "de")
    assert (pair(twice), pair(twice, "es")) == (("pt", "de"), ("es", "de"))


def test_t5_learns_a_new_pair(zoo, tmp_path):
    tuned = tune(zoo("t5"), tmp_path, "spa", "en")
    assert tuned.task().prefix == "translate Spanish to English: "
    assert pair(tuned, None, "fr") == ("en", "fr")
    with pytest.raises(LanguageError, match="needs --to"):
        tuned.task("en")


def test_a_new_model_can_be_tuned(new, tmp_path):
    assert tune(new.path, tmp_path / "same").task().encode(ODD) == new.task().encode(ODD)
    if new.options["model_type"] == "t5":
        tuned = tune(new.path, tmp_path / "other", "en", "es")
        assert (tuned.task().prefix, tuned.task("en", "de").prefix) == ("translate English to Spanish: ", "")
    else:
        with pytest.raises(LanguageError, match="doesn't translate to 'es'"):
            tune(new.path, tmp_path / "other", "en", "es")


@pytest.mark.parametrize(
    ("name", "source", "to", "message"),
    [
        ("marian", "en", "fr", "doesn't translate to 'fr'"),
        ("nllb", "ko", "en", "doesn't translate from 'ko'"),
        ("t5", None, None, "--from and --to"),
        ("t5", None, "es", "--from and --to"),
        ("m2m100", None, "de", "--from and --to"),
    ],
)
def test_a_pair_that_the_base_cannot_take(zoo, tmp_path, name, source, to, message):
    with pytest.raises(LanguageError, match=message):
        describe_tuned(tmp_path / "tuned", open_checkpoint(zoo(name)), source, to)
    assert not (tmp_path / "tuned").exists()


@pytest.mark.parametrize("name", ["t5", "marian", "bart"])
def test_tables_that_are_called_tied_but_differ_stay_apart(zoo, tmp_path, name):
    base = copy(zoo(name), tmp_path)
    tensors = read_tensors(base)
    write_tensors(base, tensors | {"lm_head.weight": tensors[open_checkpoint(base).family.shared] * 2})
    tuned = tune(base, tmp_path / "tuned", "en", "de")
    weights = tuned.weights()
    assert np.array_equal(weights["decoder.logits.weight"], weights["decoder.embedding.weight"] * 2)
    assert Oracle(tuned.path).forward([5, 6], [7]).logits.equal(Oracle(base).forward([5, 6], [7]).logits)
