import numpy as np
import pytest

from outvote.reconstruction import store
from outvote.reconstruction.store import Store, digest

KEY, ARRAYS = digest("a"), {"values": np.arange(500)}


def test_a_stage_is_computed_once(tmp_path):
    Store(tmp_path).remember("stage", KEY, lambda: ARRAYS)
    np.testing.assert_equal(Store(tmp_path).remember("stage", KEY, pytest.fail), ARRAYS)


@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[:-30], lambda b: b[:900] + b"\xff" + b[901:]])
def test_a_damaged_stage_is_not_read(tmp_path, damage):
    Store(tmp_path).save("stage", KEY, ARRAYS)
    (path,) = tmp_path.iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert Store(tmp_path).load("stage", KEY) is None


def test_pickles_and_other_versions_are_not_read(tmp_path):
    for arrays in ({"version": store.VERSION, "values": np.array([{}])}, {"version": store.VERSION + 1}):
        np.savez(tmp_path / f"stage-{KEY}.npz", **arrays)
        assert Store(tmp_path).load("stage", KEY) is None


def test_tidying_removes_only_outdated_stages(tmp_path):
    for stage, key in (("stage", digest("old")), ("later", KEY), ("stage", "notes")):
        Store(tmp_path).save(stage, key, ARRAYS)
    current = Store(tmp_path)
    current.save("stage", KEY, ARRAYS)
    current.tidy()
    assert {path.stem for path in tmp_path.iterdir()} == {f"stage-{KEY}", f"later-{KEY}", "stage-notes"}
