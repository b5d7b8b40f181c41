import numpy as np
import pytest
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure

import outvote as ov
from outvote.export.clips import color_of


def test_the_labels_of_a_depth_image_are_drawn_at_their_pixels():
    pixels = np.mgrid[:60, :40].reshape(2, -1).T[1:]
    points = np.column_stack([pixels, np.random.default_rng(0).normal(20.0 * (pixels[:, 0] >= 40), 0.01)])
    result = ov.segment(ov.Plane, points)
    image = ov.plot.segmentation(result, points, pixels=pixels, ax=Figure()).images[0].get_array()
    assert image.shape == (40, 60, 4)
    assert [tuple(image[5, column]) for column in (10, 50)] == [to_rgba(color_of(label)) for label in (0, 1)]
    assert image[0, 0, 3] == 0
    with pytest.raises(ValueError, match="a column and a row"):
        ov.plot.segmentation(result, points, pixels=pixels[1:], ax=Figure())
