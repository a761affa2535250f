"""A run's loss and scores by step, as an SVG image for the model card."""

from collections.abc import Sequence

from regard.checkpoints.folder import Json

WIDTH, HEIGHT, MARGIN = 360, 240, 40
COLOURS = ("#2f6fde", "#d9730d")


def curves(history: Sequence[Json], scores: dict[str, str]) -> str:
    """`scores` gives the label for each key of a record that the second panel shows."""
    panels = [{"loss": "training loss", "valid_loss": "validation loss"}, scores]
    drawn = [f'<g transform="translate({WIDTH * at})">{_panel(history, each)}</g>' for at, each in enumerate(panels)]
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{2 * WIDTH}" height="{HEIGHT}" font-family="sans-serif" '
        f'font-size="12">\n<rect width="100%" height="100%" fill="white"/>\n{"".join(drawn)}</svg>\n'
    )


def _panel(history: Sequence[Json], labels: dict[str, str]) -> str:
    series = {key: [(record["step"], record[key]) for record in history if key in record] for key in labels}
    last, top = history[-1]["step"], 4 * (int(max((y for each in series.values() for _, y in each), default=0) / 4) + 1)

    def place(step: float, value: float) -> tuple[float, float]:
        x, y = step / last * (WIDTH - 1.5 * MARGIN), value / top * (HEIGHT - 2 * MARGIN)
        return round(MARGIN + x, 1), round(HEIGHT - MARGIN - y, 1)

    right, bottom = place(last, 0)
    parts = [f'<text x="{right}" y="{bottom + 18}" text-anchor="end">step {last:,}</text>']
    for value in range(0, top + 1, top // 4):
        left, y = place(0, value)
        parts += [f'<path d="M{left} {y}H{right}" stroke="#ddd"/>']
        parts += [f'<text x="{left - 6}" y="{y + 4}" text-anchor="end">{value}</text>']
    for index, ((key, points), colour) in enumerate(zip(series.items(), COLOURS, strict=False)):
        path = " ".join("{},{}".format(*place(*point)) for point in points[:1] + points)
        parts += [f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="2" stroke-linecap="round"/>']
        parts += [f'<text x="{MARGIN + 110 * index}" y="{MARGIN - 14}" fill="{colour}">{labels[key]}</text>']
    return "\n".join(parts) + "\n"
