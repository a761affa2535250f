"""The manual's Python examples run as they stand."""

import re
from pathlib import Path

import pytest

OUTCOMES = {
    "README.md": lambda names: names["model"].translate("The house is small.", to="de") == "Das Haus ist klein.",
    "docs/translating.md": lambda names: names["found"].text == "Das Haus ist klein. Es ist alt.",
    "docs/explain.md": lambda names: "Katz" in names["page"].html and names["moved"].max() > 0.1,
    "docs/usage.md": lambda names: names["best"].text.startswith("Guten Morgen"),
    "docs/vectors.md": lambda names: names["candidates"][0].text == "capital",
    "docs/words.md": lambda names: names["words"].near("king", "-man", "+woman")[0].word == "Queen",
}


@pytest.mark.parametrize("page", OUTCOMES)
def test_examples(page):
    text, names = (Path(__file__).parents[1] / page).read_text(encoding="utf-8"), {}
    for example in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(example, names)
    assert OUTCOMES[page](names)
