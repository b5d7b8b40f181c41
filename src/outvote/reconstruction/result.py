"""What a reconstruction returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from outvote.geometry.cameras import Camera
from outvote.models.transforms.similarity import Similarity
from outvote.reconstruction.patch import Patch
from outvote.reconstruction.world.geodesy import Georeference

# The most pixels of a depth map, at each level of detail. Time goes with their number.
DETAILS = {"low": 200_000, "medium": 800_000, "high": 3_200_000, "full": float("inf")}

Status = Literal["ok", "inconsistent", "no_parallax", "no_model"]


@dataclass(frozen=True, eq=False)
class View:
    """An image with its pose: `X_camera = rotation @ X_world + translation`.

    Attributes:
        size: Width and height, of the image turned upright.
        camera: Equal for views taken with one lens.
        pixels: Where the image shows points of the sparse cloud.
        points: For each of `pixels`, the row of that cloud.
        key_frame: Whether it shaped the model. Other frames were placed against the finished one.
        orientation: EXIF's code for how the file's pixels are turned upright; 1 if they are stored so.
    """

    name: str
    size: tuple[int, int]
    camera: Camera
    rotation: np.ndarray
    translation: np.ndarray
    pixels: np.ndarray = field(repr=False)
    points: np.ndarray = field(repr=False)
    key_frame: bool = True
    orientation: int = 1

    @property
    def center(self) -> np.ndarray:
        """Where the camera stood."""
        return -self.translation @ self.rotation

    def to_camera(self, points: np.ndarray) -> np.ndarray:
        """World points in the camera's frame, where z is the depth."""
        return points @ self.rotation.T + self.translation

    def to_world(self, pixels: np.ndarray, depths: np.ndarray | float) -> np.ndarray:
        """The world points seen at `pixels`, at these depths."""
        rays = self.camera.rays(pixels)
        return (rays * (depths / rays[..., 2])[..., None] - self.translation) @ self.rotation

    def project(self, points: np.ndarray) -> np.ndarray:
        """World points in the image."""
        return self.camera.project(self.to_camera(points))

    def resized(self, size: tuple[int, int]) -> "View":
        """The view of the image scaled to this width and height."""
        zoom = np.divide(size, self.size)
        matrix = np.array([[zoom[0], 0, (zoom[0] - 1) / 2], [0, zoom[1], (zoom[1] - 1) / 2], [0, 0, 1]])
        kind = Camera.fisheye if self.camera.lens == "fisheye" else Camera
        camera = kind(matrix @ self.camera.matrix, self.camera.distortion)
        return replace(self, size=size, camera=camera, pixels=(self.pixels + 0.5) * zoom - 0.5)


@dataclass(frozen=True, eq=False)
class Cloud:
    """Points, with an RGB colour of three bytes for each. A dense cloud also has unit normals, towards the cameras."""

    points: np.ndarray
    colors: np.ndarray
    normals: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.points)


@dataclass(frozen=True, eq=False, repr=False)
class Reconstruction:
    """Cameras and a model, in a frame with y up. It is true only if `status` is `"ok"`.

    Attributes:
        status: `"ok"`; `"inconsistent"` if the best model contradicts its images; `"no_parallax"` if the images
            overlap but show no depth; or `"no_model"`.
        reason: The verdict, in words.
        views: The images that were placed, in the input's order.
        left_out: For every other image, why.
        sparse: The points that features gave.
        dense: The fused depth maps, unless only the sparse model was asked for.
        mesh: The textured surface, likewise.
        georeference: With GPS or control points, where the model lies; it is then in metres, with x east and z south.
            Without, the scale is unknown, and the median depth is one.
        others: The models of further large groups of images, each in its own frame.
        detail: The level of detail of those two, and what it came to, in words.
    """

    status: Status
    reason: str
    views: tuple[View, ...] = ()
    left_out: Mapping[str, str] = field(default_factory=dict)
    sparse: Cloud = Cloud(np.zeros((0, 3)), np.zeros((0, 3), np.uint8))
    dense: Cloud | None = None
    mesh: tuple[Patch, ...] = ()
    georeference: Georeference | None = None
    others: tuple["Reconstruction", ...] = ()
    detail: str = ""

    def __bool__(self) -> bool:
        return self.status == "ok"

    def __repr__(self) -> str:
        return f"<Reconstruction {self.status}: {self.reason}>"

    def errors(self, view: View) -> np.ndarray:
        """The reprojection error of each of the view's `pixels`."""
        return np.linalg.norm(view.project(self.sparse.points[view.points]) - view.pixels, axis=1)

    def transformed(self, similarity: Similarity) -> "Reconstruction":
        """Return the model in another frame, which has no georeference. `others` stay as they are."""

        def moved(view: View) -> View:
            rotation = view.rotation @ similarity.rotation.T
            return replace(view, rotation=rotation, translation=-rotation @ similarity(view.center))

        def turned(part: Cloud | Patch) -> np.ndarray | None:
            return None if part.normals is None else part.normals @ similarity.rotation.T

        sparse = replace(self.sparse, points=similarity(self.sparse.points))
        dense = self.dense and replace(self.dense, points=similarity(self.dense.points), normals=turned(self.dense))
        mesh = tuple(replace(patch, vertices=similarity(patch.vertices), normals=turned(patch)) for patch in self.mesh)
        return replace(
            self, views=tuple(map(moved, self.views)), sparse=sparse, dense=dense, mesh=mesh, georeference=None
        )

    def outlines(self) -> np.ndarray:
        """Return each camera's centre, then its image's four corners a little way in front, as (views, 5, 3)."""
        centers = np.array([view.center for view in self.views])
        depth = 0.04 * np.median(np.linalg.norm(self.sparse.points - centers.mean(axis=0), axis=1))
        corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], float)
        return np.array([[view.center, *view.to_world(corners * view.size, depth)] for view in self.views])

    def summary(self) -> dict[str, str]:
        """The main figures, as text."""
        keys = sum(view.key_frame for view in self.views)
        lines = {"images placed": f"{len(self.views):,} of {len(self.views) + len(self.left_out):,}"}
        if not self:
            return lines
        errors = np.concatenate([self.errors(view) for view in self.views])
        focals = sorted({round(float(view.camera.matrix[0, 0]), 1) for view in self.views})
        lines |= {"key frames": f"{keys:,}"} if keys < len(self.views) else {}
        lines["focal length"] = f"{focals[0]} px" if len(focals) == 1 else f"{focals[0]} to {focals[-1]} px"
        lines["sparse points"] = f"{len(self.sparse):,}, seen {len(errors) / len(self.sparse):.1f} times each"
        lines["reprojection error"] = f"{np.median(errors):.2f} px (median)"
        if (reference := self.georeference) is not None:
            count, places = len(reference.residuals), "GPS positions" if reference.source == "gps" else "control points"
            lines["frame"] = "metres from {:.7f}°, {:.7f}° at a height of {:.2f} m".format(*reference.origin)
            lines[places] = f"{count - len(reference.blunders):,} of {count:,} fit, to {reference.error:.3g} m (RMS)"
            lines |= {"blunders": ", ".join(reference.blunders)} if reference.blunders else {}
        if self.dense is not None:
            lines |= {"detail": self.detail} if self.detail else {}
            lines["dense points"] = f"{len(self.dense):,}"
            lines["triangles"] = f"{sum(len(patch.faces) for patch in self.mesh):,}"
        return lines
