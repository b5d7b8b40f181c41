import numpy as np
import pytest
from contract import Contract

import outvote as ov


class TestCone(Contract):
    make = staticmethod(ov.synthetic.cone)


class TestTorus(Contract):
    make = staticmethod(ov.synthetic.torus)


def revolved(radii, heights, angles):
    return np.column_stack([radii * np.cos(angles), radii * np.sin(angles), heights]) + (1, 2, 3)


def test_known_shapes_give_their_numbers():
    along, angles = np.random.default_rng(0).uniform(0.5, 4, (2, 300))
    cone = ov.fit(ov.Cone, revolved(along, -along * 3**0.5, angles)).model
    assert cone.parameters == pytest.approx([1, 2, 3, 0, 0, -1, 30], abs=1e-5)
    torus = ov.fit(ov.Torus, revolved(5 + 2 * np.cos(along), 2 * np.sin(along), angles)).model
    assert torus.parameters == pytest.approx([1, 2, 3, 0, 0, 1, 5, 2], abs=1e-5)


@pytest.mark.parametrize("kind", [ov.Cone, ov.Torus])
def test_simpler_shapes_and_noise_are_not_ok(kind):
    for scene in ov.synthetic.cylinder(400), ov.synthetic.plane(400), ov.synthetic.plane(outliers=1.0):
        assert not ov.fit(kind, *scene.data, max_iterations=3000)
