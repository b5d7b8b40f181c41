"""A depth image with its camera stands for a cloud."""

from pathlib import Path

import outvote as ov
from outvote.cli.given import parse_camera


def depth_table(path: Path, camera: str) -> "ov.io.Table":
    """Return the points of a depth image's known pixels, with the column and row of each."""
    import numpy as np

    from outvote.io.images.reading import read_depth

    depth = read_depth(path)
    points = parse_camera(camera).unproject(depth)
    known = np.flatnonzero(np.isfinite(points[:, 2]))
    row, column = np.divmod(known.astype(np.int32), depth.shape[1])
    coordinates = dict(zip("xyz", points[known].T, strict=True))
    return ov.io.Table(coordinates | {"column": column, "row": row}, source=str(path), is_cloud=True)
