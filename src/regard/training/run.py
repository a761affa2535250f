"""One run from start to end: claim the folder, plan, prepare the text, train, and report."""

import logging
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from regard.backends.cpu import targets
from regard.backends.pytorch import fused
from regard.checkpoints.folder import Json
from regard.corpora import Selection, select
from regard.decoding.batch import compiled_search
from regard.errors import CheckpointError, InputError
from regard.native import library
from regard.training import summary
from regard.training.card import write_card
from regard.training.clock import Clock
from regard.training.display import Display
from regard.training.fresh import Fresh, WithFreshHead
from regard.training.keeper import Keeper
from regard.training.learner import Learner
from regard.training.loop import Loop
from regard.training.parameters import Parameters
from regard.training.planning import plan
from regard.training.preparation import Material, prepare
from regard.training.recipe import Recipe
from regard.training.request import Job
from regard.training.store import Run, Store
from regard.training.team import Team


def conduct(job: Job, team: Team, quiet: bool) -> Json:
    """Returns the run's result: its steps and seconds, and the verdicts before and after."""
    display = Display(quiet or not team.leads)
    with _claimed(job.output, team) as store:
        selection = select(job.corpus, job.validation)
        run = _begun(job, selection, store, team)
        if run.result:
            store.tidy()
            display.say(f"This run has already finished. Its model is in {job.output}.")
            return run.result

        with _compiling(job, team):
            material = prepare(job, run.recipe, selection, store, team.threads)
            parameters = _first_weights(job, material, team)
            choices = summary.describe(job, run.recipe, selection, material, len(parameters.values), team)
            display.say("\n".join(choices))

        with _loop(job, run.recipe, material, parameters, team, store, display) as loop:
            loop.run()
            result = team.from_leader(loop.result)

        if team.leads:
            write_card(job.output, job.languages, choices, result, loop.at.history, job.request.masked)
            store.write_run(replace(run, result=result))
            store.tidy()
            display.say(summary.conclude(job.output, result, loop.keeper.standing.kept_step))
        return result


@contextmanager
def _claimed(output: Path, team: Team) -> Iterator[Store]:
    """Processes other than the leader may be on other machines, and prepare the text for themselves."""
    if not team.leads:
        with TemporaryDirectory(prefix="regard-") as folder, Store(Path(folder)).held() as store:
            yield store
        return
    with Store(output).held() as store:
        try:
            yield store
        except (KeyboardInterrupt, SystemExit):
            model = f" The model so far is in {output}." if store.weights.exists() else ""
            logging.getLogger("regard").warning(f"Stopped.{model} Run the same command to go on.")
            raise


def _begun(job: Job, selection: Selection, store: Store, team: Team) -> Run:
    """The run that the folder holds, or else a new one."""
    identity = job.identity(selection)

    def begin() -> Run:
        if not (run := store.read_run(identity)):
            run = Run(identity, plan(job.request, selection, job.base, team))
            store.write_run(run)
        return run

    run = team.from_leader(begin)
    if differing := run.differences(identity):
        raise InputError(f"Process {team.rank} differs from the first in: {differing}. Give all the same files.")
    return run


def _compiling(job: Job, team: Team) -> AbstractContextManager[None]:
    """A first run's kernels are compiled side by side, while the text is prepared."""
    training = [] if team.on_gpu else [partial(fused.kernels, team.dtype)]
    validation = [] if job.request.masked else [targets.choose("int8").kernels, compiled_search]
    return library.meanwhile(*training, *validation)


def _first_weights(job: Job, material: Material, team: Team) -> Parameters:
    model = material.checkpoint
    fresh = Fresh(model.config, model.frozen_token, job.request.seed)
    initial = job.base.weights() if job.base else fresh
    if job.adds_head:
        initial = WithFreshHead(initial, fresh)
    parameters = Parameters(model.config, initial, team.device, team.dtype)
    if job.base and not parameters.values.sum().isfinite():
        raise CheckpointError(f"Some weights of {job.base.name} aren't numbers. Give another model with -m.")
    return parameters


@contextmanager
def _loop(
    job: Job, recipe: Recipe, material: Material, parameters: Parameters, team: Team, store: Store, display: Display
) -> Iterator[Loop]:
    model, clock = material.checkpoint, Clock(recipe.budget, job.started)
    kind = Learner
    if team.on_gpu:
        from regard.training.gpu_learner import GpuLearner  # PyTorch's compiler is slow to import

        kind = GpuLearner
    with closing(kind(model.config, parameters, recipe, model.frozen_token, team)) as learner, display.live():
        keeper = Keeper(material, recipe, learner, clock)
        yield Loop(recipe, material.shards, learner, keeper, team, store, clock, display)
