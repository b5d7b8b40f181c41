"""From two images to their geometry."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from outvote.features.blobs import sift
from outvote.features.guided import match_guided
from outvote.features.harris import corners
from outvote.features.matching import match
from outvote.features.pixels import as_gray
from outvote.features.records import Features, Matches
from outvote.fitting.fit import fit
from outvote.fitting.result import Fit
from outvote.models.fundamental import Fundamental

DETECTORS = {"sift": sift, "corners": corners}


@dataclass(frozen=True, eq=False)
class ImagePair:
    """The geometry of two images, and each stage on the way. It is true if `fit` is.

    Attributes:
        features: Those of each image.
        putative: The matches found by appearance alone.
        first_fit: The fit to `putative`.
        matches: The rows of `fit`: the first inliers and what guided matching added, or else `putative`.
        fit: The result.
    """

    features: tuple[Features, Features]
    putative: Matches
    first_fit: Fit[Any]
    matches: Matches
    fit: Fit[Any]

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
        model: A relation between two views, such as `Fundamental` or `Homography`.
        features: `"sift"`, which needs the `photos` extra, or `"corners"` for frames of a video.
        guided: Whether to search again.
        seed: The same images and seed give the same result.
    """
    if features not in DETECTORS:
        raise ValueError(f"features must be {' or '.join(map(repr, DETECTORS))}, not {features!r}.")
    model = model or Fundamental
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(DETECTORS[features], (as_gray(image1, "image1"), as_gray(image2, "image2")))
    putative = match(first, second)
    rough = fit(model, putative.x1, putative.x2, quality=putative.quality, seed=seed)
    # Chance is judged on the putative matches alone: guided ones agree with the model by construction.
    if rough and guided:
        matches = match_guided(first, second, putative[rough.inliers], rough.model, rough.threshold)
        if final := fit(model, matches.x1, matches.x2, quality=matches.quality, threshold=rough.threshold, seed=seed):
            return ImagePair((first, second), putative, rough, matches, final)
    return ImagePair((first, second), putative, rough, putative, rough)
