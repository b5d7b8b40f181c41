"""The rules by which a benchmark is judged. A made-up clock stands in for time."""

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
    row, *notes = list(run.table([harness.Case("job", "size", clock.entrant(1, 1), peers, float, reason)], clock))[2:]
    assert row.endswith(ending)
    assert note in notes[-1] if note else not notes


def test_errors_and_times_are_averaged_over_fresh_inputs(modules, monkeypatch):
    (harness, _), clock = modules, Clock()
    monkeypatch.setattr(harness, "MOST_INPUTS", 3)
    case = harness.averaged(lambda seed: harness.Case("job", "size", clock.entrant(1 + seed, 10 * seed), error=float))
    ours = harness.measure(case, clock)["outvote"]
    assert (ours.milliseconds, ours.error) == pytest.approx((2, 10))
