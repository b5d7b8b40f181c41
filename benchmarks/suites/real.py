"""Real matches with ground truth, from the folder given as `--data`. Each row runs a whole file.

The error is one less the score that accuracy.py gives the same task.
"""

import dataset
import numpy as np
from harness import Case
from tasks.match_peers import opencv
from tasks.matches import FUNDAMENTAL, HOMOGRAPHY, LONG


def case(task, kind, threshold, stored, ranked):
    pairs, method = [dataset.as_matches(pair, ranked) for pair in stored], "USAC_PROSAC" if ranked else "USAC_MAGSAC"

    def ours():
        return [matrix if ok else None for matrix, ok in (task.ours(pair, 0) for pair in pairs)]

    def peer():
        return [opencv(method, kind, pair, 0, threshold, LONG) for pair in pairs]

    def error(answers):
        scores = [
            0 if matrix is None else task.score(pair, matrix) for pair, matrix in zip(pairs, answers, strict=True)
        ]
        return 1 - np.mean(scores)

    size = f"{len(pairs)} real pairs, {'with' if ranked else 'without'} quality"
    return Case(f"fit {kind.capitalize()}", size, ours, {f"OpenCV {method}": peer}, error)


def cases():
    for task, kind, threshold in (FUNDAMENTAL, "fundamental", 0.5), (HOMOGRAPHY, "homography", 8.0):
        if stored := dataset.given(task.file):
            yield from (case(task, kind, threshold, stored, ranked) for ranked in (True, False))
