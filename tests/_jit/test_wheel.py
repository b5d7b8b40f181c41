"""The library's code is all found, and in a wheel it is all there, for each target."""

import inspect
import os
import subprocess
import sys

import numpy as np
import pytest

from outvote._jit import shipped
from outvote._jit.targets import host, targets_for
from outvote._precompile import inventory
from outvote.consensus.contract import Family, NumPyFamily
from outvote.consensus.formulas.evaluator import _step_in_place

in_a_wheel = pytest.mark.skipif(not os.path.isdir(shipped.FOLDER), reason="needs the built wheel")


def run(code, folder, **variables):
    environment = os.environ | {"OUTVOTE_CACHE_DIR": str(folder)} | variables
    return subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)


def test_every_kernel_is_found_and_declares_its_signature():
    lines = [line.strip() for path in inventory.PACKAGE.rglob("*.py") for line in path.read_text("utf-8").splitlines()]
    assert len(inventory.kernels()) == lines.count("@kernel") + lines.count("@stage") > 100
    assert all(kernel.signatures for kernel in inventory.kernels())


def test_every_kind_of_family_is_found():
    found = set()
    for family in inventory.families():
        while family is not None:
            found.update(type(family).__mro__)
            family = family.simpler
    kinds = [Family]
    for kind in kinds:
        kinds += kind.__subclasses__()
    traced = {kind for kind in kinds if kind.__module__.startswith("outvote.") and not issubclass(kind, NumPyFamily)}
    assert traced <= found


def test_every_argument_that_shapes_a_family_has_an_example():
    models = [model for model in inventory.models() if hasattr(model, "given")]
    names = {name for model in models for name in inspect.signature(model.given).parameters}
    assert names - inventory.GIVEN.keys() == {"camera2"}  # which is like the first


@pytest.mark.parametrize(
    "wrong",
    [
        np.zeros((1, 4), np.float32),
        np.zeros((1, 4), np.int64),
        np.zeros((1, 4), np.dtype(float).newbyteorder()),
        np.zeros((1, 4), object),
        np.zeros(4),
        np.zeros((1, 4, 1)),
        np.zeros((1, 8))[:, ::2],
        np.zeros((4, 2)).T,
        np.frombuffer(bytes(32)).reshape(1, 4),
        [[0.0] * 4],
        None,
    ],
)
def test_a_kernel_of_the_library_refuses_a_wrong_array(wrong):
    _step_in_place(0, np.zeros(1), np.zeros((0, 4)), np.zeros((1, 4)))  # with no rows, it calls no formula
    with pytest.raises(TypeError, match="_step_in_place takes"):
        _step_in_place(0, np.zeros(1), np.zeros((0, 4)), wrong)


EVERYTHING = """
import sys
import numpy as np
import outvote as ov
from outvote.cli.app import run

assert run(["warmup"]) == 0
for generate in ov.synthetic.homography, ov.synthetic.relative_pose, ov.synthetic.cylinder, ov.synthetic.line:
    for rows in 37, 1003, 20_001:
        scene = generate(rows, outliers=0.3)
        fit = ov.fit(scene.family, *scene.data)
        assert fit and np.mean(fit.inliers == scene.inliers) > 0.9
texture = np.random.default_rng(0).integers(0, 256, (60, 207), np.uint8)
assert abs(np.nanmedian(ov.stereo.disparity(texture[:, :200], texture[:, 7:])) - 7) < 0.1
assert "numba" not in sys.modules
"""


@in_a_wheel
@pytest.mark.parametrize("target", targets_for(host().architecture), ids=lambda target: target.name)
def test_each_target_loads_whole_and_fits_with_nothing_compiled(target, tmp_path):
    if target.register_bytes > host().register_bytes:
        pytest.skip("needs another processor")
    done = run(EVERYTHING, tmp_path, OUTVOTE_TARGET=target.name)
    assert done.returncode == 0, done.stderr
    assert not list(tmp_path.iterdir())


FIT = "import outvote as ov; ov.fit(ov.Line, *ov.synthetic.line().data)"


@in_a_wheel
def test_a_fit_imports_nothing_slow_and_leaves_the_cache_alone(tmp_path):
    code = """if True:
        import sys, numpy as np, outvote as ov
        points = np.sin(np.arange(200.0) ** 2).reshape(-1, 2)
        assert ov.fit(ov.Homography, points, 2 * points)
        print(*{"scipy", "PIL", "click", "platformdirs", "outvote._jit.codegen", "llvmlite"} & sys.modules.keys())"""
    needs_llvm = (sys.platform, host().architecture) != ("linux", "x86_64")
    assert run(code, tmp_path).stdout == "llvmlite" * needs_llvm + "\n"


def test_an_unknown_target_is_refused(tmp_path):
    assert "this processor runs only" in run(FIT, tmp_path, OUTVOTE_TARGET="mmx").stderr


def test_with_neither_machine_code_nor_numba_the_error_says_what_to_do(tmp_path):
    bare = "import sys; sys.modules['numba'] = None; from outvote._jit import shipped; shipped.FOLDER = 'none'; "
    assert "outvote[compiler]" in run(bare + FIT, tmp_path).stderr
