"""The dense stage: its steps in their order."""

import dataclasses
import math

import numpy as np

from outvote.features.sources import Source
from outvote.imaging.gray import as_gray
from outvote.imaging.pyramids import resize
from outvote.reconstruction.dense.cloud import lift, owned_pixels
from outvote.reconstruction.dense.depth_maps import DepthMap, close_gaps, confirmed, measure, merge
from outvote.reconstruction.dense.fusion import LEAF_PIXELS, fuse
from outvote.reconstruction.dense.photo_consistency import Witnesses, faint_texture
from outvote.reconstruction.dense.planes import fill_planes
from outvote.reconstruction.dense.texturing import texture
from outvote.reconstruction.dense.view_selection import shared_points
from outvote.reconstruction.dense.workspace import Workspace
from outvote.reconstruction.result import DETAILS, Cloud, Reconstruction
from outvote.reconstruction.store import Arrays, Store, digest

MOST_POINTS = 20_000_000  # of the dense cloud, which then takes 540 MB


def densify(
    model: Reconstruction, source: Source, store: Store, key: str, detail: str, workers: int | None
) -> Reconstruction:
    """Return the model with its dense cloud and mesh. `key` names the sparse model in the store."""
    with store.scratch() as folder:
        work = Workspace(model, source, DETAILS[detail], folder, workers)
        _make_depth_maps(work, store, digest(key, DETAILS[detail]))
        mesh, leaf = fuse(work)
        patches = texture(mesh, work) if len(mesh.faces) else ()
        del mesh
        cloud, stride = _make_cloud(work)
    width, height = max((work.views[number].size for number in work.used), key=math.prod, default=(0, 0))
    used = [f"{detail}: {len(work.references):,} depth maps of up to {width}×{height}"]
    used += [f"a mesh {leaf / LEAF_PIXELS:.1f} times as coarse, to fit in memory"] * (leaf > LEAF_PIXELS)
    used += [f"1 in {stride} dense points"] * (stride > 1)
    return dataclasses.replace(model, dense=cloud, mesh=patches, detail="; ".join(used))


def _make_depth_maps(work: Workspace, store: Store, key: str) -> None:
    """Leave each reference's depths in the workspace: "raw", "measured" once confirmed, "kept", and "filled"."""

    def shrink(number: int, photo: np.ndarray) -> None:
        work["image", number] = image = resize(photo, work.views[number].size)
        work["gray", number] = gray = as_gray(image)
        work["texture", number] = faint_texture(gray)

    def match(number: int) -> Arrays:
        view, gray, (_, partners, _, baseline) = work.views[number], work["gray", number], work.references[number]
        pairs = [(work.views[other], work["gray", other]) for other in partners]
        depths = [measure(view, gray, *pair, shared_points(view, pair[0], work.points)) for pair in pairs]
        merged, votes = DepthMap.of(view, np.empty_like(depths[0]), baseline), np.empty(gray.shape, np.uint8)
        merge(np.array(depths), merged, votes)
        return {"depth": merged.depth, "votes": votes}

    def match_or_resume(number: int) -> None:
        arrays = store.remember("depth", digest(key, work.views[number].name), lambda: match(number))
        work["raw", number], work["votes", number] = arrays["depth"], arrays["votes"]

    def confirm(number: int) -> None:
        own, others = work.depth_map("raw", number), work.neighbours("raw", number)
        work["measured", number] = confirmed(own, work["votes", number], others)

    def fill(number: int) -> None:
        numbers, measured = [number, *work.references[number].partners], work.depth_map("measured", number)
        own, *partners = ((work.views[each], work["texture", each]) for each in numbers)
        witnesses = Witnesses(*own, partners, work.neighbours("measured", number))
        filled = measured._replace(depth=fill_planes(measured, work["image", number], witnesses))
        work["kept", number] = np.where(np.isnan(filled.depth), np.nan, measured.depth)
        for down, right in (0, 1), (1, 0):
            close_gaps(filled, work["gray", number], down, right)
        work["filled", number] = filled.depth

    list(work.each_photo("Shrinking", shrink, work.used))
    for title, step in ("Depth maps", match_or_resume), ("Checking", confirm), ("Planes", fill):
        list(work.each(title, step, work.references))


def _make_cloud(work: Workspace) -> tuple[Cloud, int]:
    """Return the cloud of measured depths, and one in how many of them it holds."""

    def count(number: int) -> int:
        work["owned", number] = owned = owned_pixels(work.depth_map("kept", number), work.neighbours("kept", number))
        return len(owned)

    counts = np.fromiter(work.each("Cloud", count, work.references), int)
    stride = int(counts.sum()) // MOST_POINTS + 1
    ends = np.cumsum([0, *-(-counts // stride)])
    points, normals, colors = (np.empty((ends[-1], 3), kind) for kind in (np.float32, np.float32, np.uint8))
    for number, start, stop in zip(work.references, ends, ends[1:], strict=False):
        pixels = work["owned", number][::stride].copy()
        lift(work.depth_map("kept", number), pixels, points[start:stop], normals[start:stop])
        colors[start:stop] = work["image", number].reshape(-1, 3)[pixels]
    return Cloud(points, colors, normals), stride
