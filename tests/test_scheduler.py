"""A sentence's result is its own, whoever else is running; and threads behave."""

import gc
import multiprocessing
import random
import threading
import time
import weakref
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import count, islice

import pytest
from harness import FLOAT_TARGETS, INT8_TARGETS, load_on
from sentences import sentences

import regard
from regard.backends.cpu.runner import CpuRunner
from regard.cores import quotas
from regard.decoding import crew, scheduler
from regard.decoding.batch import ROWS
from regard.decoding.scope import Scope
from regard.decoding.state import Request

T5 = "google-t5/t5-small"


@pytest.mark.parametrize("backend", [FLOAT_TARGETS[0], *INT8_TARGETS])
@pytest.mark.parametrize("beam", [1, 4])
def test_tokens_and_scores_are_identical_alone_in_any_batch_and_on_any_threads(backend, beam):
    prompts = [f"translate English to French: {sentence}" for sentence in sentences(4 if "emulated" in backend else 40)]
    options = {"beam": beam, "max_new_tokens": 30}
    alone = [load_on(T5, backend, 1).generate(prompt, **options) for prompt in prompts[:4]]
    for threads in (1, 2, 5):
        model = load_on(T5, backend, threads)
        assert model.generate(prompts, **options)[:4] == alone
        assert model.generate(prompts[3::-1], **options)[::-1] == alone
        assert model.generate(prompts[0], **options) == alone[0]


def test_many_callers_with_different_settings_each_get_their_own_result(zoo):
    """Also long enough that the cache is swept, and grows, many times."""
    rng = random.Random(0)
    calls = [
        (
            sentences(rng.choice([1, 3, 60]), seed),
            {"beam": rng.choice([1, 2, 7]), "min_new_tokens": rng.choice([0, 90]), "max_new_tokens": 100},
        )
        for seed in range(40)
    ]
    single, shared = load_on(zoo("t5"), INT8_TARGETS[0], 1), load_on(zoo("t5"), INT8_TARGETS[0], 4)
    expected = [[single.generate(prompt, **options) for prompt in prompts] for prompts, options in calls]
    with ThreadPoolExecutor(8) as callers:
        assert list(callers.map(lambda call: shared.generate(call[0], **call[1]), calls)) == expected


def test_a_short_job_overtakes_the_long_one_of_another_thread(zoo):
    model = load_on(zoo("t5"), INT8_TARGETS[0], 1)
    work, both_wait = scheduler.Scheduler(model.backend, 1), threading.Event()
    request = Request([5, 6, 7], replace(model.checkpoint.settings, beam=1, min_new_tokens=8), limit=8)
    long = work.submit([replace(request, listener=lambda _: both_wait.wait())] * 20 * ROWS)
    with ThreadPoolExecutor() as other:
        short = other.submit(work.submit, [request]).result()
    ahead = Future()
    short.add_done_callback(lambda _: ahead.set_result(len(long.answers)))
    both_wait.set()
    assert ahead.result(60) <= 2 * ROWS
    assert long.result(60) == short.result() * 20 * ROWS


def test_a_short_job_needs_no_step_of_the_long_one_if_there_are_several_threads(zoo):
    model = load_on(zoo("t5"), INT8_TARGETS[0], 2)
    work, go, held = scheduler.Scheduler(model.backend, 2), threading.Event(), threading.Semaphore(0)
    request = Request([5, 6, 7], replace(model.checkpoint.settings, beam=1, min_new_tokens=8), limit=8)
    long = work.submit([replace(request, listener=lambda _: (held.release(), go.wait(120)))] * 4 * ROWS)
    assert all(held.acquire(timeout=60) for _ in range(2))
    with ThreadPoolExecutor() as other:
        shorts = [other.submit(work.submit, [request]).result().result(60) for _ in range(3)]
    assert not long.answers
    go.set()
    assert long.result(60) == shorts[0] * 4 * ROWS


def test_cancelling_a_scope_stops_its_work_and_refuses_more(zoo):
    model = load_on(zoo("t5"), INT8_TARGETS[0], 1)
    work, scope, steps = scheduler.Scheduler(model.backend, 1), Scope(), count()
    request = Request([5, 6, 7], replace(model.checkpoint.settings, beam=1, min_new_tokens=50), limit=50)
    doomed = replace(request, listener=lambda _: (next(steps), scope.cancel()))
    with pytest.raises(CancelledError):
        scope.run(lambda: work.submit([doomed] * 20 * ROWS).result(60))
    assert len(work.submit([request]).result(60)) == 1
    assert next(steps) < 20 * ROWS
    for call in (model.generate, model.embed):
        with pytest.raises(CancelledError):
            scope.run(partial(call, "Too late."))


def test_long_sequences_agree_with_the_reference(zoo):
    prompt, options = " ".join(sentences(12)), {"min_new_tokens": 140, "max_new_tokens": 140}
    expected = load_on(zoo("flan"), "reference").generate(prompt, **options)
    actual = load_on(zoo("flan"), FLOAT_TARGETS[0]).generate(["Short.", prompt], **options)[1]
    assert (actual.token_ids, actual.score) == (expected.token_ids, pytest.approx(expected.score, rel=1e-4))


def translate_in_child(model, results):
    results.put(model.translate("The house is small.", to="de"))


@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_child_process_can_use_the_model(t5_small, method):
    expected, context = t5_small.translate("The house is small.", to="de"), multiprocessing.get_context(method)
    results = context.Queue()
    child = context.Process(target=translate_in_child, args=(t5_small, results))
    child.start()
    assert results.get(timeout=120) == expected == "Das Haus ist klein."
    child.join()


def test_a_stream_reads_only_a_little_ahead_and_stops_the_work_when_dropped(t5_small):
    numbers = count()
    stream = t5_small.translate_stream((f"The house has {number} windows." for number in numbers), to="de")
    assert list(islice(stream, 3, 4)) == ["Das Haus hat 3 Fenster."]
    stream.close()
    assert next(numbers) < 5000

    time.sleep(1)
    start = time.process_time()
    time.sleep(0.5)
    assert time.process_time() - start < 0.05


@pytest.mark.parametrize("method", ["__init__", "admit", "step"])
def test_a_failure_in_a_worker_reaches_the_caller_and_the_model_recovers(method, monkeypatch):
    t5_small = regard.load(T5, threads=2)

    def fail(*_):
        raise MemoryError

    with monkeypatch.context() as patch:
        patch.setattr(CpuRunner, method, fail)
        with pytest.raises(MemoryError):
            t5_small.translate(sentences(300), to="de")
    assert t5_small.translate("The house is small.", to="de") == "Das Haus ist klein."


def test_a_dropped_model_is_collected(zoo, monkeypatch):
    monkeypatch.setattr(crew, "IDLE_SECONDS", 0.01)
    model = regard.load(zoo("marian"))
    model.translate("Good morning.")
    backend = weakref.ref(model.backend)
    del model
    deadline = time.monotonic() + 10
    while backend() and time.monotonic() < deadline:
        gc.collect()
    assert backend() is None


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/", {"cpu.max": "150000 100000\n"}, [1.5]),
        ("0::/", {"cpu.max": "max 100000\n"}, []),
        ("0::/pods/one", {"pods/one/cpu.max": "max 100000", "pods/cpu.max": "100000 100000"}, [1.0]),
        (
            "4:cpu,cpuacct:/docker/x\n3:memory:/",
            {"cpu,cpuacct/cpu.cfs_quota_us": "200000\n", "cpu,cpuacct/cpu.cfs_period_us": "100000\n"},
            [2.0],
        ),
        ("4:cpu:/", {"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, []),
    ],
)
def test_container_limits(tmp_path, membership, files, expected):
    for name, content in {"membership": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    assert list(quotas(tmp_path, tmp_path / "membership")) == expected
