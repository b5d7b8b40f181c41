"""This module is the Levenberg-Marquardt loop for problems solved in NumPy, such as those with many cameras."""

from collections.abc import Callable
from typing import Protocol, TypeVar

State = TypeVar("State")

# Damping is a share of the normal matrix's diagonal. It starts low, since callers start near the minimum.
FIRST_DAMPING = 1e-5
# This much keeps the normal matrix regular where the data leave the frame free.
LEAST_DAMPING = 1e-10
# Steps under more damping than this are too short to matter.
MOST_DAMPING = 1e3
# The damping is divided by this after a step that lowers the cost (Marquardt 1963).
AFTER_SUCCESS = 10.0
# It is multiplied by this after a step that does not. That is more, since each failure costs a whole solve.
AFTER_FAILURE = 30.0


class LeastSquares(Protocol[State]):
    """A least-squares problem supplies its cost and its damped Gauss-Newton step."""

    def cost(self, state: State) -> float:
        """Return the sum of the losses of all residuals."""

    def linearize(self, state: State) -> Callable[[float], State]:
        """Return the function from a damping to the state after the Gauss-Newton step with that damping."""


def minimize(problem: LeastSquares[State], state: State, most_steps: int, least_gain: float) -> State:
    """Return the state of lowest cost. The search ends when a step changes the cost by under `least_gain` of it."""
    cost, damping, step = problem.cost(state), FIRST_DAMPING, None
    for _ in range(most_steps):
        step = step or problem.linearize(state)
        moved = step(damping)
        gain = cost - problem.cost(moved)
        if gain > 0:
            state, cost, step = moved, cost - gain, None
            damping = max(damping / AFTER_SUCCESS, LEAST_DAMPING)
        else:
            damping *= AFTER_FAILURE
        if abs(gain) <= least_gain * cost or damping > MOST_DAMPING:
            break
    return state
