"""What a run chose and left out, in a few lines for the terminal and the model card."""

from pathlib import Path

from regard.corpora import Selection
from regard.training.display import clock_time
from regard.training.preparation import Material
from regard.training.recipe import Recipe
from regard.training.request import Request
from regard.training.team import Team
from regard.training.tokens import LONGEST

SMALL_CORPUS = 10_000  # pairs


def describe(
    request: Request,
    recipe: Recipe,
    selection: Selection,
    material: Material,
    languages: list[str | None],
    parameters: int,
    team: Team,
) -> list[str]:
    config, budget, count = material.checkpoint.config, recipe.budget, len(material.training)
    left_out = selection.left_out | {f"longer than {LONGEST} tokens": selection.count - count}
    reasons = ", ".join(f"{number:,} {reason}" for reason, number in left_out.items() if number)
    pair = " to ".join(code or "an unknown language" for code in languages) if any(languages) else "languages unknown"
    origin = f"{Path(request.model).name}, fine-tuned; " if request.model else ""
    cores = counted(team.threads * team.size, "thread") + (f" in {team.size} processes" if team.size > 1 else "")
    length = counted(budget.steps, "step") if budget.steps else counted(budget.minutes or 0, "minute")

    lines = [
        f"Corpus: {counted(count, 'pair')} to train on and {len(selection.validation):,} to validate, {pair}. "
        f"Left out: {reasons or 'none'}.",
        f"Model: {origin}{config.first.layers}+{config.last.layers} layers of width {config.d_model}, "
        f"{config.last.vocabulary:,} subwords, {parameters / 1e6:.1f} million parameters.",
        f"Method: {'Muon' if recipe.updates.muon else 'Adam'}, batches of {recipe.batch:,} tokens, "
        f"dropout {recipe.noise.dropout:.2g}, {str(team.dtype).removeprefix('torch.')} on {cores}.",
        f"Budget: {length}"
        + ("." if request.steps or request.minutes else ", since no --minutes or --steps was given."),
    ]
    if count < SMALL_CORPUS and not request.model:
        lines += ["The corpus is small, so expect a weak model. Fine-tuning one that is trained (-m) would do better."]
    if selection.validation_overlaps:
        lines += ["The validation set is also in the corpus, which flatters its scores."]
    return lines


def conclude(output: Path, steps: int, kept_step: int, seconds: float) -> str:
    kept = ""
    if kept_step != steps:
        kept = f" It has the weights of step {kept_step:,}, which validated better than the later ones."
    return f"Trained for {counted(steps, 'step')} in {clock_time(seconds)}. The model is in {output}.{kept}"


def counted(number: float, noun: str) -> str:
    return f"{number:,.10g} {noun}{'s' * (number != 1)}"
