import importlib.util
import os

import pytest

from outvote._jit import formula, shipped
from outvote._jit.kernels import Kernel

pytest.register_assert_rewrite("contract")


@pytest.fixture(autouse=True)
def skip_own_kernels_without_numba(monkeypatch):
    """A test that defines a kernel needs Numba. A kernel that the wheel lacks still fails."""
    compiled = Kernel._compiled

    def compiled_or_skipped(kernel, index):
        if not kernel.__module__.startswith("outvote.") and not importlib.util.find_spec("numba"):
            pytest.skip("needs Numba")
        return compiled(kernel, index)

    monkeypatch.setattr(Kernel, "_compiled", compiled_or_skipped)


@pytest.fixture(autouse=True)
def commands_and_examples_compile_nothing(monkeypatch, request):
    """With the wheel, only the page on writing a model may compile a formula."""
    is_users_view = request.path.parent.name == "cli" or request.path.name == "test_docs.py"
    if is_users_view and os.path.isdir(shipped.FOLDER) and "writing-a-model" not in request.node.name:
        monkeypatch.setattr(formula, "_compiled", lambda *_: pytest.fail("The wheel lacks this formula."))
