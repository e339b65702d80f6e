"""Threading, fork safety, KeyboardInterrupt handling and progress reporting."""

import _thread
import concurrent.futures
import functools
import os
import threading

import numpy as np
import pytest
from helpers import run_python

import radc
from radc import _tuning
from radc._engine import threads
from radc._engine.threads import ExecutionContext, count_workers

VALUES = np.random.default_rng(0).standard_normal((2000, 300))
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and fork")


@pytest.fixture
def uncached_core_count():
    threads._count_cores.cache_clear()
    yield
    threads._count_cores.cache_clear()


@pytest.mark.usefixtures("uncached_core_count")
def test_core_count_is_reread_after_one_second_or_affinity_change(monkeypatch):
    core_counts = iter([8, 4, 2])
    monkeypatch.setattr("loky.cpu_count", lambda: next(core_counts))
    monkeypatch.setattr("time.monotonic", lambda: 100.0)
    assert (count_workers(-1), count_workers(-1)) == (8, 8)
    monkeypatch.setattr("time.monotonic", lambda: 101.0)
    assert count_workers(-1) == 4
    monkeypatch.setattr("os.process_cpu_count", lambda: 1000)
    assert count_workers(-1) == 2


@pytest.mark.usefixtures("uncached_core_count")
def test_worker_count_respects_environment_and_concurrent_contexts(monkeypatch):
    monkeypatch.setattr("loky.cpu_count", lambda: 8)
    for env_value, expected in [("", 8), ("3", 3), ("2,4", 2), ("99", 8), ("0", 8), ("many", 8)]:
        monkeypatch.setenv("OMP_NUM_THREADS", env_value)
        assert (count_workers(None), count_workers(-1), count_workers(5)) == (expected, 8, 5)
    with ExecutionContext(None) as first:
        assert (
            first.count_threads(1e9, 0),
            first.count_threads(1e4, 0),
            first.count_threads(1e9, _tuning.ALL_THREADS_BYTES),
        ) == (
            8,
            1,
            1,
        )
        with ExecutionContext(None) as second:
            assert first.count_threads(1e9, 0) == second.count_threads(1e9, 0) == 4


def test_expected_complexity_reserves_no_threads_during_callback():
    counts = []
    radc.expected_complexity(lambda rng: counts.append(len(threads._active_contexts)) or [[1]], axis=1, n_samples=1)
    assert counts == [0]


def test_joblib_workers_divide_cpu_count(monkeypatch):
    import joblib

    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)  # joblib workers would inherit it
    counts = joblib.Parallel(n_jobs=2)(joblib.delayed(count_workers)(None) for _ in range(2))
    assert max(counts) <= max(1, count_workers(-1) // 2)


def test_concurrent_calls_match_serial_results():
    expected = [radc.complexity(VALUES, axis=1, rng=seed).value for seed in range(6)]
    initial_thread_count = threading.active_count()
    with concurrent.futures.ThreadPoolExecutor(4) as executor:
        assert (
            list(executor.map(lambda seed: radc.complexity(VALUES, axis=1, rng=seed, workers=2).value, range(6)))
            == expected
        )
    assert threading.active_count() <= initial_thread_count


@posix_only
def test_call_succeeds_after_fork():
    code = """
        import os, numpy, radc
        values = numpy.random.default_rng(0).random((2000, 300))
        expected = radc.complexity(values, axis=1, rng=0, workers=2).value
        if os.fork() == 0:
            os._exit(radc.complexity(values, axis=1, rng=0, workers=2).value != expected)
        print(os.wait()[1])
    """
    assert run_python(code).stdout == "0\n"


@pytest.mark.parametrize(
    ("stage", "call"),
    [
        ("sampling", lambda **options: radc.complexity(VALUES, axis=1, **options)),
        (
            "sampling",
            lambda **options: radc.complexity(
                np.tile(VALUES[:7], (300, 1)), axis=1, absolute=True, rtol=0.01, **options
            ),
        ),
        ("sampling", lambda **options: radc.bounds(VALUES, axis=1, method="sign-flip", **options)),
        ("sampling", lambda **options: radc.oracle_complexity(lambda signs: abs(signs[:, 0]), 5, **options)),
        ("enumerating", lambda **options: radc.complexity(VALUES[:5, :5], axis=1, **options)),
        ("enumerating", lambda **options: radc.complexity(VALUES[:, :18], axis=1, **options)),
        ("enumerating", lambda **options: radc.complexity(VALUES[:, :22] > 0, axis=1, **options)),
        ("reading", lambda **options: radc.bounds(VALUES > 0, axis=1, method="union", **options)),
        (
            "simulating",
            lambda **options: radc.expected_complexity(lambda rng: VALUES[:5], axis=1, n_samples=3, **options),
        ),
    ],
)
def test_progress_reports_stage_and_completion(stage, call, capsys):
    call()
    assert capsys.readouterr().err == ""
    call(progress=True)
    last_update = capsys.readouterr().err.split("\r")[-1]
    assert last_update.startswith(f"{stage}: 100%")
    assert "<00:00" in last_update


def test_progress_completes_with_multiple_trees(monkeypatch, capsys):
    monkeypatch.setattr("radc._tuning.TREE_TILE_ROWS", 100)
    radc.complexity(VALUES[:, :10], axis=1, progress=True)
    assert capsys.readouterr().err.split("\r")[-1].startswith("enumerating: 100%")


@pytest.mark.parametrize("failing_task", [0, 1, 5])
def test_task_error_cancels_remaining_tasks(failing_task):
    started_tasks = []

    def run_task(task):
        started_tasks.append(task)
        if task == failing_task:
            raise KeyError(task)
        threading.Event().wait(0.002)

    with pytest.raises(KeyError), ExecutionContext(2) as context:
        context.map_in_order(run_task, range(1000), lambda _: 0, 2)
    assert len(started_tasks) <= failing_task + 2 * _tuning.MAX_PENDING_TASKS + 1


def test_map_in_order_preserves_order_across_threads():
    def run_task(task):
        threading.Event().wait(0.001 * (task % 3))
        return task, threading.get_ident()

    results = []
    with ExecutionContext(3) as context:
        context.map_in_order(run_task, range(60), results.append, 3)
    tasks, thread_ids = zip(*results, strict=True)
    assert tasks == tuple(range(60))
    assert len(set(thread_ids)) > 1


@pytest.mark.parametrize(
    "start_statement", ["threading.Thread(target=call_after_main).start()", "atexit.register(call_after_main)"]
)
def test_call_succeeds_after_main_thread_exits(start_statement):
    code = f"""
        import atexit, threading, numpy, radc
        values = numpy.random.default_rng(0).random((3000, 1000))
        def call_after_main():
            if threading.current_thread() is not threading.main_thread():
                threading.main_thread().join()
            for method in ("rademacher", "sign-flip"):
                print(radc.bounds(values, axis=1, value_range=(0, 1), method=method).mean.shape)
        {start_statement}
    """
    assert run_python(code).stdout == "(3000,)\n" * 2


@posix_only
@pytest.mark.parametrize("n_workers", [1, 2])
@pytest.mark.parametrize(
    "call",
    [
        "complexity(rng.random((5000, 40)), method='exact'",
        "complexity(rng.random((200_000, 40)), method='exact'",
        "complexity(rng.random((5000, 40)) < 0.5, method='exact', absolute=True",
        "complexity(rng.random((5000, 1000)), n_resamples=10**8",
        "complexity(numpy.broadcast_to(1.0, (3, 10**12))",
        "bounds(numpy.broadcast_to(1.0, (3, 10**12)), method='union', value_range=(0, 1)",
    ],
)
def test_keyboard_interrupt_cancels_long_call(call, n_workers):
    code = f"""
        import _thread, signal, time, numpy, radc
        rng = numpy.random.default_rng(0)
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.4)
        try:
            radc.{call}, axis=1, workers={n_workers})
        except KeyboardInterrupt:
            time.sleep(0.1)  # wait for threads that have signaled completion to exit
            print(_thread._count(), radc.complexity([[1, 1], [1, 2]], axis=1).value)
    """
    assert run_python(code).stdout == "0 0.25\n"


@posix_only
def test_random_interrupts_cause_no_deadlock_or_thread_leak():
    code = """
        import _thread, signal, time, numpy, radc
        rng = numpy.random.default_rng(0)
        matrices = rng.random((1500, 300)), rng.random((3, 100_000)), rng.random((300, 20))
        expected = [radc.complexity(values, axis=1, rng=0).value for values in matrices]
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        def run_until_interrupted(k):  # an interrupt can escape a try block that ends in a loop
            signal.setitimer(signal.ITIMER_REAL, rng.uniform(1e-5, 2e-3))
            while True:
                assert radc.complexity(matrices[k], axis=1, rng=0, workers=4).value == expected[k]
        for iteration in range(3000):
            try:
                run_until_interrupted(iteration % 3)
            except KeyboardInterrupt:
                pass
        time.sleep(0.2)
        print(_thread._count())
    """
    assert run_python(code).stdout == "0\n"


@pytest.mark.parametrize("shape", [(20_000, 300), (8, 400_000)])
@pytest.mark.parametrize("dtype", ["f8", ">f8"])
def test_large_matrix_uses_all_workers(shape, dtype, monkeypatch):
    thread_ids, start_new_thread = [], _thread.start_new_thread
    monkeypatch.setattr(_thread, "start_new_thread", lambda *args: thread_ids.append(start_new_thread(*args)))
    values = np.ones(shape, dtype)
    for call in (radc.complexity, functools.partial(radc.bounds, method="union", value_range=(0, 1))):
        for n_workers in (1, 3):
            thread_ids.clear()
            call(values, axis=1, workers=n_workers)
            assert len(thread_ids) == n_workers - 1


@posix_only
def test_stream_is_usable_after_fork_during_update():
    code = """
        import os, signal, numpy, radc
        stream = radc.Stream(functions="fixed-list", value_range=(0, 1))
        with stream._lock:
            if os.fork() == 0:
                signal.alarm(20)
                stream.update(numpy.eye(3), axis=1)
                os._exit(stream.complexity().n_points != 3)
        print(os.wait()[1])
    """
    assert run_python(code).stdout == "0\n"


def test_call_completes_when_worker_threads_never_run(monkeypatch):
    expected = radc.complexity(VALUES, axis=1, rng=0).value
    monkeypatch.setattr(_thread, "start_new_thread", lambda *args: None)
    for values in (VALUES, VALUES.astype(">f8")):
        assert radc.complexity(values, axis=1, rng=0, workers=3).value == pytest.approx(expected, rel=1e-12)


def test_loky_max_cpu_count_limits_workers(monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    assert (count_workers(None), count_workers(-1), count_workers(3)) == (1, 1, 3)
