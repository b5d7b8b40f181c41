"""COLMAP's SQLite database: cameras, keypoints and matches out, two-view geometries in."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from enum import IntEnum
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from outvote.io.files import PathLike, protect

HALF_PIXEL = 0.5  # COLMAP's origin is the corner of the top-left pixel, and ours is its centre
IMAGE_IDS = 2**31 - 1  # a pair's id is IMAGE_IDS * the lower image id + the higher one
# Images whose keypoints stay in memory. With 8,000 keypoints each, that is 64 MB.
IMAGES_IN_MEMORY = 1024
TABLES = {"cameras", "images", "keypoints", "matches", "two_view_geometries"}


class Configuration(IntEnum):
    """These are COLMAP's verdicts on a pair."""

    UNDEFINED = 0
    DEGENERATE = 1  # no geometry
    CALIBRATED = 2
    UNCALIBRATED = 3
    PLANAR_OR_PANORAMIC = 6
    WATERMARK = 7


class View(NamedTuple):
    """This is one side of a pair. Its points put the centre of the first pixel at (0.5, 0.5)."""

    points: np.ndarray
    size: tuple[int, int]
    model: int  # COLMAP's number for the kind of lens
    parameters: np.ndarray
    has_prior: bool  # otherwise its focal length is a guess


class Pair(NamedTuple):
    id: int
    matches: np.ndarray  # indices of keypoints
    first: View
    second: View


class Geometry(NamedTuple):
    """This is a row of the table `two_view_geometries`."""

    id: int
    configuration: Configuration
    inliers: np.ndarray  # rows of the pair's matches
    fundamental: np.ndarray | None = None
    essential: np.ndarray | None = None
    homography: np.ndarray | None = None


@contextmanager
def transaction(path: PathLike) -> Iterator["Database"]:
    """Open the database, which keeps what is written only if the block ends well."""
    if not Path(path).is_file():
        raise FileNotFoundError(f"Cannot read {path}: there is no such file.")
    protect(path)
    try:
        with closing(sqlite3.connect(path, isolation_level=None)) as connection, connection:
            connection.execute("BEGIN IMMEDIATE")
            if missing := TABLES - {name for (name,) in connection.execute("SELECT name FROM sqlite_master")}:
                raise sqlite3.DataError(f"it is no COLMAP database, for it lacks the table {min(missing)}")
            yield Database(connection)
    except sqlite3.Error as error:
        raise ValueError(f"Cannot use {path}, which is left as it was: {error}.") from None


class Database:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self.connection = connection
        self._view = lru_cache(IMAGES_IN_MEMORY)(self._read_view)

    def matched(self) -> list[int]:
        """List the ids of the pairs that have matches."""
        return [id for (id,) in self.connection.execute("SELECT pair_id FROM matches WHERE rows > 0 ORDER BY pair_id")]

    def verified(self) -> set[int]:
        """Give the ids of the pairs that have a verdict."""
        return {id for (id,) in self.connection.execute("SELECT pair_id FROM two_view_geometries WHERE config OR rows")}

    def read(self, id: int) -> Pair:
        matches = self._array("matches", "pair_id", id, np.uint32)
        views = []
        for image, indices in zip(divmod(id, IMAGE_IDS), matches.T, strict=False):
            view = self._view(image)
            if indices.max() >= len(view.points):
                raise sqlite3.DataError(
                    f"a match has keypoint {indices.max()} of image {image}, which has {len(view.points)}"
                )
            views.append(view._replace(points=view.points.take(indices, axis=0)))
        return Pair(id, matches, *views)

    def write(self, geometry: Geometry) -> None:
        id, configuration, inliers, *matrices = geometry
        blobs = [None if matrix is None else np.asarray(matrix, "<f8").tobytes() for matrix in matrices]
        self.connection.execute(
            "REPLACE INTO two_view_geometries (pair_id, rows, cols, data, config, F, E, H) "
            "VALUES (?, ?, 2, ?, ?, ?, ?, ?)",
            (id, len(inliers), inliers.tobytes(), int(configuration), *blobs),
        )

    def _array(self, table: str, key: str, id: int, dtype: type) -> np.ndarray:
        found = self.connection.execute(f"SELECT rows, cols, data FROM {table} WHERE {key} = ?", (id,)).fetchone()
        rows, columns, data = found or (0, 0, None)
        if not data or columns < 2 or len(data) != rows * columns * np.dtype(dtype).itemsize:
            raise sqlite3.DataError(f"the {table} with {key} {id} are missing or cut short")
        return np.frombuffer(data, dtype).reshape(rows, columns)[:, :2]

    def _read_view(self, image: int) -> View:
        query = "SELECT model, width, height, params, prior_focal_length FROM images JOIN cameras USING (camera_id)"
        found = self.connection.execute(f"{query} WHERE image_id = ?", (image,)).fetchone()
        if not found:
            raise sqlite3.DataError(f"image {image} has matches, but it or its camera is missing")
        model, width, height, parameters, trusted = found
        points = np.ascontiguousarray(self._array("keypoints", "image_id", image, np.float32))
        return View(points, (width, height), model, np.frombuffer(parameters or b""), bool(trusted))
