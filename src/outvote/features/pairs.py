"""From two images to their geometry."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

from threadpoolctl import threadpool_limits

from outvote.features.alignment import align
from outvote.features.guided import CalibratedRelation, expected_matches, match_guided
from outvote.features.harris import corners
from outvote.features.matching import match
from outvote.features.records import Features, Matches
from outvote.features.sift.detector import sift
from outvote.features.stars import match_stars
from outvote.fitting.arguments import as_family
from outvote.fitting.fit import fit
from outvote.fitting.result import Fit
from outvote.fitting.selection import Selection, select
from outvote.geometry.cameras import Camera
from outvote.imaging.gray import as_brightness
from outvote.models.poses.calibrated import CalibratedFamily
from outvote.models.views.fundamental import Fundamental
from outvote.models.views.homography import Homography

DETECTORS = {"sift": sift, "corners": corners}
RELATIONS = Fundamental, Homography
# With fewer inliers than this, stars are tried too. Descriptors pair some of those, but often with a wrong neighbour.
FEW_FOR_STARS = 100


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


def verify_matches(features: tuple[Features, Features], putative: Matches, model: Any, **options: Any) -> ImagePair:
    """Fit a relation to the putative matches, or choose among a list of relations. `options` are those of `fit`."""
    if isinstance(model, (list, tuple)):
        selection = select(model, *putative.points, quality=putative.quality, **options)
        return ImagePair(features, putative, selection.best, putative, selection.best, selection)
    found = fit(model, *putative.points, quality=putative.quality, **options)
    return ImagePair(features, putative, found, putative, found)


def relate(features: tuple[Features, Features], model: Any, fewest: int) -> ImagePair | None:
    """Match and verify one pair among many. Return None unless the relation is "ok" and has `fewest` inliers."""
    putative = match(*features)
    if len(putative) < fewest:
        return None
    pair = verify_matches(features, putative, model)
    return pair if pair and pair.fit.inliers.sum() >= fewest else None


def match_images(
    image1: Any, image2: Any, model: Any = None, *, features: str = "sift", guided: bool = True, seed: int = 0
) -> ImagePair:
    """Detect features, match them, fit a relation, search again where it points, and refit.

    If that finds few matches and the images are star fields, their stars are paired by `register`.

    Args:
        image1, image2: Gray or RGB arrays, as from `io.read_image`.
        model: A relation between two views, or a list to choose from: by default `[Fundamental, Homography]`.
        features: `"sift"`, or `"corners"` for frames of a video.
        guided: Whether to search again.
        seed: The same images and seed give the same result.
    """
    if features not in DETECTORS:
        raise ValueError(f"features must be {' or '.join(map(repr, DETECTORS))}, not {features!r}.")
    grays = as_brightness(image1, "image1"), as_brightness(image2, "image2")
    with ThreadPoolExecutor(2) as pool, threadpool_limits(1, "blas"):  # on small products, its threads mostly wait
        first, second = pool.map(DETECTORS[features], grays)
        putative = match(first, second)
    model = RELATIONS if model is None else model
    pair = verify_matches((first, second), putative, model, seed=seed)
    found = int(pair.fit.inliers.sum()) if pair else 0
    if found < FEW_FOR_STARS and (stars := match_stars(image1, image2, seed)) and len(stars[1]) > found:
        return verify_matches(*stars, model, seed=seed)
    if not (pair and guided):
        return pair
    rough, family = pair.fit, _chosen_family(pair, model)
    guide = _in_pixels(rough.model, family)
    more = match_guided(first, second, pair.inliers, guide, rough.threshold)
    if features == "corners":
        more = align(*grays, more)
        more += align(*grays, expected_matches(first, more, guide))
    # Guided matches were chosen for their small residuals, so they cannot tell where inliers end.
    refit = fit(family, *more.points, quality=more.quality, threshold=rough.threshold, seed=seed)
    if not refit or refit.inliers.sum() < rough.inliers.sum():  # in grainy frames, few patches align
        return pair
    # Nor are guided matches evidence, so the verdict is the first fit's.
    reason = f"{rough.reason.rstrip('.')}; after guided matching it fits {refit.inliers.sum():,}."
    final = replace(refit, reason=reason, iterations=rough.iterations, confidence=rough.confidence)
    return replace(pair, matches=more, fit=final)


def _chosen_family(pair: ImagePair, model: Any) -> Any:
    if pair.selection is None:
        return as_family(model)
    families = (as_family(each).for_widths((2, 2)) for each in model)
    return next(family for family in families if family.name == pair.selection.ranking[0].name)


def _in_pixels(model: Any, family: Any) -> Any:
    """A relation between rays gets its cameras, with the focal length that was fitted if there is one."""
    if not isinstance(family, CalibratedFamily):
        return model
    first, second = family.cameras
    if hasattr(model, "focal_length"):
        first, second = (Camera.pinhole(model.focal_length, camera.matrix[:2, 2]) for camera in (first, second))
    return CalibratedRelation(model, (first, second))
