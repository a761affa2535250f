"""Seeded damage to files, of the kinds that a failed copy, a bad disk or a careless edit does."""

import json
import random

ABSURD = [None, True, -1, 0, 1, 3, 2.5, 10**9, 10**30, 1e300, float("nan"), "", "x", [], [[1]], ["x"], {}, {"x": 1}]


def damaged_bytes(data, count, seed=0, within=None):
    """Yields what was done, and the result. Most formats keep their structure `within` their first bytes."""
    chance = random.Random(seed)
    for _ in range(count):
        at, size = chance.randrange(min(within or len(data), len(data))), chance.choice([1, 1, 4, 64])
        before, part, after = data[:at], data[at : at + size], data[at + size :]
        kind, rest = chance.choice(
            [
                ("cut", b""),
                ("dropped", after),
                ("doubled", part + part + after),
                ("zeroed", bytes(len(part)) + after),
                ("foreign", chance.randbytes(len(part)) + after),
                *[("flipped", bytes([data[at] ^ 1 << chance.randrange(8)]) + data[at + 1 :])] * 3,
            ]
        )
        yield f"{kind} at {at}", before + rest


def damaged_json(data, count=None, seed=0):
    """As `damaged_bytes`, with one value made absurd. With no `count`, each value in each way."""
    content = json.loads(data)
    edits = [(place, value) for place in _places(content) for value in ABSURD]
    for place, value in random.Random(seed).sample(edits, min(count or len(edits), len(edits))):
        yield f"{list(place)} = {value!r}", json.dumps(_with(content, place, value)).encode()


def _places(value, place=()):
    """Of a list or a vocabulary, the two ends stand for all."""
    yield place
    if isinstance(value, dict | list):
        keys = list(value) if isinstance(value, dict) else list(range(len(value)))
        for key in keys if isinstance(value, dict) and len(keys) < 60 else dict.fromkeys(keys[:1] + keys[-1:]):
            yield from _places(value[key], (*place, key))


def _with(content, place, value):
    if not place:
        return value
    changed = content.copy()
    changed[place[0]] = _with(content[place[0]], place[1:], value)
    return changed
