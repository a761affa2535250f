"""English sentences in the style of the news, in any number, from a seed."""

import random

_WHO = [
    "The mayor",
    "A spokeswoman for the airline",
    "Two of the engineers",
    "Her brother",
    "The central bank",
    "Police",
]
_SAID = ["said on Monday that", "denied that", "warned last week that", "could not explain why", "hoped that"]
_WHAT = [
    "the old bridge would stay closed",
    "prices had risen by 4.5 percent",
    "nobody was hurt in the fire",
    "more than 300 teachers are leaving the region",
    "the talks, which began in March, have failed",
    "heavy rain delayed the final match",
    "the museum will return the paintings",
]
_WHEN = ["", " until the end of the year", " despite the protests", ", according to a report", " because of a strike"]


def sentences(count, seed=0):
    pick = random.Random(seed).choice
    return [
        f"{pick(_WHO)} {pick(_SAID)} "
        + " and that ".join(pick(_WHAT) + pick(_WHEN) for _ in range(pick([1, 1, 2])))
        + "."
        for _ in range(count)
    ]
