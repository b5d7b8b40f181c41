"""`stitch`: from unordered photos to one picture."""

from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from outvote.fitting.parallel import cores
from outvote.io import require
from outvote.panorama.alignment import MOTIONS, align
from outvote.panorama.blending import draw
from outvote.panorama.canvas import Canvas
from outvote.panorama.consistency import verify_loops
from outvote.panorama.cropping import largest_rectangle
from outvote.panorama.links import find_links
from outvote.panorama.loading import load_photos
from outvote.panorama.metadata import photo_sphere
from outvote.panorama.photos import Photo, to_units

MOST_GROWTH = 25  # times the photos' pixels; a larger canvas is nearly all stretched or empty
MOST_PIXELS = 500_000_000  # two gigabytes of canvas
LONGEST_SIDE = 65_500  # pixels; JPEG stores no longer side


@dataclass(frozen=True, eq=False)
class Panorama:
    """The stitched picture. It is true only if there is one.

    Attributes:
        reason: What was found, or why there is no picture, as one sentence.
        left_out: For each photo that was not used, by its name, why not. A name is a path, "image 3" or "frame 3".
        used: The names of the others.
        kind: `"rotation"`, `"flat"`, `"affine"` or `"translation"`.
        errors: For each kind that was tried, how far a typical match is from its partner, in pixels.
        image: RGB, as uint8 or uint16 like the deepest photo, and else as float32; 0 where no photo reaches.
        mask: True where one does.
    """

    reason: str
    left_out: dict[str, str]
    used: tuple[str, ...] = ()
    kind: str | None = None
    errors: dict[str, float] = field(default_factory=dict)
    image: np.ndarray | None = None
    mask: np.ndarray | None = None
    _canvas: Canvas | None = None
    _sizes: tuple[np.ndarray, ...] = ()

    def __bool__(self) -> bool:
        return self.image is not None

    def __repr__(self) -> str:
        return f"<Panorama: {self.reason}>"

    @property
    def xmp(self) -> str | None:
        """The metadata by which viewers know a full circle or sphere, for `io.write_image`; else None."""
        return None if self._canvas is None or self.mask is None else photo_sphere(self._canvas, *self.mask.shape)

    def locate(self, name: Any, pixels: Any) -> np.ndarray:
        """Return where `image` shows these (n, 2) pixels of the photo with this name."""
        if self._canvas is None or str(name) not in self.used:
            raise ValueError(f"{name} is not in the panorama.")
        index = self.used.index(str(name))
        return self._canvas.locate(index, to_units(pixels, self._sizes[index]))


def stitch(images: Any, *, kind: str | None = None, scale: float = 1.0, crop: bool = False) -> Panorama:
    """Join overlapping photos, in any order. This needs the `photos` extra.

    Args:
        images: A folder, a video, or a list of files, folders or arrays (gray or RGB).
        kind: `"rotation"` for a camera that turned, `"flat"` for a flat scene, `"affine"` for a scan, or
            `"translation"` for tiles that only shift. By default it is chosen from the photos.
        scale: Reduce the photos by this factor, up to 1.
        crop: Keep only the largest rectangle that the photos fill.
    """
    require("cv2", "photos")
    if kind is not None and kind not in MOTIONS:
        raise ValueError(f"kind must be one of {', '.join(map(repr, MOTIONS))}, not {kind!r}.")
    if not 0 < scale <= 1:
        raise ValueError(f"scale must be above 0 and at most 1, not {scale}.")
    pool = ThreadPoolExecutor(cores())
    try:
        with threadpool_limits(1, "blas"):  # its threads would only spin under ours
            panorama = _stitch(*load_photos(images, scale, pool), kind, pool)
    finally:
        pool.shutdown(cancel_futures=True)
    return _cropped(panorama) if crop else panorama


def _stitch(
    loaded: dict[str, tuple[Photo, np.ndarray]], left_out: dict[str, str], kind: str | None, pool: Executor
) -> Panorama:
    graph = find_links([photo for photo, _ in loaded.values()], pool)
    labels = graph.groups()
    groups = np.bincount(labels)
    kept = (labels == groups.argmax()) & (groups.max() > 1)
    for name, label in zip(np.array(list(loaded))[~kept].tolist(), labels[~kept], strict=True):
        apart = f"It belongs to a separate group of {groups[label]} photos."
        left_out[name] = apart if groups[label] > 1 else "It overlaps no other photo, or only repeats one."
    if not graph.links:
        return Panorama(
            f"No panorama: no two of the {len(loaded)} photos overlap without being the same view.", left_out
        )
    used = tuple(name for name in loaded if name not in left_out)
    photos, sizes = zip(*(loaded[name] for name in used), strict=True)

    graph, alignment, contradiction = verify_loops(graph.among(kept))
    if contradiction:
        names = " and ".join(used[index] for index in contradiction)
        reason = f"No panorama: {names} match, but the other matches place them elsewhere, as with a repeated pattern."
        return Panorama(reason, left_out, used)
    alignment, errors = align(graph, kind, alignment)
    radius, motion = float(np.median([photo.radius for photo in photos])), alignment.motion
    errors = {name: error * radius for name, error in errors.items()}
    canvas = Canvas.around(photos, alignment)
    if objection := _objection(canvas.size, sum(photo.size.prod() for photo in photos)):
        return Panorama(f"No panorama: as {motion.description}, {objection}.", left_out, used, motion.kind, errors)
    reason = f"{len(photos)} photos fit {motion.description}, to {errors[motion.kind]:.2f} pixels."
    return Panorama(reason, left_out, used, motion.kind, errors, *draw(photos, canvas, pool), canvas, sizes)


def _objection(size: np.ndarray, photo_pixels: int) -> str | None:
    """Say why a canvas must not be allocated, if so."""
    if not np.isfinite(size).all():
        return "the photos reach its horizon, so the canvas would be endless"
    needed = f"the canvas would be {size[0]:,.0f} × {size[1]:,.0f} pixels"
    if size.prod() > MOST_GROWTH * photo_pixels:
        return f"{needed}, over {MOST_GROWTH} times the photos' own"
    if (fitting := min(np.sqrt(MOST_PIXELS / size.prod()), LONGEST_SIDE / size.max())) < 1:
        return f"{needed}, which is too large; reduce the scale by a factor of {np.ceil(10 / fitting) / 10:g}"
    return None


def _cropped(panorama: Panorama) -> Panorama:
    image, mask, canvas = panorama.image, panorama.mask, panorama._canvas
    if image is None or mask is None or canvas is None:
        return panorama
    rows, columns = largest_rectangle(mask)
    canvas = replace(canvas, origin=canvas.origin + np.array([columns.start, rows.start]) / canvas.zoom)
    return replace(panorama, image=image[rows, columns], mask=mask[rows, columns], _canvas=canvas)
