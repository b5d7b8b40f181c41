"""`register` finds the map between two sets of points that are not paired."""

from typing import Any

import numpy as np

from outvote.fitting.arguments import as_family, as_rows
from outvote.models.transforms.affine import AffineFamily
from outvote.models.transforms.rigid import Rigid, RigidFamily
from outvote.models.transforms.similarity import SimilarityFamily
from outvote.numerics.checks import whole
from outvote.registration.constellations import MOST_POINTS, register_points
from outvote.registration.result import Registration, refusal
from outvote.registration.scans import Scan, sample, thin, voxel_size
from outvote.registration.surfaces import register_scans

# Fewer points than this show no surfaces.
FEWEST_IN_SCAN = 400
# Points fill a volume, and lie on no surface, if a quarter of the neighbourhoods are not flatter than this.
FLAT = 0.4


def register(source: Any, target: Any, model: Any = Rigid, *, seed: int = 0) -> Registration[Any]:
    """Find the map that lays `source` on `target`, from any starting pose, and say whether it can be trusted.

    Args:
        source, target: Two scans, or two sparse sets such as stars or holes, with shapes (N, 2 or 3).
            They may differ in length and order, and overlap only in part.
        model: `Rigid` or, for sparse sets, also `Similarity` or `Affine`.
        seed: The same data and seed give the same result.
    """
    first, second = as_rows("source", source), as_rows("target", target)
    if first.shape[1] not in (2, 3) or first.shape[1] != second.shape[1]:
        raise ValueError(
            f"source and target must both have 2 columns or 3, not shapes {first.shape} and {second.shape}."
        )
    if not isinstance(model, type) or not isinstance(as_family(model), (RigidFamily, SimilarityFamily, AffineFamily)):
        raise TypeError(f"model must be outvote.Rigid, Similarity or Affine, not {model!r:.60}.")
    generator = np.random.default_rng(whole("seed", seed, least=0))
    clouds, most = (thin(first, generator), thin(second, generator)), max(len(first), len(second))
    if model is Rigid and first.shape[1] == 3 and min(len(cloud.points) for cloud in clouds) >= FEWEST_IN_SCAN:
        voxel = voxel_size(clouds[0].points, clouds[1].points)
        moving, fixed = (sample(cloud.points, voxel) if voxel else None for cloud in clouds)
        if moving and fixed and (most > MOST_POINTS or _is_surface(moving, voxel)):
            return register_scans(clouds, moving, fixed, voxel)
        if not (moving and fixed) and most > MOST_POINTS:
            name = "target" if moving else "source"
            reason = f"No rigid motion: beside the other scan, the {name} is too small to show a surface."
            return refusal(f"{reason} Both must have one unit.", len(first))
    if most > MOST_POINTS:
        raise ValueError(
            f"Sparse sets may have {MOST_POINTS:,} points, not {most:,}; keep the brightest or largest. "
            "Only scans in 3D, under Rigid, may have more."
        )
    return register_points(model, clouds, generator)


def _is_surface(scan: Scan, voxel: float) -> bool:
    return bool(np.quantile(scan.spreads[:, 0] / (scan.spreads[:, 1] + 1e-9 * voxel), 0.25) < FLAT)
