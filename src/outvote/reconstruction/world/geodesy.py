"""Latitude and longitude, and the local frame in metres with x east, y up and z south.

A position is a row of latitude and longitude in degrees on WGS 84, and a height in metres.
"""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from outvote.io import require

# The equatorial radius of WGS 84, in metres.
RADIUS = 6_378_137.0
# Its squared eccentricity.
ECCENTRICITY = 6.69437999014e-3
# Each round of the latitude's fixed-point iteration gains a factor of that. Five reach a tenth of a millimetre.
LATITUDE_ROUNDS = 5

Position = tuple[float, float, float]


@dataclass(frozen=True, eq=False)
class Georeference:
    """Where a model in metres lies on the Earth. At its origin, x points east, y up and z south.

    Attributes:
        source: `"gps"` or `"control"`.
        origin: Latitude and longitude in degrees on WGS 84, and the height in metres as the source counts it.
        crs: The coordinate system of `to_map`: that of the control points if it is projected, or else the UTM zone.
        residuals: For each photo or control point, the model's position less the given one: x, y and z in metres.
            A height that was not given has NaN.
        blunders: Those of them that contradict the others, and were not used.
    """

    source: Literal["gps", "control"]
    origin: Position
    crs: str
    residuals: dict[str, Position] = field(repr=False)
    blunders: tuple[str, ...]

    @property
    def error(self) -> float:
        """The root mean square length of the residuals that are no blunders, in metres."""
        kept = [residual for name, residual in self.residuals.items() if name not in self.blunders]
        return float(np.sqrt(np.nansum(np.square(kept)) / len(kept)))

    def to_geographic(self, points: Any) -> np.ndarray:
        """Return the latitude, longitude and height of the model's points (N, 3)."""
        return from_earth_centred(to_earth_centred(self.origin) + np.asarray(points) @ local_axes(self.origin))

    def to_map(self, points: Any) -> np.ndarray:
        """Return the easting, northing and height in `crs` of the model's points (N, 3). This needs the geo extra."""
        latitude, longitude, height = self.to_geographic(points).T
        transformer, metres = projection(self.crs)
        return np.column_stack([*transformer.transform(longitude, latitude), height / metres])


def projection(crs: str) -> tuple[Any, float]:
    """Return pyproj's map from longitude and latitude to a coordinate system, and the metres in its unit of height."""
    pyproj = require("pyproj", "geo", "A map's coordinate system")
    try:
        system = pyproj.CRS(crs)
        transformer = pyproj.Transformer.from_crs("EPSG:4326", system.to_2d(), always_xy=True)
    except pyproj.exceptions.ProjError:
        raise ValueError(f"{crs!r:.80} is not a coordinate system that PROJ knows") from None
    if not (system.is_projected or system.is_geographic):
        raise ValueError(f"{crs!r:.80} is neither a map projection nor longitude and latitude")
    last = system.axis_info[-1]
    return transformer, last.unit_conversion_factor if system.is_projected or last.direction == "up" else 1.0


def utm_zone(origin: Position) -> str:
    """Return the EPSG code of the UTM zone around a position."""
    return f"EPSG:{(32600 if origin[0] >= 0 else 32700) + int((origin[1] + 180) // 6) % 60 + 1}"


def to_local(positions: np.ndarray) -> tuple[Position, np.ndarray]:
    """Return an origin amid the positions, and them in its frame. A missing height stays NaN."""
    missing, filled = np.isnan(positions[:, 2]), positions.copy()
    filled[missing, 2] = 0.0 if missing.all() else np.median(positions[~missing, 2])
    places = to_earth_centred(filled)
    latitude, longitude, height = filled[np.linalg.norm(places - np.median(places, axis=0), axis=1).argmin()].tolist()
    origin = latitude, longitude, height
    local = (places - to_earth_centred(origin)) @ local_axes(origin).T
    local[missing, 1] = np.nan
    return origin, local


def local_axes(origin: Position) -> np.ndarray:
    """Return the rows east, up and south, in Earth-centred coordinates."""
    latitude, longitude = np.radians(origin[:2])
    east = np.array([-np.sin(longitude), np.cos(longitude), 0])
    up = np.array([np.cos(latitude) * np.cos(longitude), np.cos(latitude) * np.sin(longitude), np.sin(latitude)])
    return np.array([east, up, np.cross(east, up)])


def to_earth_centred(positions: Any) -> np.ndarray:
    """Return positions (..., 3) in metres from the Earth's centre, with z to the north pole."""
    latitude, longitude, height = np.moveaxis(np.multiply(positions, (np.pi / 180, np.pi / 180, 1)), -1, 0)
    normal = _normal_radius(latitude)
    aside, north = (normal + height) * np.cos(latitude), (normal * (1 - ECCENTRICITY) + height) * np.sin(latitude)
    return np.stack([aside * np.cos(longitude), aside * np.sin(longitude), north], axis=-1)


def from_earth_centred(places: np.ndarray) -> np.ndarray:
    """Undo `to_earth_centred`."""
    x, y, z = np.moveaxis(places, -1, 0)
    aside = np.hypot(x, y)
    latitude = np.arctan2(z, aside * (1 - ECCENTRICITY))
    for _ in range(LATITUDE_ROUNDS):
        latitude = np.arctan2(z + ECCENTRICITY * _normal_radius(latitude) * np.sin(latitude), aside)
    height = aside * np.cos(latitude) + z * np.sin(latitude) - RADIUS**2 / _normal_radius(latitude)
    return np.stack([np.degrees(latitude), np.degrees(np.arctan2(y, x)), height], axis=-1)


def _normal_radius(latitude: np.ndarray) -> np.ndarray:
    return RADIUS / np.sqrt(1 - ECCENTRICITY * np.sin(latitude) ** 2)
