import numpy as np
import pytest
from matplotlib.figure import Figure

import outvote as ov
from outvote.cli.given import model_names


def true_fit(scene):
    """A fit that needs no compiling."""
    residuals = np.where(scene.inliers, np.linspace(0, 1, len(scene.inliers)), 50.0)
    return ov.Fit("ok", "It fits $^.", scene.model, residuals, 1.0, 0.3, 1, 1.0)


@pytest.mark.parametrize("name", model_names())
def test_every_model_is_drawn_with_its_inliers_apart(tmp_path, name):
    scene = getattr(ov.synthetic, name.replace("-", "_"))(100, outliers=0.3)
    with ov.plot.figure(tmp_path / "a.png", dpi=20) as figure:
        ov.plot.overview(true_fit(scene), *scene.data, figure=figure)
    dots = {line.get_label(): len(line.get_xdata()) for line in figure.axes[0].lines if line.get_label()[0] != "_"}
    assert dots == {"70 inliers": 70, "30 outliers": 30}


@pytest.mark.parametrize(
    ("name", "shape"),
    [("line", {}), ("line", {"dimension": 3}), ("plane", {}), ("circle", {}), ("circle", {"dimension": 3})]
    + [("sphere", {}), ("ellipse", {}), ("conic", {})],
)
def test_an_outline_runs_through_the_exact_points(name, shape):
    from scipy.spatial import KDTree

    scene = getattr(ov.synthetic, name)(20_000, **shape)
    (exact,), solid = scene.exact, scene.exact[0].shape[1] == 3
    ax = ov.plot.model(scene.model, exact, ax=Figure().add_subplot(projection="3d" if solid else None))
    corners = np.vstack([np.transpose(line.get_data_3d() if solid else line.get_data()) for line in ax.lines])
    if name == "plane":
        assert np.abs(corners @ scene.model.normal + scene.model.offset).max() < 1e-9
    else:
        assert np.median(KDTree(exact).query(corners)[0]) < 0.01 * np.ptp(exact, axis=0).max()


def meridian(points, origin, axis):
    return np.linalg.norm(np.cross(points - origin, axis), axis=1), (points - origin) @ axis


OFF_SURFACE = {
    "cylinder": lambda m, points: meridian(points, m.point, m.direction)[0] - m.radius,
    "cone": lambda m, points: np.degrees(np.arctan2(*meridian(points, m.apex, m.direction))) - m.half_angle,
    "torus": lambda m, points: (
        np.hypot(*np.subtract(meridian(points, m.center, m.axis), [[m.major_radius], [0]])) - m.minor_radius
    ),
}


@pytest.mark.parametrize("name", OFF_SURFACE)
def test_the_wires_of_a_surface_lie_on_it_and_reach_all_its_points(name):
    scene = getattr(ov.synthetic, name)(2000)
    ax = ov.plot.model(scene.model, scene.exact[0], ax=Figure().add_subplot(projection="3d"))
    corners = np.vstack([np.transpose(line.get_data_3d()) for line in ax.lines])
    assert np.abs(OFF_SURFACE[name](scene.model, corners)).max() < 1e-6
    assert (np.ptp(corners, axis=0) > 0.9 * np.ptp(scene.exact[0], axis=0)).all()


def test_the_histogram_parts_at_the_threshold():
    fit = ov.Fit("ok", "", None, np.array([0, 1e-9, 0.5, 2.0, 2.01, 1e30, np.inf]), 2.0, 1.0, 1, 1.0)
    ax = ov.plot.residuals(fit, ax=Figure().add_subplot())
    assert [patch.get_data().values.sum() for patch in ax.patches] == [4, 2] and ax.lines[0].get_xdata()[0] == 2


@pytest.mark.parametrize("points", [np.empty((0, 2)), np.full((3, 2), np.nan), np.ones((3, 2)), np.ones((2, 3))])
def test_no_model_still_gives_a_picture(tmp_path, points):
    with ov.plot.figure(tmp_path / "a.svg") as figure:
        ov.plot.overview(ov.fit(ov.Line, points), points, figure=figure)
    assert "No line" in (tmp_path / "a.svg").read_text()


def test_a_wild_value_does_not_shrink_the_rest():
    scene = ov.synthetic.line()
    scene.data[0][np.argmin(scene.inliers)] = 1e30
    assert ov.plot.fit(true_fit(scene), *scene.data, ax=Figure().add_subplot()).get_xlim()[1] < 2000
