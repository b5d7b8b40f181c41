"""Several structures in matches or tracks, with their number unknown."""

from functools import partial
from itertools import product

from suites.segmentation import REAL, agreement, one_after_another, opencv
from tasks.task import Peer, Task

import outvote as ov

METRIC = "share labelled rightly"
GRID = list(product((1.0, 2.0, 3.0, 5.0), (15, 20, 30)))  # thresholds, and the least support of a structure


def score(case, labels):
    return agreement(case.labels.astype(int), labels)


def in_matches(file):
    model, function, *best = REAL[file]

    def ours(case, seed):
        return ov.segment(getattr(ov, model), case.x1, case.x2, seed=seed).labels

    def loop(case, seed, threshold, least):
        return one_after_another(partial(opencv, function, threshold), case.x1, case.x2, most=100, least=least)

    peer = Peer("OpenCV in a loop", "cv2", loop, [tuple(best)], GRID)
    return Task(f"Several {file}", file, METRIC, score, ours, [peer])


def our_motions(case, seed):
    return ov.segment_tracks(case.tracks, seed=seed).labels


TASKS = [in_matches("planes"), in_matches("motions"), Task("Motions in tracks", "tracks", METRIC, score, our_motions)]
