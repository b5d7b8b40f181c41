"""The least gradient of an edge, from an image's noise and contrast."""

import math
from typing import NamedTuple

import numpy as np

from outvote.hough.edgels.suppression import Rows, sample_energy
from outvote.imaging.contrast import exposure_gain

# Standard deviations of the gradient's noise, which noise alone passes at one pixel in a thousand.
NOISE_MULTIPLE = 3.7
# The share of the image's range per pixel that a plain edge has. Heavy noise must not hide such edges.
PLAIN_CONTRAST = 0.03
# The same for a clear edge. Where objects fill an image, their own gradients pass for its noise, and must not hide it.
CLEAR_CONTRAST = 0.06
# Standard deviations, down to which the threshold then goes. The votes sort out the noise that passes.
LEAST_NOISE_MULTIPLE = 2.4
# Standard deviations of the gradient. Neighbours differ by 4.6 in a sensor's noise, and by less in texture.
WHITENESS = 2.5
# The share of an image that is taken to show nothing but noise.
QUIET_SHARE = 0.25
# The share of the image's range per pixel below which edges are banding and compression.
LEAST_CONTRAST = 1 / 200
# A thousand samples give the noise to about 3%.
SAMPLED_ROWS, SAMPLED_COLUMNS = 12, 96


class Threshold(NamedTuple):
    """Gradients, in the units of the planes per pixel."""

    least: float
    noise: float  # the standard deviation of each component
    noisy: bool  # whether even plain edges are near the noise


def automatic_threshold(rows: Rows, contrast: float, quantum: float) -> Threshold:
    """Stay above the noise, and above the steps of one `quantum` that rounding leaves in a smooth slope."""
    planes = rows.sobel.planes
    samples = np.empty((min(SAMPLED_ROWS, planes.shape[1]), min(SAMPLED_COLUMNS, planes.shape[2])), np.float32)
    sample_energy(rows, samples)
    energies, rank = samples.ravel(), int(QUIET_SHARE * samples.size)
    energies.partition(rank)
    # The magnitude of a gradient of noise follows Rayleigh's law.
    noise = math.sqrt(energies.item(rank) / (-2 * math.log(1 - QUIET_SHARE)))
    noisy = PLAIN_CONTRAST * contrast < NOISE_MULTIPLE * noise and _roughness(planes) > WHITENESS * noise
    if noisy:
        above_noise = max(PLAIN_CONTRAST * contrast, LEAST_NOISE_MULTIPLE * noise)
    else:
        above_noise = min(NOISE_MULTIPLE * noise, CLEAR_CONTRAST * contrast)
        noise = min(noise, above_noise / LEAST_NOISE_MULTIPLE)  # the rest of the texture shows as edge points
    least = max(above_noise, quantum if contrast > quantum else 0.0)
    # Floats beyond 0 to 1 are a few bright or dark spots. Neither those nor a lamp must hide the rest.
    usual = contrast if planes.dtype == np.uint8 else min(contrast, 1.0)
    if planes.dtype != np.uint8 and LEAST_CONTRAST * usual > least:
        usual /= exposure_gain(planes)
    return Threshold(max(least, LEAST_CONTRAST * usual), noise, noisy)


def _roughness(planes: np.ndarray) -> float:
    """The median difference between neighbouring pixels."""
    rows = planes[:, :: planes.shape[1] // 4 + 1].astype(np.float32)
    steps = abs(rows[..., 1:] - rows[..., :-1]).ravel()
    if not len(steps):
        return 0.0
    steps.partition(len(steps) // 2)
    return steps.item(len(steps) // 2)
