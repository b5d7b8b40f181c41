"""A model's place on the Earth: its origin and coordinate system as JSON, and its cloud as LAZ."""

import numpy as np

from outvote.export.json_format import to_json
from outvote.io import require
from outvote.io.files import PathLike, atomic_write
from outvote.io.formats.attributes import EIGHT_TO_SIXTEEN_BITS
from outvote.io.formats.las import laz_backend
from outvote.reconstruction.result import Cloud
from outvote.reconstruction.world.geodesy import Georeference

# LAZ stores whole steps. A millimetre is finer than photos from the air resolve, and 32 bits of it span 2,000 km.
STEP = 0.001


def write_georeference(path: PathLike, reference: Georeference) -> None:
    """Write the origin, the coordinate system and the residuals as JSON."""
    with atomic_write(path, "w") as stream:
        stream.write(to_json(reference, axes="metres from the origin: x east, y up, z south") + "\n")


def write_laz(path: PathLike, cloud: Cloud, reference: Georeference) -> None:
    """Write a cloud in the map coordinates of `reference.crs`, which the file names. This needs the geo extra."""
    laspy, pyproj = (require(module, "geo", "A georeferenced LAZ file") for module in ("laspy", "pyproj"))
    header = laspy.LasHeader(point_format=7, version="1.4")
    header.add_crs(pyproj.CRS(reference.crs))
    header.offsets, header.scales = reference.to_map(np.zeros((1, 3)))[0].round(), np.full(3, STEP)
    points = laspy.LasData(header)
    points.x, points.y, points.z = reference.to_map(cloud.points).T
    points.red, points.green, points.blue = cloud.colors.T.astype(np.uint16) * EIGHT_TO_SIXTEEN_BITS
    points.return_number[:] = points.number_of_returns[:] = 1  # the standard allows no zero
    with atomic_write(path) as stream:
        points.write(stream, do_compress=True, laz_backend=laz_backend(laspy))
