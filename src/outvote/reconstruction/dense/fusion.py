"""From all depth maps to one mesh."""

import math

import numpy as np

from outvote.fitting.parallel import map_in_order
from outvote.io import progress
from outvote.reconstruction.dense.decimation import decimate
from outvote.reconstruction.dense.depth_maps import DepthMap
from outvote.reconstruction.dense.marching_cubes import extract_surface
from outvote.reconstruction.dense.mesh import Mesh
from outvote.reconstruction.dense.octree import Octree, leaf_sides, refine
from outvote.reconstruction.dense.projection import in_frustum
from outvote.reconstruction.dense.repair import large_components, smoothed, with_holes_closed
from outvote.reconstruction.dense.tsdf import Field, incidence, integrate
from outvote.reconstruction.dense.workspace import Workspace

LEAF_PIXELS = 3.0  # across a leaf in the depth map that shows it largest: about what one matching cost resolves
MOST_BLOCKS = 12_000_000  # of the octree, which with its mesh then takes under 3 GB
CHUNK = 8192  # blocks that a thread takes at a time. They were made together, so a view misses most chunks whole.
TOLERANCE = 0.1  # leaves by which decimation may move the surface: less than its noise
LONGEST_EDGE = 10.0  # leaves. A texture is stretched evenly over a face, and on a longer one perspective would show.
SAMPLING = 97  # one depth in so many is enough to know the scene's extent and scale


def fuse(work: Workspace) -> tuple[Mesh, float]:
    """Return the surface of the filled depth maps, and how many pixels wide its leaves were."""
    pixels = LEAF_PIXELS
    while (tree := _build_octree(work, pixels)) is None:
        pixels *= math.sqrt(2)
    mesh = extract_surface(tree, _distances(work, tree, pixels))
    del tree
    mesh = mesh.keeping(large_components(mesh))
    mesh = smoothed(with_holes_closed(mesh, (work.depth_map("filled", number) for number in work.references)))
    return mesh._replace(faces=decimate(mesh, TOLERANCE, LONGEST_EDGE)).keeping(np.s_[:]), pixels


def _build_octree(work: Workspace, pixels: float) -> Octree | None:
    """Return an octree with leaves along every map's surface, unless that takes too many."""
    center, reach, sides = np.median(work.points, axis=0), 0.0, [np.zeros(0, np.float32)]
    for number in work.references:
        depths = work.depth_map("filled", number)
        values, slopes = depths.depth.ravel()[::SAMPLING], depths.slopes.reshape(2, -1)[:, ::SAMPLING]
        farthest = np.fmax.reduce(values * np.sqrt(1 + np.sum(slopes**2, axis=0)), initial=0)
        reach = max(reach, float(farthest + np.linalg.norm(work.views[number].center - center)))
        leaf_sides(depths, pixels, known := values[np.isfinite(values)])
        sides.append(known)
    # The root is sized so that the typical leaf is exactly as wanted.
    typical = float(np.median(found)) if len(found := np.concatenate(sides)) else reach
    side = typical * 2 ** math.ceil(math.log2(4 * reach / typical)) if reach else 1.0
    tree, count = Octree.around(center, side, MOST_BLOCKS), 1
    for number in progress(work.references, "Octree"):
        if not (count := refine(tree, count, work.depth_map("filled", number), pixels)):
            return None
    return Octree(tree.children[: 8 * count], tree.cubes[:count])


def _distances(work: Workspace, tree: Octree, pixels: float) -> np.ndarray:
    """Threads take parts of the tree, not maps, so that the sums do not depend on their number."""
    field, starts = Field.empty(len(tree.children)), np.arange(0, len(tree.cubes), CHUNK)
    low, high = (bound.reduceat(tree.cubes[:, :3], starts) for bound in (np.minimum, np.maximum))

    def prepare(number: int) -> tuple[DepthMap, np.ndarray, np.ndarray]:
        depths = work.depth_map("filled", number)
        return depths, incidence(depths), starts[in_frustum(work.views[number], low, high)]

    def add(part: tuple[int, DepthMap, np.ndarray]) -> None:
        start, depths, cosines = part
        integrate(tree, start, min(start + CHUNK, len(tree.cubes)), depths, cosines, pixels, field)

    for depths, cosines, seen in work.each("Fusing", prepare, work.references):
        list(map_in_order(add, [(start, depths, cosines) for start in seen], work.workers, chunk_size=1))
    return field.distances()
