"""One run from start to end: claim the folder, plan, prepare the text, train, and report."""

from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from regard.backends.cpu import targets
from regard.backends.pytorch import fused
from regard.checkpoints import Checkpoint
from regard.checkpoints.folder import Json
from regard.corpora import Corpus, select
from regard.decoding.batch import compiled_search
from regard.native import library
from regard.training import summary
from regard.training.batches import Shards
from regard.training.card import write_card
from regard.training.clock import Clock
from regard.training.display import Display
from regard.training.keeper import Keeper
from regard.training.learner import Learner
from regard.training.loop import Loop
from regard.training.parameters import Fresh, Parameters
from regard.training.planning import plan
from regard.training.preparation import prepare
from regard.training.recipe import Noise, Recipe
from regard.training.request import Request
from regard.training.store import Store
from regard.training.team import Team


def conduct(
    request: Request,
    corpus: Corpus,
    validation: Corpus | None,
    base: Checkpoint | None,
    output: Path,
    team: Team,
    started: float,
    quiet: bool,
) -> Json:
    """Returns the run's result: its steps and seconds, and the verdicts before and after."""
    display = Display(quiet or not team.leads)
    with _place(output, team) as store, store.held():
        selection, languages = select(corpus, validation), [corpus.source, corpus.to]
        identity = asdict(request) | {"corpus": selection.fingerprint, "languages": languages}
        run = team.from_leader(store.read_run(identity))
        if run and "result" in run:
            display.say(f"This run has already finished. Its model is in {output}.")
            store.tidy()
            return dict(run["result"])

        recipe = team.from_leader(Recipe.from_json(run["recipe"]) if run else plan(request, selection, base, team))
        run = {"identity": identity, "recipe": asdict(recipe)}
        store.write_run(run)
        with _compiling(team):
            material = prepare(store, recipe, selection, base, *languages)
            checkpoint, config = material.checkpoint, material.checkpoint.config
            initial = base.weights() if base else Fresh(config, checkpoint.frozen_token, request.seed)
            parameters = Parameters(config, initial, team.device, team.dtype)
            chosen = summary.describe(request, recipe, selection, material, languages, len(parameters.values), team)
            display.say("\n".join(chosen))

        clock, size = Clock(recipe.budget, started), recipe.batch // recipe.shards
        shards = Shards(material.training, size, material.spelling, recipe.noise, request.seed)
        held_out = list(Shards(material.validation, size, material.spelling, Noise(), 0))
        keeper = Keeper(checkpoint, recipe, selection.validation, held_out, team.threads, clock)
        with closing(Learner(config, parameters, recipe, checkpoint.frozen_token, team)) as learner, display.live():
            loop = Loop(recipe, shards, learner, keeper, team, store, clock, display)
            loop.run()
            verdicts = {"before": keeper.standing.before, "after": keeper.finish(learner) if team.leads else None}

        result = team.from_leader({"steps": loop.at.step, "seconds": clock.seconds} | verdicts)
        if team.leads:
            write_card(output, languages, chosen, result, loop.at.history)
            store.write_run(run | {"result": result})
            store.tidy()
            display.say(summary.conclude(output, loop.at.step, keeper.standing.kept_step, clock.seconds))
        return result


@contextmanager
def _place(output: Path, team: Team) -> Iterator[Store]:
    """Processes other than the leader may be on other machines, and prepare the text for themselves."""
    if team.leads:
        yield Store(output)
    else:
        with TemporaryDirectory(prefix="regard-") as folder:
            yield Store(Path(folder))


@contextmanager
def _compiling(team: Team) -> Iterator[None]:
    """A first run's kernels are compiled side by side, while the text is prepared."""
    with ThreadPoolExecutor() as pool:
        engine = pool.submit(library.load, targets.choose("int8").build, "the int8 kernels")
        tasks: list[Future[Any]] = [engine, pool.submit(fused.kernels, team.dtype), pool.submit(compiled_search)]
        yield
        for task in tasks:
            task.result()
