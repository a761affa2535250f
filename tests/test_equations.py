"""`regard.attention` and `regard.sinusoids`, against numbers worked out from the paper."""

import math

import numpy as np
import pytest
import torch

import regard

QUERIES = [[0.8, 0.2, 0.5], [0.6, 0.7, 0.8], [0.5, 0.9, 0.4], [0.3, 0.2, 0.1], [0.7, 0.3, 0.9]]
KEYS = [[0.9, 0.1, 0.3], [0.7, 0.6, 0.9], [0.4, 0.8, 0.6], [0.2, 0.3, 0.2], [0.8, 0.4, 0.7]]


def test_each_stage_of_attention():
    stages = regard.attention(QUERIES, KEYS, np.eye(5))
    scores = np.array([0.85, 1.56, 1.28, 0.49, 1.32])
    powers = np.exp(scores / math.sqrt(3))
    np.testing.assert_allclose(stages.scores[1], scores)
    np.testing.assert_allclose(stages.scaled[1], scores / math.sqrt(3))
    np.testing.assert_allclose(stages.weights[1], powers / powers.sum())
    np.testing.assert_allclose(stages.output, stages.weights)


@pytest.mark.parametrize("causal", [False, True])
def test_attention_over_heads_agrees_with_pytorch(causal):
    q, k, v = np.random.default_rng(0).normal(size=(3, 2, 4, 7, 8)).astype(np.float32)
    expected = torch.nn.functional.scaled_dot_product_attention(*map(torch.from_numpy, (q, k, v)), is_causal=causal)
    stages = regard.attention(q, k, v, causal=causal)
    np.testing.assert_allclose(stages.output, expected, atol=1e-6)
    assert stages.output.dtype == np.float32
    assert np.isneginf(stages.scaled[0, 0, 0, 1]) == causal


def test_attention_names_the_shapes_that_it_needs():
    with pytest.raises(regard.UsageError, match=r"\[keys, d_k\].*\(5, 3\), \(5, 2\)"):
        regard.attention(QUERIES, np.ones((5, 2)), np.eye(5))


def test_sinusoids_interleave_sines_and_cosines():
    expected = [[0, 1, 0, 1], [math.sin(1), math.cos(1), math.sin(0.01), math.cos(0.01)]]
    np.testing.assert_allclose(regard.sinusoids(2, 4), expected, atol=1e-7)
    np.testing.assert_array_equal(regard.sinusoids([7, 3], 5), regard.sinusoids(8, 5)[[7, 3]])
