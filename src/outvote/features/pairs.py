"""From two images to their geometry."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

from threadpoolctl import threadpool_limits

from outvote.features.alignment import align
from outvote.features.blobs.detector import sift
from outvote.features.guided import expected_matches, match_guided
from outvote.features.harris import corners
from outvote.features.matching import match
from outvote.features.records import Features, Matches
from outvote.fitting.fit import fit
from outvote.fitting.result import Fit
from outvote.fitting.selection import Selection, select
from outvote.imaging.gray import as_gray
from outvote.models.views.fundamental import Fundamental
from outvote.models.views.homography import Homography

DETECTORS = {"sift": sift, "corners": corners}
RELATIONS = Fundamental, Homography


@dataclass(frozen=True, eq=False)
class ImagePair:
    """The geometry of two images, and each stage on the way. It is true if `fit` is.

    Attributes:
        features: Those of each image.
        putative: The matches found by appearance alone.
        first_fit: The fit to `putative`.
        matches: The rows of `fit`: the first inliers and what guided matching added, or else `putative`.
        fit: The result.
        selection: How the kind of relation was chosen, unless it was given.
    """

    features: tuple[Features, Features]
    putative: Matches
    first_fit: Fit[Any]
    matches: Matches
    fit: Fit[Any]
    selection: Selection | None = None

    def __bool__(self) -> bool:
        return bool(self.fit)

    @property
    def inliers(self) -> Matches:
        """The final matches that agree with the model."""
        return self.matches[self.fit.inliers]

    @property
    def counts(self) -> dict[str, int]:
        """How many matches were putative, inliers of the first fit, and inliers of the final one."""
        return {
            "putative": len(self.putative),
            "inliers": int(self.first_fit.inliers.sum()),
            "final": len(self.inliers),
        }


def match_images(
    image1: Any, image2: Any, model: Any = None, *, features: str = "sift", guided: bool = True, seed: int = 0
) -> ImagePair:
    """Detect features, match them, fit a relation, search again where it points, and refit.

    Args:
        image1, image2: Gray or RGB arrays, as from `io.read_image`.
        model: A relation between two views, or a list to choose from: by default `[Fundamental, Homography]`.
        features: `"sift"`, or `"corners"` for frames of a video.
        guided: Whether to search again.
        seed: The same images and seed give the same result.
    """
    if features not in DETECTORS:
        raise ValueError(f"features must be {' or '.join(map(repr, DETECTORS))}, not {features!r}.")
    grays = as_gray(image1, "image1"), as_gray(image2, "image2")
    with ThreadPoolExecutor(2) as pool, threadpool_limits(1, "blas"):  # on small products, its threads mostly wait
        first, second = pool.map(DETECTORS[features], grays)
        matches = putative = match(first, second)
    if model is None or isinstance(model, (list, tuple)):
        selection = select(RELATIONS if model is None else model, *putative.points, quality=putative.quality, seed=seed)
        rough = selection.best
    else:
        selection, rough = None, fit(model, *putative.points, quality=putative.quality, seed=seed)
    final = rough
    if rough and guided:
        more = match_guided(first, second, putative[rough.inliers], rough.model, rough.threshold)
        if features == "corners":
            more = align(*grays, more)
            more += align(*grays, expected_matches(first, more, rough.model))
        # Guided matches were chosen for their small residuals, so they cannot tell where inliers end.
        family = type(rough.model) if selection else model
        refit = fit(family, *more.points, quality=more.quality, threshold=rough.threshold, seed=seed)
        if refit and refit.inliers.sum() >= rough.inliers.sum():  # in grainy frames, few patches align
            # Nor are guided matches evidence, so the verdict is the first fit's.
            reason = f"{rough.reason.rstrip('.')}; after guided matching it fits {refit.inliers.sum():,}."
            matches = more
            final = replace(refit, reason=reason, iterations=rough.iterations, confidence=rough.confidence)
    return ImagePair((first, second), putative, rough, matches, final, selection)
