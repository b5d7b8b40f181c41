import importlib
import os
from pathlib import Path
from unittest import mock

import pytest


@pytest.fixture
def load(monkeypatch):
    """Imports a module of `benchmarks`, which is no package."""
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    with mock.patch.dict(os.environ):
        yield importlib.import_module
