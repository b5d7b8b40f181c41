"""A mesh's texture, by the steps of Waechter et al. (2014): a photo for each face, levelled colours, and atlases."""

import numpy as np

from outvote.reconstruction.dense.atlas import make_atlas
from outvote.reconstruction.dense.labelling import Candidates, choose_views, offer
from outvote.reconstruction.dense.levelling import colors_at, exposure_gains, offset_field
from outvote.reconstruction.dense.mesh import Mesh, Stars, adjacent_faces, relax, vertex_normals
from outvote.reconstruction.dense.projection import Projector, in_frustum
from outvote.reconstruction.dense.repair import large_components
from outvote.reconstruction.dense.visibility import Sight, sight_of
from outvote.reconstruction.dense.workspace import Workspace
from outvote.reconstruction.patch import Patch
from outvote.reconstruction.result import View

NORMAL_ROUNDS = 8  # of smoothing the normals that rate a view, whose noise would scatter the choice
GAIN_SAMPLES = 200  # vertices for each view, on average, on which exposures are compared
CHUNK = 2048  # faces that a view takes or leaves together. Their order is the octree's, so they lie close.


def texture(mesh: Mesh, work: Workspace) -> tuple[Patch, ...]:
    """Return the faces that some photo shows, in one patch for each photo."""
    normals = vertex_normals(mesh)
    labels, gains = _choose_photos(mesh, normals, work)
    labels[labels >= 0] = np.where(large_components(mesh.keeping(labels >= 0)), labels[labels >= 0], -1)
    # A seam's vertex should have the mean of the colours that its photos give it.
    parts, sums, counts = {}, np.zeros_like(mesh.vertices), np.zeros(len(mesh.vertices), np.float32)
    for number in np.unique(labels[labels >= 0]).tolist():
        part, vertices = mesh.part(np.flatnonzero(labels == number))
        pixels = _pixels_in(work.views[number], part.vertices)
        colors = np.minimum(gains[number] * colors_at(work["image", number], pixels), 255)
        parts[number] = vertices, part.faces, pixels, colors
        sums[vertices] += colors
        counts[vertices] += 1

    def make_patch(number: int, photo: np.ndarray) -> Patch:
        vertices, faces, pixels, colors = parts[number]
        seam = counts[vertices] > 1
        offsets = (sums[vertices] / counts[vertices, None] - colors)[seam]
        field, points = offset_field(work.views[number].size, pixels[seam], offsets), mesh.vertices[vertices]
        atlas, uv = make_atlas(photo, gains[number], field, _pixels_in(work.photos[number], points), faces)
        return Patch(points, faces, uv, atlas, normals[vertices])

    return tuple(work.each_photo("Textures", make_patch, parts))


def _choose_photos(mesh: Mesh, normals: np.ndarray, work: Workspace) -> tuple[np.ndarray, np.ndarray]:
    """Return the view of each face, and the gains of each view."""
    stars, calm, spare = Stars.of(mesh), normals.copy(), np.empty_like(normals)
    for _ in range(NORMAL_ROUNDS):
        relax(mesh.faces, stars, calm, 1.0, spare)
        calm, spare = spare, calm
    stride = len(mesh.vertices) // (GAIN_SAMPLES * len(work.used)) + 1
    starts = np.arange(0, len(mesh.faces), CHUNK, dtype=np.int32)
    chunks = (mesh.vertices[mesh.faces[start : start + CHUNK].ravel()] for start in starts)
    low, high = np.array([(chunk.min(axis=0), chunk.max(axis=0)) for chunk in chunks]).swapaxes(0, 1)

    def look(number: int) -> tuple[Sight, np.ndarray, tuple[np.ndarray, np.ndarray]]:
        view = work.views[number]
        faces = (starts[in_frustum(view, low, high), None] + np.arange(CHUNK, dtype=np.int32)).ravel()
        part, vertices = mesh.part(faces := faces[faces < len(mesh.faces)])
        sight = sight_of(part, calm[vertices], Projector.of(view), work.photos[number].size[0] / view.size[0])
        sight = sight._replace(faces=faces[sight.faces], vertices=vertices[sight.vertices])
        sampled = sight.vertices % stride == 0
        colors = colors_at(work["image", number], np.concatenate([sight.middles, sight.pixels[sampled]]))
        return (
            sight,
            colors[: len(sight.faces)].astype(np.uint8),
            (sight.vertices[sampled], colors[len(sight.faces) :].copy()),
        )

    candidates, samples, gains = Candidates.empty(len(mesh.faces)), [], np.ones((len(work.views), 3))
    for number, (sight, colors, sample) in zip(work.used, work.each("Visibility", look, work.used), strict=True):
        offer(candidates, number, sight.faces, sight.qualities, colors)
        samples.append(sample)
    gains[work.used] = exposure_gains(*zip(*samples, strict=True))
    return choose_views(candidates, gains, adjacent_faces(mesh)), gains


def _pixels_in(view: View, points: np.ndarray) -> np.ndarray:
    """Project points. Those of a face that took its neighbour's photo may lie just outside, and move to the border."""
    return np.nan_to_num(view.project(points)).clip(0, np.subtract(view.size, 1)).astype(np.float32)
