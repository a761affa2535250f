"""What a run chooses, for corpora and budgets from the smallest to the largest."""

from dataclasses import asdict
from itertools import product
from types import SimpleNamespace

import pytest
import torch

from regard.training.planning import SIZES, plan
from regard.training.recipe import Recipe
from regard.training.request import Request
from regard.training.team import Team


@pytest.fixture(autouse=True)
def steady_speed(monkeypatch):
    monkeypatch.setattr(Team, "speed", lambda team: 2e11 * team.threads * team.size)


def planned(pairs, threads=2, processes=1, **options):
    selection = SimpleNamespace(count=pairs, characters=130 * pairs)
    team = Team(torch.device("cpu"), torch.bfloat16, threads, size=processes)
    return plan(Request(**options), selection, None, team)


def test_every_plan_is_sound_and_can_be_stored():
    budgets = [{}, {"steps": 1}, {"steps": 10**6}, {"minutes": 0.01}, {"minutes": 10**5}]
    for pairs, budget, method, processes in product([1, 50, 10**4, 10**8], budgets, ["fast", "paper"], [1, 3]):
        recipe = planned(pairs, processes=processes, recipe=method, **budget)
        assert Recipe.from_json(asdict(recipe)) == recipe
        assert bool(recipe.budget.steps) != bool(recipe.budget.minutes)
        assert recipe.shards % processes == 0
        assert recipe.schedule.warmup >= 1
        assert all(0 <= level <= 0.5 for level in asdict(recipe.noise).values())


def test_the_model_grows_with_both_the_corpus_and_the_time():
    def width(pairs, minutes):
        return planned(pairs, minutes=minutes).design.shape.d_model

    assert width(50, 1000) < width(30_000, 1000) < width(5_000_000, 1000)
    assert width(5_000_000, 0.1) < width(5_000_000, 10) < width(5_000_000, 1000)
    assert planned(50, size="big").design.shape == SIZES["big"].shape


def test_more_passes_take_more_noise():
    assert planned(5_000_000, minutes=20).noise.dropout == 0
    assert planned(30_000, minutes=2).noise.dropout < planned(30_000, minutes=20).noise.dropout


def test_only_pairs_out_of_reach_are_left_unread():
    assert planned(150_000, minutes=0.1).budget.pairs is None
    assert planned(5_000_000, minutes=10_000).budget.pairs is None
    assert 200_000 <= planned(5_000_000, minutes=5).budget.pairs < 5_000_000


def test_with_steps_the_plan_ignores_how_cores_are_spread():
    assert planned(30_000, 4, 1, steps=500) == planned(30_000, 1, 4, steps=500)
    assert planned(30_000, 1, 1, steps=500) == planned(30_000, 1, 2, steps=500)


def test_each_gpu_gets_one_large_shard_unless_the_batch_is_huge(monkeypatch):
    monkeypatch.setattr(Team, "on_gpu", True)
    recipe = planned(30_000, processes=8, minutes=1)
    assert (recipe.shards, recipe.batch) == (8, 8 * 4096)
    assert planned(30_000, steps=100, batch=100_000).shards == 4
