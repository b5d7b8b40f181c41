import numpy as np
from contract import Contract

import outvote as ov


class TestContract(Contract):
    make = staticmethod(ov.synthetic.homography_pair)


def test_maps_into_both_images():
    scene = ov.synthetic.homography_pair()
    mapped = ov.fit(ov.HomographyPair, *scene.data).model(scene.exact[0])
    assert np.median(np.abs(np.subtract(mapped, scene.exact[1:]))) < 0.2


def test_matches_on_a_line_are_degenerate():
    x1 = np.linspace((0, 100), (1000, 600), 100)
    data = np.random.default_rng(0).normal([x1, *ov.synthetic.homography_pair().model(x1)], 0.5)
    assert ov.fit(ov.HomographyPair, *data).status == "degenerate"
