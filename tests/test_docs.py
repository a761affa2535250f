"""The manual's Python examples run as they stand."""

import re
from pathlib import Path

import pytest


@pytest.mark.parametrize("page", ["README.md", "docs/usage.md"])
def test_examples(page):
    text, names = (Path(__file__).parents[1] / page).read_text(encoding="utf-8"), {}
    for example in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(example, names)
    assert names["model"].translate("The house is small.", to="de") == "Das Haus ist klein."
