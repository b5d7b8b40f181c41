"""Models as curves. They are told by their fields, so a user's model with the same fields is drawn too."""

from typing import Any

import numpy as np

from outvote.plot.canvas import MODEL, axes

TURN = np.linspace(0, 2 * np.pi, 121)
UNIT_CIRCLE = np.column_stack([np.cos(TURN), np.sin(TURN)])
WIRES = 7  # lines across a surface, which show its shape and leave its points visible
FAR = 3  # times the extent of the points; a farther vanishing point would shrink them to a dot


def model(model: Any, points: Any, *, ax: Any = None, color: Any = MODEL) -> Any:
    """Draw a point, line, plane, curve or surface. One that has no end reaches as far as `points` do."""
    points = np.asarray(points, float)
    points = points[np.isfinite(points).all(axis=1)]
    ax = axes(ax, projection="3d" if points.shape[1] > 2 else None)
    for curve in _curves(model, points) if len(points) else []:
        style = {"marker": "+", "markersize": 14} if len(curve) == 1 else {}
        columns = curve.T[: 3 if ax.name == "3d" else 2]
        ax.plot(*columns, color=color, linewidth=1.5 if len(columns) == 2 else 0.8, zorder=3, **style)
    return ax


def _curves(model: Any, points: np.ndarray) -> list[np.ndarray]:
    width = points.shape[1]
    match model:
        case object(position=position):  # a vanishing point, if it is near
            return (
                [position[None]]
                if np.abs(position - points.mean(axis=0)).max() < FAR * np.ptp(points, axis=0).max()
                else []
            )
        case object(point=point, direction=direction, radius=radius):
            heights = (_spaced(_span(point, direction, points)) - point) @ direction
            return _revolved(point, direction, np.full(WIRES, radius), heights)
        case object(point=point, direction=direction) if len(point) == width:
            return [_span(point, direction, points)]
        case object(apex=apex, direction=direction, half_angle=half_angle):
            heights = (_spaced(_span(apex, direction, points)) - apex) @ direction
            return _revolved(apex, direction, heights * np.tan(np.radians(half_angle)), heights)
        case object(center=center, axis=axis, major_radius=major, minor_radius=minor):
            outward, upward = minor * UNIT_CIRCLE.T
            return _revolved(center, axis, major + outward, upward)
        case object(center=center, radius=radius, normal=normal):
            return [center + radius * UNIT_CIRCLE @ _across(normal)]
        case object(center=center, radius=radius) if width == 3:
            rings = [np.c_[np.sin(angle) * UNIT_CIRCLE, np.full(len(TURN), np.cos(angle))] for angle in TURN[10:60:10]]
            return [center + radius * ring[:, order] for ring in rings for order in ([0, 1, 2], [2, 0, 1])]
        case object(center=center, radius=radius) if width == 2:
            return [center + radius * UNIT_CIRCLE]
        case object(center=center, axes=semi_axes):
            return [center + UNIT_CIRCLE @ semi_axes]
        case object(center=center) if len(center) == width > 1:
            return [center[None]]
        case object(normal=normal, offset=offset) if width in (2, 3):
            return _grid(normal, offset, points)
        case object(coefficients=_, __call__=predict) if width == 2:
            x = np.linspace(points[:, 0].min(), points[:, 0].max(), 200)
            return [np.column_stack([x, np.ravel(predict(x[:, None]))])]
        case object(matrix=matrix) if width == 2:
            return _conic(matrix, points)
    return []


def _across(direction: np.ndarray) -> np.ndarray:
    """Give unit vectors at right angles to a direction and to one another."""
    return np.linalg.svd([direction])[2][1:]


def _revolved(origin: np.ndarray, axis: np.ndarray, radii: np.ndarray, heights: np.ndarray) -> list[np.ndarray]:
    """Give parallels and meridians of the surface that a profile sweeps around an axis."""
    mesh = origin + radii[:, None, None] * (UNIT_CIRCLE @ _across(axis)) + heights[:, None, None] * axis
    return [*mesh[:: len(mesh) // (WIRES - 1)], *mesh[:, :-1:20].swapaxes(0, 1)]


def _span(point: np.ndarray, direction: np.ndarray, points: np.ndarray) -> np.ndarray:
    along = (points - point) @ direction
    return point + np.outer([along.min(), along.max()], direction)


def _spaced(ends: np.ndarray) -> np.ndarray:
    return np.linspace(ends[0], ends[1], WIRES)


def _grid(normal: np.ndarray, offset: float, points: np.ndarray) -> list[np.ndarray]:
    """Give grid lines along the points' principal axes within the plane."""
    within, middle = _across(normal), points.mean(axis=0)
    middle -= (middle @ normal + offset) * normal
    flat = (points - middle) @ within.T
    first, *others = np.linalg.eigh(flat.T @ flat)[1].T @ within
    if not others:
        return [_span(middle, first, points)]
    return [
        _span(start, along, points)
        for along, across in ((first, others[0]), (others[0], first))
        for start in _spaced(_span(middle, across, points))
    ]


def _conic(matrix: np.ndarray, points: np.ndarray) -> list[np.ndarray]:
    from contourpy import contour_generator  # comes with Matplotlib

    margin = 0.1 * np.ptp(points, axis=0).max()
    x, y = np.meshgrid(*np.linspace(points.min(axis=0) - margin, points.max(axis=0) + margin, 200).T)
    rays = np.stack([x, y, np.ones_like(x)], axis=-1)
    return list(contour_generator(x, y, np.sum(rays @ matrix * rays, axis=-1)).lines(0.0))  # type: ignore[arg-type]
