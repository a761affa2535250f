"""What a run shows on stderr: a live line on a terminal, and a few plain ones anywhere."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from regard.checkpoints.folder import Json

SCORES = {"bleu": "BLEU", "chrf": "chrF", "accuracy": "accuracy"}  # a record has those of its objective, from 0 to 100


class Display:
    def __init__(self, quiet: bool) -> None:
        self._console = Console(stderr=True, quiet=quiet, markup=False, emoji=False, highlight=False, soft_wrap=True)
        columns = BarColumn(bar_width=None), TaskProgressColumn(), TextColumn("{task.description}", markup=False)
        live = self._console.is_terminal or self._console.is_jupyter
        self._bar = Progress(*columns, console=self._console, transient=True, refresh_per_second=2, disable=not live)
        self._task, self._score = self._bar.add_task("starting", total=1), ""

    @contextmanager
    def live(self) -> Iterator[None]:
        self._bar.start()
        try:
            yield
        finally:
            self._bar.live.stop()

    def say(self, text: str) -> None:
        self._console.print(text)

    def show(self, step: int, progress: float, loss: float, speed: float, left: float) -> None:
        status = f"step {step:,}  loss {loss:.2f}{self._score}  {speed:,.0f} tokens/s  {clock_time(left)} left"
        self._bar.update(self._task, completed=progress, description=status)

    def record(self, record: Json, left: float) -> None:
        if scores := [f"{name} {record[key]:4.1f}" for key, name in SCORES.items() if key in record]:
            self._score = f"  {scores[0]}"
            self.say(
                f"step {record['step']:>7,}  loss {record['loss']:5.2f}  validation: loss {record['valid_loss']:5.2f}, "
                f"{', '.join(scores)}  {record['tokens_per_second']:,.0f} tokens/s  {clock_time(left)} left"
            )


def clock_time(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}" if minutes >= 60 else f"{minutes}:{seconds:02}"
