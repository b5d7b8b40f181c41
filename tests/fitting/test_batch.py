import gc
import itertools
import os
import signal
import threading
import weakref
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
import pytest

import outvote as ov
from outvote.cli.app import run
from outvote.fitting import chunks, parallel

LINES = [ov.synthetic.line(40 + 7 * seed, seed=seed).data for seed in range(30)]


def bits(fit):
    return fit.status, fit.model, fit.residuals.tobytes(), fit.threshold, fit.iterations


@pytest.mark.parametrize("how", [{"workers": 1}, {"workers": 3}, {"executor": ThreadPoolExecutor(2), "chunk_size": 7}])
def test_results_equal_those_of_single_calls(how):
    fits = ov.fit_batch(ov.Line, LINES, seed=5, **how)
    assert list(map(bits, fits)) == [bits(ov.fit(ov.Line, *data, seed=5)) for data in LINES]


def test_a_problem_brings_its_own_family_and_options():
    (points,), (cloud,) = LINES[0], ov.synthetic.plane().data
    quality = np.arange(len(points))
    problems = [
        points,
        points.tolist(),
        ov.Problem(points, quality=quality, sigma=2),
        ov.Problem(cloud, family=ov.Plane),
    ]
    expected = [ov.fit(ov.Line, points, threshold=3)] * 2
    expected += [ov.fit(ov.Line, points, quality=quality, sigma=2), ov.fit(ov.Plane, cloud, threshold=3)]
    assert list(map(bits, ov.fit_batch(ov.Line, problems, threshold=3))) == list(map(bits, expected))


def test_one_bad_problem_loses_no_other():
    bad = [None, (LINES[0][0],) * 2, ([["a", "b"]],), ov.Problem(*LINES[0], treshold=1), ov.Problem(family="line")]
    fits = list(ov.fit_batch(ov.Line, [item for wrong in bad for item in (wrong, LINES[0])], workers=2))
    assert [fit.status for fit in fits] == ["invalid", "ok"] * len(bad)
    assert "treshold" in fits[6].reason and fits[6].model is None and not fits[6]


@pytest.mark.parametrize(
    "options", [{"treshold": 1}, {"sigma": -1}, {"method": "best"}, {"workers": 0}, {"executor": "dask"}]
)
def test_a_mistake_for_all_problems_raises_at_once(options):
    with pytest.raises((TypeError, ValueError), match=next(iter(options))):
        ov.fit_batch(ov.Line, LINES, **options)


def test_an_endless_stream_is_drawn_only_as_needed():
    counter = itertools.count()
    results = parallel.map_in_order(abs, counter, workers=2)
    assert list(itertools.islice(results, 20_000)) == list(range(20_000))
    assert next(counter) <= 20_000 + 2 * chunks.CHUNKS_PER_WORKER * chunks.LARGEST_CHUNK


def test_a_generator_may_use_one_buffer_again():
    clouds, buffer = [ov.synthetic.line(seed=seed).data[0] for seed in range(12)], np.empty((200, 2))
    stream = (np.copyto(buffer, cloud) or buffer for cloud in clouds)
    assert list(map(bits, ov.fit_batch(ov.Line, stream, workers=2))) == [bits(ov.fit(ov.Line, c)) for c in clouds]


@pytest.mark.parametrize("in_source", [False, True])
def test_an_exception_comes_after_the_results_before_it(in_source):
    items, seen = (1 / n for n in range(-9, 9)) if in_source else range(-9, 9), []
    with pytest.raises(ZeroDivisionError):
        for result in parallel.map_in_order(lambda n: 1 / n, items, workers=2, chunk_size=4):
            seen.append(result)
    assert len(seen) == 9


def test_a_cluster_survives_the_death_of_a_worker(tmp_path, capsys):
    distributed = pytest.importorskip("distributed")
    expected = [bits(ov.fit(ov.Line, *data)) for data in LINES]
    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**settings, local_directory=tmp_path) as cluster, cluster.get_client() as client:
        victim = min(client.run(os.getpid).values())
        problems = [*LINES * 20, (lambda: "cannot be fitted",)]
        fits = ov.fit_batch(ov.Line, problems, executor=client.get_executor(pure=False), chunk_size=5)
        results = list(itertools.islice(fits, 20))
        os.kill(victim, signal.SIGKILL)
        results += fits
        assert list(map(bits, results[:-1])) == expected * 20 and results[-1].status == "invalid"
        client.wait_for_workers(2, timeout=120)  # closing meanwhile waits on the new worker, and may time out

        np.save(path := tmp_path / "line.npy", LINES[0][0])
        assert run(["fit", "line", str(path), str(path), "--scheduler", cluster.scheduler_address]) == 0
        assert [bits(ov.export.from_json(line)) for line in capsys.readouterr().out.splitlines()] == expected[:1] * 2


def test_a_chunk_that_the_executor_loses_is_sent_again():
    class Forgetful(ThreadPoolExecutor):
        calls = itertools.count()

        def submit(self, *call):
            if next(self.calls) != 1:
                return super().submit(*call)
            (lost := Future()).set_exception(ConnectionError("the worker is gone"))
            return lost

    with Forgetful(2) as executor:
        fits = ov.fit_batch(ov.Line, LINES, executor=executor, chunk_size=2)
        assert list(map(bits, fits)) == [bits(ov.fit(ov.Line, *data)) for data in LINES]


def test_what_the_function_holds_is_freed_without_the_garbage_collector():
    values = np.arange(5)
    reference = weakref.ref(values)
    gc.disable()
    try:
        assert list(parallel.map_in_order(values.item, range(5), workers=2)) == [0, 1, 2, 3, 4]
        del values
        assert reference() is None
    finally:
        gc.enable()


def test_a_single_item_needs_no_thread():
    assert list(parallel.map_in_order(lambda _: threading.get_ident(), [0], workers=4)) == [threading.get_ident()]
    assert threading.get_ident() not in parallel.map_in_order(lambda _: threading.get_ident(), [0, 1], workers=4)
