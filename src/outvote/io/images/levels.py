"""Pixel values of more than eight bits: no-data values, transparency, and the reduction to eight bits."""

import numpy as np

from outvote.imaging.contrast import LARGEST_READING, value_range
from outvote.imaging.gray import LUMA

# As a share of the other pixels' range. An isolated lowest or highest value stays visible at this distance from them.
ISOLATED_GAP = 0.25
# As a share of white. A drawing that is lighter than this on average gets a black backdrop.
LIGHT = 0.75


def shown(pixels: np.ndarray, gray: bool, full_depth: bool) -> np.ndarray:
    """Turn (height, width, channels) into opaque gray or RGB. A second or fourth channel is alpha."""
    if pixels.shape[2] in (2, 4):
        pixels = _on_backdrop(pixels[..., :-1], pixels[..., -1:])
    if pixels.dtype != np.uint8:
        pixels = _without_isolated_extremes(filled(pixels))
    if gray and pixels.shape[2] == 3:
        pixels = _as_type(pixels @ LUMA[:, None], pixels.dtype)
    if pixels.dtype != np.uint8 and not full_depth:
        pixels = _with_eight_bits(pixels)
    if not gray and pixels.shape[2] == 1:
        return np.dstack([pixels] * 3)
    return np.require(pixels[..., 0] if gray else pixels, requirements=["C", "W"])


def filled(pixels: np.ndarray, no_data: float = np.nan) -> np.ndarray:
    """Give the darkest value to pixels that have none."""
    known = pixels != no_data
    if pixels.dtype.kind == "f":
        known &= np.abs(pixels) < LARGEST_READING
    return pixels if known.all() else np.where(known, pixels, pixels[known].min() if known.any() else 0)


def _without_isolated_extremes(pixels: np.ndarray) -> np.ndarray:
    """Move a lowest or highest value closer if its gap to the rest exceeds their range, as that of -9999 does."""
    lowest, highest = pixels.min(), pixels.max()
    above, below = pixels > lowest, pixels < highest
    low, high = float(pixels.min(where=above, initial=highest)), float(pixels.max(where=below, initial=lowest))
    span = high - low
    if span <= 0 or max(low - float(lowest), float(highest) - high) <= span:
        return pixels
    gaps = [ISOLATED_GAP * span if gap > span else gap for gap in (low - float(lowest), float(highest) - high)]
    return pixels.clip(*_as_type(np.array([low - gaps[0], high + gaps[1]]), pixels.dtype))


def _with_eight_bits(pixels: np.ndarray) -> np.ndarray:
    """Scale by the bits in use, which keeps a photo's exposure. Stretch values that fill under half of that range."""
    black, white = value_range(pixels)
    full = 1 if pixels.dtype.kind == "f" and white <= 1 else 2 ** max(int(white).bit_length(), 8) - 1
    if black == white or (black >= 0 and 2 * (white - black) >= full):
        black, white = 0, full
    levels = np.subtract(pixels, black, dtype=np.result_type(pixels, np.float32))
    levels /= white - black
    return _as_type(255 * levels.clip(0, 1, out=levels), np.dtype(np.uint8))


def _on_backdrop(colors: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """Put white behind transparent pixels, which hold arbitrary colours, or black if the drawing is light."""
    if alpha.min() == alpha.max():
        return colors
    colors, opacity = filled(colors), (alpha / alpha.max()).astype(np.float32)
    visible = colors[opacity[..., 0] > 0]
    black, white = float(visible.min()), float(visible.max())
    if colors.dtype == np.uint8 or black == white:
        black, white = 0, np.iinfo(colors.dtype).max if colors.dtype.kind in "iu" else 1
    painted = colors * opacity
    light = painted.mean() / opacity.mean() > black + LIGHT * (white - black)
    return _as_type(painted + (black if light else white) * (1 - opacity), colors.dtype)


def _as_type(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    return (values if dtype.kind == "f" else np.rint(values)).astype(dtype)


def upright(pixels: np.ndarray, orientation: object) -> np.ndarray:
    """Apply an EXIF orientation, from 1 to 8."""
    pixels = pixels.swapaxes(0, 1) if orientation in (5, 6, 7, 8) else pixels
    return pixels[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]
