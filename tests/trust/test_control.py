import contextlib
import gc
import multiprocessing
import signal
import subprocess
import sys
import threading
import tracemalloc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from situations import GENERATORS, structureless

import outvote as ov
from outvote._jit import Struct
from outvote.consensus import pool
from outvote.consensus.estimator import Estimator
from outvote.consensus.state import FamilyCode


def solve(index):
    scene = GENERATORS[index % 4](50 + 400 * index, outliers=0.5, seed=index)
    return ov.fit(scene.family, *scene.data, seed=index).residuals.tobytes()


def test_threads_change_no_bit():
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(solve, range(24))) == [solve(index) for index in reversed(range(24))][::-1]


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_a_forked_process_can_fit():
    expected = [solve(index) for index in range(4)]
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.map(solve, range(4)) == expected


def test_the_time_limit_ends_an_endless_search():
    fit = ov.fit(ov.Fundamental, *structureless(ov.Fundamental, 500, False, 0), max_iterations=10**12, time_limit=0.05)
    assert fit.status == "no_model" and fit.iterations < 10**8


@pytest.mark.skipif(sys.platform == "win32", reason="sends a signal")
def test_ctrl_c_ends_an_endless_search():
    data = structureless(ov.Fundamental, 500, False, 0)
    ov.fit(ov.Fundamental, *data)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.05, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        ov.fit(ov.Fundamental, *data, max_iterations=10**12)
    signal.signal(signal.SIGINT, handler)


def test_all_rows_of_a_large_input_count_and_none_is_copied():
    scene = ov.synthetic.plane(500_000)
    ov.fit(ov.Plane, scene.data[0][:20_000])
    tracemalloc.start()
    fit = ov.fit(ov.Plane, *scene.data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < scene.data[0].nbytes
    assert np.abs(scene.exact[0] @ fit.model.normal + fit.model.offset).mean() < 4 * 350_000**-0.5


def test_importing_and_help_load_no_machine_code():
    code = "import sys, outvote.cli.app as a; a.run(['--help']); sys.exit('outvote._jit' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def soil(state, filler):
    """Overwrite all that a fit is expected to set before it reads it."""
    for name, kind in type(state).__annotations__.items():
        value = getattr(state, name)
        if isinstance(value, np.ndarray):
            value.view(np.uint8)[...] = filler
        elif isinstance(value, Struct) and kind is not FamilyCode:
            soil(value, filler)
        elif isinstance(value, (int, float)) and name != "needs_known":
            setattr(state, name, np.frombuffer(bytes([filler]) * 8, kind)[0].item())


@pytest.mark.parametrize("filler", [0x3F, 0x40, 0xFF])
def test_what_a_workspace_held_before_changes_no_bit(filler, monkeypatch):
    def results():
        for index in range(24):
            make = [*GENERATORS, ov.synthetic.relative_pose, ov.synthetic.regression][index % 6]
            scene = make(30 + 20 * index, outliers=[0.3, 0.7, 1.0, 0.0][index // 6], seed=index)
            fit = ov.fit(scene.family, *scene.data)
            yield fit.reason, fit.residuals.tobytes(), fit.confidence, np.asarray(fit.covariance, float).tobytes()

    def borrow_soiled(*arguments, borrow=pool.borrow):
        workspace, shelf = borrow(*arguments)
        soil(workspace, filler)
        return workspace, shelf

    clean = list(results())
    monkeypatch.setattr(pool, "borrow", borrow_soiled)
    assert list(results()) == clean


def test_few_workspaces_outlive_many_fits_at_once():
    data = ov.synthetic.plane(3000).data
    ov.fit(ov.Plane, *data)
    tracemalloc.start()
    with contextlib.ExitStack() as stack:
        for _ in range(pool.SHELF_LENGTH + 40):
            stack.enter_context(Estimator(ov.Plane.family, data))
        during = tracemalloc.get_traced_memory()[0]
    after = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    each = during / (pool.SHELF_LENGTH + 39)
    assert each < 8e6 and after < (pool.SHELF_LENGTH + 1) * each


def test_the_first_fits_of_a_process_may_come_from_many_threads():
    code = """
import outvote as ov
for rows in (100, 9000):
    scenes = [ov.synthetic.line(rows, seed=seed).data for seed in range(8)]
    print(*{fit.status for fit in ov.fit_batch(ov.Line, scenes, workers=8, chunk_size=1)})
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["ok", "ok"]


def test_a_fit_with_a_named_method_lets_go_of_the_callers_array():
    points = ov.synthetic.line().data[0].copy()
    ov.fit(ov.Line, points.copy(), method="msac")
    gc.disable()
    try:
        ov.fit(ov.Line, points, method="msac")
        reference, points = weakref.ref(points), None
        assert reference() is None
    finally:
        gc.enable()
