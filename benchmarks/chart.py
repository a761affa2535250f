"""Draws the rows that `translate.py --json` has written."""

import argparse
import json
from pathlib import Path

import matplotlib.pyplot as plt


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", type=Path)
    parser.add_argument("picture", type=Path)
    arguments = parser.parse_args()
    rows = [json.loads(line) for line in arguments.rows.read_text().splitlines()]
    models = list(dict.fromkeys(row["model"] for row in rows))[::-1]
    works = list(dict.fromkeys(row["work"] for row in rows))

    plt.rcParams.update({"svg.fonttype": "none", "font.size": 10})
    figure, panels = plt.subplots(
        -(-len(works) // 2), 2, figsize=(9, 0.95 * len(works)), sharey=True, layout="constrained"
    )
    for panel, work in zip(panels.flat, works, strict=False):
        ratios = {row["model"]: row["regard"] / row["ctranslate2"] for row in rows if row["work"] == work}
        panel.bar_label(
            panel.barh(list(map(models.index, ratios)), list(ratios.values()), color="#2a6f97"), fmt="%.1f×", padding=3
        )
        panel.axvline(1, color="#e07a1f")
        panel.set(xticks=[], yticks=range(len(models)), yticklabels=models, xlim=(0, 1.15 * max(ratios.values())))
        panel.set_title(work, loc="left", fontsize=10, fontweight="bold")
        panel.spines[["top", "right", "bottom"]].set_visible(False)
    figure.suptitle("regard's speed, as a multiple of CTranslate2's (the orange line)")
    figure.savefig(arguments.picture)


if __name__ == "__main__":
    main()
