import numpy as np
import pytest
from scipy import ndimage

import outvote as ov

HOOK = np.array([-30 - 35j, 28 - 30j, 32 - 8j, -6 - 10j, -4 + 14j, 20 + 20j, 12 + 38j, -34 + 30j])
POSES = [(90.3, 80.6, 37.4, 1.0), (290.7, 190.2, 251.8, 1.45), (110.5, 230.1, 359.2, 0.7)]


def hook(x, y, angle, scale):
    return (HOOK * scale * np.exp(1j * np.radians(angle)) + complex(x, y)).view(float).reshape(-1, 2)


PICTURE = ov.synthetic.drawing([hook(50, 50, 0, 1)], (101, 101), noise=0)


def scene(poses):
    random = np.random.default_rng(0)
    clutter = [random.random(2) * (400, 300) + random.normal(0, 30, (3, 2)) for _ in range(20)]
    return ov.synthetic.drawing([*clutter, *(hook(*pose) for pose in poses)], (400, 300))


SCENE = scene(POSES)


def errors(found, poses):
    assert len(found) == len(poses)
    models = sorted((one.model.parameters for one in found), key=lambda parameters: parameters[3])
    return abs((np.array(models) - sorted(poses, key=lambda pose: pose[3]) + 180) % 360 - 180).max(axis=0)


def test_every_copy_is_placed_exactly():
    template = ov.hough.ShapeTemplate(PICTURE)
    found = template.find(SCENE)
    assert (errors(found, POSES) < (0.15, 0.15, 0.2, 0.005)).all()
    outline = template.outline(found[0].model)
    assert np.median(np.linalg.norm(outline[:, None] - found[0].support, axis=2).min(axis=1)) < 0.6


def test_clutter_alone_has_no_copy():
    assert ov.hough.ShapeTemplate(PICTURE).find(scene([])) == []


def test_masks_and_edge_maps():
    x, y = np.rint(ov.hough.edges(PICTURE).points).astype(int).T
    edge_map = np.zeros(PICTURE.shape, bool)
    edge_map[y, x] = True
    for template, image in [(PICTURE > 174, 255 - SCENE), (edge_map, ov.hough.edges(SCENE).points)]:
        assert (errors(ov.hough.ShapeTemplate(template).find(image), POSES) < (0.5, 0.5, 0.7, 0.015)).all()


def test_ranges_choose_copies():
    template = ov.hough.ShapeTemplate(PICTURE)
    assert errors(template.find(SCENE, angles=(350, 10)), POSES[2:]).max() < 0.2
    assert errors(template.find(SCENE, scales=(1, 1)), POSES[:1]).max() < 0.2
    assert template.find(np.zeros((3, 3))) == []


def test_bad_input_is_refused():
    with pytest.raises(ValueError, match="no outline"):
        ov.hough.ShapeTemplate(np.zeros((40, 40)))
    with pytest.raises(ValueError, match="scales"):
        ov.hough.ShapeTemplate(PICTURE).find(SCENE, scales=(2, 1))


def test_two_sides_of_a_triangle_do_not_place_it():
    corners = np.array([(10, 30), (90, 10), (90, 50)])
    template = ov.hough.ShapeTemplate(ov.synthetic.drawing([corners], (101, 61), noise=0))
    assert template.find(ov.synthetic.drawing([(corners - (10, 30)) * 5 + (20, 80)], (240, 160))) == []
    assert len(template.find(ov.synthetic.drawing([corners + (20, 50)], (240, 160)))) == 1


@pytest.fixture(scope="module")
def photo():
    return ov.synthetic.render_views(1, size=(320, 240))[0].image[..., 1]


@pytest.mark.parametrize(("x", "y"), [(10, 20), (120, 70), (220, 30), (40, 140), (200, 150)])
def test_a_crop_finds_itself_in_any_range(photo, x, y):
    template = ov.hough.ShapeTemplate(photo[y : y + 80, x : x + 80])
    for ranges in {}, {"scales": (1, 1)}, {"scales": (0.97, 1), "angles": (-5, 0)}, {"angles": (0, 3)}:
        assert errors(template.find(photo, **ranges)[:1], [(x + 39.5, y + 39.5, 0, 1)]).max() < 0.1
    assert template.find(photo[::-1]) == []


@pytest.mark.parametrize("degrees", [33, 140, 251])
def test_a_crop_of_texture_is_found_turned(degrees):
    texture = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(240, 240)), 2)
    found = ov.hough.ShapeTemplate(texture[80:160, 80:160]).find(ndimage.rotate(texture, -degrees, reshape=False))
    assert errors(found, [(119.5, 119.5, degrees, 1)]).max() < 0.2


def test_a_large_soft_copy():
    large = ndimage.zoom(SCENE[120:280, 200:380], 6, float, order=1, grid_mode=True, mode="nearest")
    found = ov.hough.ShapeTemplate(PICTURE).find(large, scales=(4, 12))
    assert (errors(found, [(6 * 91.2 - 0.5, 6 * 70.7 - 0.5, 251.8, 6 * 1.45)]) < (1, 1, 0.2, 0.03)).all()


def fence(seed):
    """Upright slats of uneven width and shade, with some knots, before a plain wall."""
    random = np.random.default_rng(seed)
    shades = np.repeat(random.uniform(40, 215, 100), random.integers(3, 9, 100))[:300]
    image = np.where(np.arange(300)[:, None] < 150, shades, 128.0)
    image[:150] -= 80 * ndimage.binary_dilation(random.random((150, 300)) < 0.002, iterations=2)
    return ndimage.gaussian_filter(image, 0.7) + random.normal(0, 1, image.shape)


@pytest.mark.parametrize("seed", range(4))
def test_a_piece_of_one_fence_is_not_found_in_another(seed):
    template = ov.hough.ShapeTemplate(fence(seed)[40:100, 100:160])
    assert errors(template.find(fence(seed)), [(129.5, 69.5, 0, 1)]).max() < 0.3
    assert template.find(fence(seed + 10)) == []


@pytest.mark.parametrize("width", [3, 40])
def test_a_sixth_of_a_stroke_or_a_silhouette_may_be_hidden(width):
    def drawn(mask):
        return ndimage.gaussian_filter(100.0 * (mask & ~ndimage.binary_erosion(mask, iterations=width)), 0.7)

    picture = drawn(PICTURE > 174)
    image = np.pad(picture, 40)
    image[115:, 92:] = 0
    assert errors(ov.hough.ShapeTemplate(picture).find(image), [(90, 90, 0, 1)]).max() < 0.3
