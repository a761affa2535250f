"""A page's table, coloured, in as many blocks of columns as the terminal's width takes."""

from collections.abc import Iterator

from rich import table as grids
from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from regard.explorer.page import Table

PALE, FULL = (244, 246, 250), (28, 78, 160)
NARROWEST = 3  # cells, for 100


def show(table: Table, console: Console) -> None:
    console.print(Text(f"{table.title}, in percent", "bold"))
    strongest = float(table.shares.max()) or 1
    for block in _blocks(table.columns, console.width - max(map(cell_len, table.rows)) - 2):
        grid = grids.Table("", box=None, padding=0, header_style="none")
        for column in block:
            grid.add_column(Text(f" {table.columns[column]:>{NARROWEST}} "), justify="right", no_wrap=True)
        for label, shares in zip(table.rows, table.shares[:, block].tolist(), strict=True):
            cells = (Text(f"{round(100 * share)}\xa0", _colours(share / strongest)) for share in shares)
            grid.add_row(Text(f"{label}  "), *cells)
        console.print(grid, "")


def _blocks(columns: list[str], room: int) -> Iterator[list[int]]:
    block: list[int] = []
    used = 0
    for column, label in enumerate(columns):
        width = cell_len(f" {label:>{NARROWEST}} ")
        if block and used + width > room:
            yield block
            block, used = [], 0
        block.append(column)
        used += width
    yield block


def _colours(strength: float) -> str:
    """Both are set, so that the terminal's own theme doesn't matter."""
    red, green, blue = (round(pale + (full - pale) * max(strength, 0)) for pale, full in zip(PALE, FULL, strict=True))
    return f"{'#ffffff' if strength > 0.75 else '#000000'} on rgb({red},{green},{blue})"
