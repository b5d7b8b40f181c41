"""Patches of an image, described by their gradients, and the codebook of words that they are matched to."""

import math

import numpy as np

from outvote._jit import kernel
from outvote._jit.signatures import F32_2D, F32_3D, I32_2D
from outvote.imaging.gradients import central_differences, half_turn_angle

# Pixels between patches in an image: half a cell, so that one of them lies near each part.
STRIDE = 2
# Pixels. A patch is a square of cells, and displacements are counted in them.
CELL = 4
# Cells across a patch, as in SIFT.
CELLS = 4
PATCH = CELL * CELLS
# Bins in half a turn: an object may be lighter or darker than its background.
DIRECTIONS = 8
LENGTH = CELLS * CELLS * DIRECTIONS
# Words that each patch activates, since the nearest one is often a matter of chance.
MATCHES = 4
# A descriptor of this length shows a flat patch, which votes little.
FLAT = 0.3
# Rounds of k-means. The votes are learned afterwards, so the words need not converge.
ROUNDS = 8
# Rows that are described at a time, to bound the memory.
STRIP = 64
# The bits of a similarity that give way to a word's index.
INDEX_BITS = 2**12 - 1


def describe(gray: np.ndarray, stride: int) -> np.ndarray:
    """The descriptor of the patch at every `stride` pixels, as (rows, columns, LENGTH). None is longer than 1."""
    halves = np.zeros((gray.shape[0] // STRIDE + 2, gray.shape[1] // STRIDE + 2, DIRECTIONS), np.float32)
    _add_gradients(np.pad(np.ascontiguousarray(gray, np.float32), 1, mode="edge"), halves)
    # Cells overlap, so that a small shift changes them little.
    halves = halves[:-3] + halves[3:] + 3 * (halves[1:-2] + halves[2:-1])
    cells = np.sqrt((halves[:, :-3] + halves[:, 3:] + 3 * (halves[:, 1:-2] + halves[:, 2:-1])) / 64)
    span, step = 2 * CELLS - 1, stride // STRIDE
    patches = np.empty((*((side - span) // step + 1 for side in cells.shape[:2]), LENGTH), np.float32)
    _join_cells(cells.reshape(len(cells), -1), step, patches)
    return patches


@kernel
def _join_cells(cells: F32_2D, step: int, patches: F32_3D) -> None:
    """Each patch takes every second cell, less their mean."""
    for y in range(len(patches)):
        for x in range(patches.shape[1]):
            patch, total, squares = patches[y, x], np.float32(0), np.float32(FLAT**2)
            for cell in range(CELLS * CELLS):
                source = cells[step * y + 2 * (cell // CELLS), (step * x + 2 * (cell % CELLS)) * DIRECTIONS :]
                for direction in range(DIRECTIONS):
                    patch[cell * DIRECTIONS + direction] = source[direction]
            for entry in range(LENGTH):
                total += patch[entry]
            for entry in range(LENGTH):
                patch[entry] -= total / np.float32(LENGTH)
                squares += patch[entry] ** 2
            scale = np.float32(1 / math.sqrt(squares))
            for entry in range(LENGTH):
                patch[entry] *= scale


@kernel
def _add_gradients(padded: F32_2D, halves: F32_3D) -> None:
    for y in range((len(halves) - 2) * STRIDE):
        for x in range((halves.shape[1] - 2) * STRIDE):
            gx, gy = central_differences(padded[y], padded[y + 1], padded[y + 2], x)
            magnitude, turn = math.sqrt(gx * gx + gy * gy), half_turn_angle(gx, gy) / math.pi * DIRECTIONS
            lower, counts = int(turn), halves[y // STRIDE + 1, x // STRIDE + 1]
            counts[lower % DIRECTIONS] += magnitude * (lower + 1 - turn)
            counts[(lower + 1) % DIRECTIONS] += magnitude * (turn - lower)


def learn_words(patches: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """Cluster descriptors by spherical k-means."""
    words = patches[random.choice(len(patches), min(count, len(patches)), replace=False)]
    for _ in range(ROUNDS):
        words /= np.linalg.norm(words, axis=1, keepdims=True) + 1e-9
        np.add.at(words, match(patches, words)[0][:, 0], patches)
    return words / (np.linalg.norm(words, axis=1, keepdims=True) + 1e-9)


def match(patches: np.ndarray, words: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Find each descriptor's nearest words, nearest first, and how strongly it activates each."""
    flat = patches.reshape(-1, LENGTH)
    nearest, strengths = np.empty((len(flat), MATCHES), np.int32), np.empty((len(flat), MATCHES), np.float32)
    for start in range(0, len(flat), 512):
        block = slice(start, start + 512)
        similarities = flat[block] @ words.T
        _take_nearest(similarities, similarities.view(np.int32), nearest[block], strengths[block])
    return nearest.reshape(*patches.shape[:-1], MATCHES), strengths.reshape(*patches.shape[:-1], MATCHES)


def match_image(gray: np.ndarray, words: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`match` for every patch of an image, a strip at a time, since descriptors take 128 bytes a pixel."""
    strips, skipped = [], CELL // STRIDE  # a strip's outermost patches lack the pixels beyond it
    for top in range(0, len(gray) - PATCH + 1, STRIP):
        patches = describe(gray[max(top - CELL, 0) : top + STRIP + PATCH + CELL], STRIDE)
        strips.append(match(patches[skipped if top else 0 :][: STRIP // STRIDE], words))
    nearest, strengths = map(np.concatenate, zip(*strips, strict=True))
    return nearest, strengths


@kernel
def _take_nearest(similarities: F32_2D, bits: I32_2D, nearest: I32_2D, strengths: F32_2D) -> None:
    """Positive floats sort as their bits do. With the word in the lowest bits, a vectorized maximum finds it."""
    for patch in range(len(bits)):
        keys = bits[patch]
        for place in range(MATCHES):
            best = np.int32(0)
            for word in range(len(keys)):
                best = max(best, np.int32(keys[word] & ~INDEX_BITS | word))
            winner = best & INDEX_BITS
            nearest[patch, place], strengths[patch, place] = winner, max(similarities[patch, winner], 0.0)
            keys[winner] = -1 << 31
