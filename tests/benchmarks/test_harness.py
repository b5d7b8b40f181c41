"""The rules by which a benchmark is judged. A made-up clock stands in for time."""

import sys
from unittest import mock

import pytest


@pytest.fixture
def modules(load):
    return load("harness"), load("run")


class Clock:
    now = 0.0

    def __call__(self):
        return self.now

    def entrant(self, milliseconds, error):
        def run():
            self.now += milliseconds / 1e3
            return error

        return run


@pytest.mark.parametrize(
    ("peers", "reason", "ending", "note"),
    [
        ({"slow": (9, 1), "rough": (3, 8)}, "Unused.", "rough | 3 | 8 | 3.0× |  |", None),
        ({"slow": (9, 1), "wrong": (0.1, 50)}, "", "slow | 9 | 1 | 9.0× | 1 |", "set aside"),
        ({"wrong": (3, 50), "silent": (4, None)}, "", "wrong | 3 | 50 | 3.0× |  |", None),
        ({"close": (1.5, 1)}, "It checks more.", "close | 1.5 | 1 | 1.5× | 1 |", "It checks more."),
        ({"better": (9, 0.5)}, "", "better | 9 | 0.5 | 9.0× | 1 |", "no reason is given"),
    ],
)
def test_a_row_stands_beside_the_fastest_peer_that_does_the_job(modules, peers, reason, ending, note):
    (harness, run), clock = modules, Clock()
    peers = {name: clock.entrant(*peer) for name, peer in peers.items()}
    case = harness.Case("job", "size", clock.entrant(1, 1), peers, float, reason)
    _, row, *notes = run.table([case], [], clock)
    assert row.endswith(ending)
    assert note in notes[-1] if note else not notes


def test_errors_and_times_are_averaged_over_fresh_inputs(modules, monkeypatch):
    (harness, _), clock = modules, Clock()
    monkeypatch.setattr(harness, "MOST_INPUTS", 3)
    case = harness.averaged(lambda seed: harness.Case("job", "size", clock.entrant(1 + seed, 10 * seed), error=float))
    ours = harness.measure(case, clock)["outvote"]
    assert (ours.milliseconds, ours.error) == pytest.approx((2, 10))


def test_a_slow_peer_is_called_once_unless_it_imports(modules):
    (harness, _), clock = modules, Clock()
    slow = harness.Case("job", "size", lambda: None, {"slow": clock.entrant(5000, 1)})
    assert harness.measure(slow, clock)["slow"].milliseconds == 5000 and clock.now == 5

    def importing():
        clock.now += 0.001 if "a_peer" in sys.modules else 5
        sys.modules["a_peer"] = sys

    with mock.patch.dict(sys.modules):
        measured = harness.measure(harness.Case("job", "size", lambda: None, {"quick": importing}), clock)
    assert measured["quick"].milliseconds == pytest.approx(1)


def test_the_summary_counts_the_kept_suites_and_names_each_slower_row(modules, tmp_path):
    run, path = modules[1], tmp_path / "rows.json"
    reads = [run.Row("read", size, "NumPy", ratio, "It checks.") for size, ratio in [("S", 0.5), ("M", 0.99), ("L", 1)]]
    run.with_kept({"files": reads, "models": reads}, path)
    suites = run.with_kept({"models": [run.Row("fit", "S"), run.Row("fit", "L", "OpenCV", 2, "Unused.")]}, path)
    assert list(run.counts(suites))[2:] == [
        "| files | 3 | 3 | 0 | 2 | 0.99× |",
        "| models | 2 | 1 | 1 | 0 | 2.0× |",
        "| All | 5 | 4 | 1 | 2 | 0.99× |",
    ]
    assert list(run.slower_rows(suites))[2:] == ["| read | NumPy | S: 0.50×; M: 0.99× | 1 |", "", "1. It checks."]
