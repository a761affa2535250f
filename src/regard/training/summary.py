"""What a run chose and left out, in a few lines for the terminal and the model card."""

from pathlib import Path

from regard.checkpoints.folder import Json
from regard.corpora import Selection
from regard.training.display import clock_time
from regard.training.preparation import Material
from regard.training.recipe import Recipe
from regard.training.request import Job
from regard.training.team import Team
from regard.training.tokens import longest

SMALL_CORPUS = 10_000  # pairs or texts


def describe(
    job: Job, recipe: Recipe, selection: Selection, material: Material, parameters: int, team: Team
) -> list[str]:
    lines = [
        _corpus(job, recipe, selection, material),
        _model(job, material, parameters),
        _method(recipe, team),
        _budget(job, recipe),
    ]
    if material.count < SMALL_CORPUS and not job.base:
        lines += ["The corpus is small, so expect a weak model. Fine-tuning one that is trained (-m) would do better."]
    if selection.validation_overlaps:
        lines += ["The validation set is also in the corpus, which flatters its scores."]
    return lines


def conclude(output: Path, result: Json, kept_step: int) -> str:
    text = f"Trained for {counted(result['steps'], 'step')} in {clock_time(result['seconds'])}."
    text += f" The model is in {output}."
    if kept_step == 0:
        return f"{text} Fine-tuning only made it validate worse, so its weights are unchanged."
    if kept_step != result["steps"]:
        return f"{text} It has the weights of step {kept_step:,}, which validated better than the later ones."
    return text


def counted(number: float, noun: str) -> str:
    return f"{number:,.10g} {noun}{'s' * (number != 1)}"


def _corpus(job: Job, recipe: Recipe, selection: Selection, material: Material) -> str:
    read = recipe.budget.pairs or selection.count
    left_out = selection.left_out | {"that the time wouldn't reach": selection.count - read}
    most, validating = longest(material.checkpoint), f"to train on and {len(selection.validation):,} to validate"
    if job.request.masked:
        cut = f", cut into {material.count:,} pieces of at most {most} tokens," if material.count > read else ""
        used = f"{counted(read, 'text')}{cut} {validating}"
    else:
        left_out[f"longer than {most} tokens"] = read - material.count
        pair = " to ".join(code or "an unknown language" for code in job.languages)
        used = f"{counted(material.count, 'pair')} {validating}, {pair if any(job.languages) else 'languages unknown'}"
    reasons = ", ".join(f"{number:,} {reason}" for reason, number in left_out.items() if number)
    return f"Corpus: {used}. Left out: {reasons or 'none'}."


def _model(job: Job, material: Material, parameters: int) -> str:
    config, origin = material.checkpoint.config, ""
    if job.base:  # only the last part of its name, since the model card gets published
        origin = f"{Path(job.base.name).resolve().name}, fine-tuned{' with a new head' * job.adds_head}; "
    layers = "+".join(str(stack.layers) for stack in config.stacks)
    return (
        f"Model: {origin}{layers} layers of width {config.d_model}, "
        f"{config.last.vocabulary:,} subwords, {parameters / 1e6:.1f} million parameters."
    )


def _method(recipe: Recipe, team: Team) -> str:
    hardware = counted(team.size, "GPU") if team.on_gpu else counted(team.threads * team.size, "thread")
    hardware += f" in {team.size} processes" if team.size > 1 else ""
    return (
        f"Method: {'Muon' if recipe.updates.muon else 'Adam'}, batches of {recipe.batch:,} tokens, "
        f"dropout {recipe.noise.dropout:.2g}, {str(team.dtype).removeprefix('torch.')} on {hardware}."
    )


def _budget(job: Job, recipe: Recipe) -> str:
    budget, given = recipe.budget, job.request.steps or job.request.minutes
    length = counted(budget.steps, "step") if budget.steps else counted(budget.minutes or 0, "minute")
    return f"Budget: {length}{'' if given else ', since no --minutes or --steps was given'}."
