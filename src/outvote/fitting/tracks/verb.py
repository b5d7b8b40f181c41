"""`segment_tracks`: the rigid motions in feature tracks, and a model of each."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from outvote.fitting.arguments import Options, as_numbers
from outvote.fitting.result import Fit
from outvote.fitting.segmentation import Segmentation, segment
from outvote.fitting.segmentation.result import assemble
from outvote.fitting.selection import select
from outvote.fitting.tracks.clips import label_tracks
from outvote.fitting.tracks.video import LEAST_TRACKS
from outvote.models.views.fundamental import Fundamental
from outvote.models.views.homography import Homography
from outvote.models.views.homography_pair import HomographyPair
from outvote.models.views.trifocal import Trifocal

MODEL_SAMPLES = 64  # a motion's tracks are nearly all inliers
MODEL_FRAMES = 48  # among which a motion's three are chosen
SAMPLED_TRACKS = 512  # enough to show where the image ends
FARTHEST = 10  # times the spread of the points; a coordinate beyond is in no image, but a placeholder for none


@dataclass(frozen=True, eq=False, repr=False)
class Motions(Segmentation):
    """A segmentation of tracks. Each fit relates three frames, or two if the tracks have no more.

    It is a `Trifocal` (`Fundamental`) if the motion shows depth, and else a `HomographyPair` (`Homography`). Its
    residuals are infinite for tracks that miss one of its frames or, with three, belong to another motion.

    Attributes:
        frames: For each motion, the frames that its fit relates.
    """

    frames: tuple[tuple[int, ...], ...]


def segment_tracks(tracks: Any, /, *, seed: int = 0) -> Motions:
    """Group feature tracks by rigid motion. Neither the number of motions nor the camera need be known.

    Args:
        tracks: Pixels, of shape (tracks, frames, 2), with NaN where a track is not seen.
        seed: The same tracks and seed give the same result.
    """
    tracks, seed = as_numbers("tracks", tracks), Options(seed=seed).seed
    if tracks.ndim != 3 or tracks.shape[2] != 2 or tracks.shape[1] < 2:
        raise ValueError(f"tracks must have shape (tracks, frames, 2), with two frames or more, not {tracks.shape}.")
    if tracks.shape[1] == 2:
        found = segment(Fundamental, tracks[:, 0], tracks[:, 1], seed=seed)
        fits = [fit if fit.simpler is None else fit.simpler for fit in found.fits]
        groups = [np.flatnonzero(found.labels == label) for label in range(len(fits))]
        frames: list[tuple[int, ...]] = [(0, 1)] * len(fits)
    else:
        tracks = np.where(np.isfinite(tracks).all(axis=2, keepdims=True), tracks, np.nan).astype(float)
        groups = sorted(_groups(tracks, seed), key=len, reverse=True)
        frames = [_best_frames(np.isfinite(tracks[members, :, 0])) for members in groups]
        fits = [_model(tracks[:, list(views)], members, seed) for views, members in zip(frames, groups, strict=True)]
    kept = [label for label, fit in enumerate(fits) if fit.model is not None]
    result = assemble([(fits[label], groups[label]) for label in kept], len(tracks), "tracks", "motion")
    return Motions(result.fits, result.labels, result.reason, tuple(frames[label] for label in kept))


def _groups(tracks: np.ndarray, seed: int) -> list[np.ndarray]:
    usable = np.random.default_rng(seed).permutation(np.flatnonzero(np.isfinite(tracks[..., 0]).sum(axis=1) >= 2))
    if len(usable) <= LEAST_TRACKS:
        return []
    labels = label_tracks(_in_image_widths(tracks[usable]))
    return [np.sort(usable[labels == label]) for label in np.flatnonzero(np.bincount(labels + 1)[1:] >= LEAST_TRACKS)]


def _in_image_widths(tracks: np.ndarray) -> np.ndarray:
    """Centre and scale shuffled tracks. The image is taken to be the box that nearly all their points fill."""
    sample = tracks[:SAMPLED_TRACKS].reshape(-1, 2)
    sample = sample[np.isfinite(sample[:, 0])]
    low, middle, high = np.quantile(sample, [0.16, 0.5, 0.84], axis=0)
    farthest = FARTHEST * (float(np.hypot(*(high - low))) or 1.0)
    tracks[(np.abs(tracks - middle) > farthest).any(axis=2)] = np.nan
    low, high = np.quantile(sample[(np.abs(sample - middle) <= farthest).all(axis=1)], [0.005, 0.995], axis=0)
    return (tracks - (low + high) / 2) / ((high - low).max() or 1.0)


def _best_frames(visible: np.ndarray) -> tuple[int, ...]:
    """Return three frames that are far apart and yet share many tracks."""
    active = np.flatnonzero(visible.any(axis=0))
    frames = active[np.unique(np.linspace(0, len(active) - 1, MODEL_FRAMES).round().astype(int))]
    seen = visible[:, frames].astype(np.float32)
    shared, spans = seen.T @ seen, frames - frames[:, None]
    merits = shared * np.sqrt(np.maximum(spans, 0)) * np.tri(len(frames), k=-min(2, len(frames) - 1)).T
    first, last = np.unravel_index(merits.argmax(), merits.shape)
    if last - first < 2:
        return int(frames[first]), int(frames[last])
    between = np.arange(first + 1, last)
    middle = between[
        ((seen[:, first] * seen[:, last]) @ seen[:, between] * (between - first) * (last - between)).argmax()
    ]
    return int(frames[first]), int(frames[middle]), int(frames[last])


def _model(views: np.ndarray, members: np.ndarray, seed: int) -> Fit[Any]:
    """Fit the relation between a few views of one motion's tracks."""
    members = members[np.isfinite(views[members]).all(axis=(1, 2))]
    kinds = [Trifocal, HomographyPair] if views.shape[1] == 3 else [Fundamental, Homography]
    best = select(kinds, *views[members].swapaxes(0, 1), max_iterations=MODEL_SAMPLES, seed=seed).best
    return _scattered(best, members, len(views))


def _scattered(fit: Fit[Any], members: np.ndarray, rows: int) -> Fit[Any]:
    residuals = np.full(rows, np.inf)
    residuals[members] = fit.residuals
    simpler = None if fit.simpler is None else _scattered(fit.simpler, members, rows)
    return replace(fit, residuals=residuals, simpler=simpler)
