import numpy as np
import pytest

import outvote as ov
from outvote.hough import ImplicitShapeModel


def cart(x, y, scale=1.0):
    """Fills a box of 48×32 at scale 1."""
    body = np.array([(4, 12), (14, 12), (18, 4), (32, 4), (36, 12), (44, 12), (44, 22), (4, 22)]) * scale + (x, y)
    return [body, *(ov.Circle((x + along * scale, y + 23 * scale), 6 * scale) for along in (13, 35))]


def picture(shapes, size, seed):
    random = np.random.default_rng(seed)
    clutter = [random.random(2) * size + random.normal(0, 12, (3, 2)) for _ in range(4 * (size[0] // 80) + 4)]
    return ov.synthetic.drawing([*clutter, *shapes], size, seed=seed)


SCENE = picture([*cart(12, 20), *cart(90, 40, 1.6)], (180, 110), 99)


@pytest.fixture(scope="module")
def model():
    positives = [picture(cart(0, 0), (48, 32), seed) for seed in range(20)]
    mask = ov.synthetic.drawing(cart(0, 0), (48, 32), noise=0) != 128
    negatives = [picture([], (100, 70), seed) for seed in range(20, 40)]
    return ImplicitShapeModel.train(positives, negatives, masks=[mask] * 20)


def test_objects_are_found_once_at_their_sizes(model):
    boxes = sorted(one.model.parameters.tolist() for one in model.detect(SCENE))
    assert np.array(boxes) == pytest.approx(np.array([(12, 20, 48, 32), (90, 40, 76.8, 51.2)]), abs=5)
    (found,) = model.detect(SCENE, scales=1)
    assert ((found.support > (12, 20)) & (found.support < (60, 52))).all() and len(found.support) > 10
    assert [model.detect(image) for image in (picture([], (180, 110), 98), np.zeros((90, 90)), SCENE[:3, :3])] == [
        []
    ] * 3


def test_the_figure_is_told_from_the_ground(model):
    truth = ov.synthetic.drawing([*cart(12, 20), *cart(90, 40, 1.6)], (180, 110), noise=0) != 128
    figure = model.figure_ground(SCENE) > 0.5
    assert (figure & truth).sum() / (figure | truth).sum() > 0.8


def test_a_saved_model_is_the_same(model, tmp_path):
    model.save(tmp_path / "carts")
    loaded = ImplicitShapeModel.load(tmp_path / "carts")
    assert [(one.model, one.score) for one in loaded.detect(SCENE)] == [
        (one.model, one.score) for one in model.detect(SCENE)
    ]
    assert (loaded.figure_ground(SCENE) == model.figure_ground(SCENE)).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"outvote_implicit_shape_model": 2}, "version 2"),
        ({"votes": np.zeros(3)}, "damaged"),
        ({"bias": None}, "pickled"),
    ],
)
def test_other_files_are_refused(model, tmp_path, change, message):
    model.save(tmp_path / "model.npz")
    np.savez(tmp_path / "other.npz", **{**np.load(tmp_path / "model.npz"), **change})
    with pytest.raises(ValueError, match=message):
        ImplicitShapeModel.load(tmp_path / "other.npz")


def test_bad_examples_are_refused():
    with pytest.raises(ValueError, match="0 negatives"):
        ImplicitShapeModel.train([SCENE], [])
    with pytest.raises(ValueError, match="too small"):
        ImplicitShapeModel.train([SCENE[:9, :9]], [SCENE])
    with pytest.raises(ValueError, match="one mask for each"):
        ImplicitShapeModel.train([SCENE], [SCENE], masks=[SCENE[:9]])
