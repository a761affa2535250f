"""Shards, and the optimiser's steps."""

import numpy as np
import pytest
import torch
from checkpoints_zoo import ENGLISH, GERMAN
from hypothesis import given, settings
from hypothesis import strategies as st

from regard.backends.pytorch.ops import IGNORED
from regard.config import Config, Stack
from regard.training.batches import ROUND, PairShards, Spelling, split
from regard.training.fresh import Fresh
from regard.training.optimiser import Optimiser, orthogonalised
from regard.training.parameters import Parameters
from regard.training.recipe import Noise, Schedule, Updates
from regard.training.tokens import Sentences, Tokens
from regard.training.vocabulary import halves, learn_vocabulary

START = 999


def apart(ids, lengths):
    return [tuple(each) for each in np.split(ids, lengths.cumsum()[:-1])]


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.tuples(*[st.lists(st.integers(1, 900), min_size=1, max_size=40).map(tuple)] * 2), min_size=1))
def test_an_epoch_has_each_pair_once_and_the_decoder_reads_one_token_behind(pairs):
    ids = np.array([token for pair in pairs for side in pair for token in side])
    tokens = Tokens(ids, np.array([list(map(len, pair)) for pair in pairs], np.uint16))
    shards = PairShards(tokens, 16, Spelling(START), Noise(), seed=1)
    for epoch in (2, 0):
        seen = []
        for number in range(epoch * shards.per_epoch, (epoch + 1) * shards.per_epoch):
            shard = shards.make(number, 0)
            assert len(shard.source.ids) % ROUND == len(shard.target.ids) % ROUND == 0
            *labels, filler = apart(shard.labels, shard.target.lengths)
            assert set(filler) == {IGNORED}
            assert apart(*shard.target)[:-1] == [(START, *each[:-1]) for each in labels]
            seen += zip(apart(*shard.source)[:-1], labels, strict=True)
        assert sorted(seen) == sorted(pairs)


def test_pieces_that_fall_apart_spell_the_same_text():
    tokenizer = learn_vocabulary(ENGLISH + GERMAN, 500)
    encoded = [each.ids for each in tokenizer.encode_batch(ENGLISH)]
    whole = Sentences(np.concatenate(encoded), np.array(list(map(len, encoded))))
    parted = split(whole, halves(tokenizer), 0.5, np.random.default_rng(0))
    assert len(parted.ids) > 1.2 * len(whole.ids)
    assert [tokenizer.decode(list(ids)) for ids in apart(*parted)] == ENGLISH


def test_adam_is_pytorchs():
    config = Config(Stack("encoder", 20, 1, 2, 4, 8), Stack("decoder", 20, 1, 2, 4, 8), d_model=8)
    parameters = Parameters(config, Fresh(config, None, 0), torch.device("cpu"), torch.float32)
    ours = Optimiser(parameters, Updates(dict.fromkeys(["matrices", "tables", "vectors"], 0.01), relative=False))
    values = parameters.values.clone()
    theirs = torch.optim.Adam([values], 0.01, betas=(0.9, 0.98), eps=1e-9)
    for step in range(1, 6):
        values.grad = torch.randn(len(values), generator=torch.Generator().manual_seed(step))
        theirs.step()
        for block in parameters.blocks:
            ours.update(block, values.grad[block.span].clone(), step, 1)
    assert (parameters.values - values).abs().max() < 1e-5


@pytest.mark.parametrize("shape", [(24, 64), (64, 24)])
def test_muon_evens_out_singular_values_and_keeps_their_directions(shape):
    matrices = torch.randn(3, *shape, generator=torch.Generator().manual_seed(0)) * torch.logspace(0, 1, shape[1])
    left, _, right = torch.linalg.svd(matrices, full_matrices=False)
    inner = left.mT @ orthogonalised(matrices, torch.float32) @ right.mT
    assert (inner - torch.eye(24)).abs().max() < 0.35


def test_the_papers_schedule_is_equation_3_and_averages_five_checkpoints():
    schedule, steps, average = Schedule(warmup=4000, paper=True), 100_000, 0
    for step in (1, 4000, 16_000):
        expected = 512**-0.5 * min(step**-0.5, step * 4000**-1.5)
        assert (512 * 4000) ** -0.5 * schedule.rate(step, 0.5) == pytest.approx(expected)
    for step in range(1, steps + 1):
        average += (step - average) * schedule.blend(step, (step - 1) / steps, step / steps)
    assert average == pytest.approx(np.mean([92_000, 94_000, 96_000, 98_000, 100_000]), abs=1)
