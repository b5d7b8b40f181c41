import numpy as np
import pytest

import outvote as ov
from outvote.features.coarse_to_fine import impsac

SIZE = 480, 360


@pytest.fixture(scope="module")
def views():
    return ov.synthetic.render_views(2, size=SIZE)


def unturned(points):
    """From the pixels of `np.rot90(image)` to those of the image."""
    return np.column_stack([SIZE[0] - 1 - points[:, 1], points[:, 0]])


def test_a_turned_view_is_matched_where_plain_corners_fail(views):
    first, second = views[0].image, np.rot90(views[1].image)
    assert not ov.features.match_images(first, second, ov.Fundamental, features="corners")
    pair = impsac(first, second)
    assert pair and pair.counts["final"] > 2 * pair.counts["inliers"]
    misses = np.linalg.norm(views[1].project(views[0].unproject(pair.inliers.x1)) - unturned(pair.inliers.x2), axis=1)
    assert np.nanmedian(misses) < 0.5 and np.mean(misses < 2) > 0.8


def test_a_mere_turn_gives_a_homography_and_no_fundamental_matrix(views):
    image = views[0].image
    corners = np.array([[0.0, 0.0], [SIZE[0] - 1, SIZE[1] - 1]])
    assert np.allclose(unturned(impsac(image, np.rot90(image), ov.Homography).fit.model(corners)), corners, atol=0.2)
    assert impsac(image, np.rot90(image)).fit.status == "degenerate"


def test_unrelated_and_blank_images_have_no_model(views):
    noise = np.random.default_rng(0).integers(0, 256, (200, 200), np.uint8)
    for other in noise, np.zeros((5, 9), np.uint8):
        assert impsac(views[0].image, other).fit.status == "no_model"


def test_a_model_of_other_data_is_refused(views):
    with pytest.raises(TypeError, match="line"):
        impsac(views[0].image, views[1].image, ov.Line)
