import numpy as np

from outvote._jit import Formula, Variables
from outvote.numerics.conics import intersect_conics


def test_ellipses_meet_in_four_two_or_no_points():
    formula = Formula(dict(enumerate(np.ravel(intersect_conics(*Variables.column(18).reshape(2, 3, 3))))))
    circle, shifted = np.diag([1.0, 1, -1]), np.array([[1.0, 0, -1], [0, 1, 0], [-1, 0, 0]])
    x, y = np.sqrt([0.8, 0.2])
    for other, expected in [
        (np.diag([0.25, 4, -1]), [(-x, -y), (-x, y), (x, -y), (x, y)]),
        (shifted, [(0.5, -(0.75**0.5)), (0.5, 0.75**0.5)]),
        (np.diag([2.0, 3, -1]), []),
    ]:
        points = formula(np.append(circle, other)[:, None]).reshape(4, 3)
        points = points[np.isfinite(points[:, 0])]
        assert len(points) == len(expected)
        assert np.allclose(sorted((points[:, :2] / points[:, 2:]).round(9).tolist()), expected)
