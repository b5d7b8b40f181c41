"""Fit generated data with everyday flaws, beside peers that are told the noise, and print Markdown tables."""

import argparse
from functools import partial

import cells
import numpy as np
import peers
from processes import keep_to_one_core
from suites.models import JOBS, distance
from tasks.conditions import CONDITIONS, draw
from tasks.task import Peer, Task, is_installed, mean, measure, verdict

import outvote as ov

RIGHT, WRONG = 1.5 * peers.NOISE, 4 * peers.NOISE  # the exact inliers' mean distance from the model
MODELS = {
    "Line": JOBS["Line"],
    "Plane": (ov.synthetic.plane, {"Open3D": partial(peers.open3d_plane, samples=1000)}),
    "Circle": JOBS["Circle"],
    "Regression": (partial(ov.synthetic.regression, features=1), {"scikit-learn": peers.scikit_learn}),
    "Polynomial": JOBS["Polynomial"],
    "Rigid in 3D": JOBS["Rigid in 3D"],
    "Similarity": JOBS["Similarity"],
    "Affine": JOBS["Affine"],
    "Homography": (ov.synthetic.homography, {"OpenCV": partial(peers.opencv_matrix, "USAC_MAGSAC")}),
    "Ellipse": (ov.synthetic.ellipse, {}),  # its peer takes seconds for a fit
    "Sphere": (ov.synthetic.sphere, {}),
    "Cylinder": (ov.synthetic.cylinder, {}),
}
MODULES = {"OpenCV": "cv2", "Open3D": "open3d", "scikit-image": "skimage", "scikit-learn": "sklearn"}
COLUMNS = [
    "Trials",
    "Outvote: right",
    '`"ok"` and wrong',
    "Doubted",
    "Trials with a peer",
    "Peer: right",
    "It is wrong",
]


def ours(scene, seed):
    return verdict(ov.fit(scene.family, *scene.data), lambda model: model)


def peer_of(model):
    ((name, fit),) = MODELS[model][1].items()

    def run(scene, seed):
        try:
            return fit(scene)
        except (AttributeError, TypeError, ValueError):  # it gave None or NaN in place of a model
            return None

    return Peer(name, MODULES.get(name, name), run)


def outcomes(model, condition, rivals, seeds):
    """Those of outvote, and those of the peer if there is one."""
    scenes = [draw(MODELS[model][0], CONDITIONS[condition], seed) for seed in seeds]
    task = Task(
        model,
        "",
        "share right",
        lambda scene, found: distance(scene, found) <= RIGHT,
        ours,
        rivals,
        is_wrong=lambda scene, found: not distance(scene, found) <= WRONG,
    )
    return [values[0] for values in measure(task, scenes).values()]


def row(title, measured):
    trials = np.concatenate([each[0] for each in measured])
    our, theirs = mean(trials), [each[1] for each in measured if len(each) > 1]
    texts = [title, len(trials), cells.score_and_time(our), cells.percent(our.wrong), cells.percent(our.doubted)]
    if not theirs:
        return cells.line([*texts, "", "", ""])
    peer = mean(theirs)
    return cells.line([*texts, sum(map(len, theirs)), cells.score_and_time(peer), cells.percent(peer.wrong)])


def lines(models, seeds, alone=False):
    wanted = {} if alone else {model: peer_of(model) for model in models if MODELS[model][1]}
    rivals = {model: [peer] for model, peer in wanted.items() if is_installed(peer.module)}
    measured = {model: [] for model in models}
    yield "\n### Everyday conditions\n"
    yield cells.header(["Condition", *COLUMNS])
    for condition in CONDITIONS:
        for model in models:
            measured[model].append(outcomes(model, condition, rivals.get(model, []), seeds))
        yield row(condition, [each[-1] for each in measured.values()])
    yield row("All", [cell for each in measured.values() for cell in each])
    yield "\n" + cells.header(["Model", *COLUMNS])
    for model in models:
        yield row(f"{model}, beside {wanted[model].name}" if model in rivals else model, measured[model])
    absent = [model for model in wanted if model not in rivals]
    yield cells.skipped(f"the peer for {model}, since {wanted[model].module} is not installed" for model in absent)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=20, help="for each model in each condition")
    parser.add_argument("--seed", type=int, default=0, help="that of the first trial")
    parser.add_argument("--model", choices=MODELS, action="append", help="fit this model; all by default")
    parser.add_argument("--alone", action="store_true", help="leave the peers out")
    arguments = parser.parse_args()
    keep_to_one_core()
    seeds = range(arguments.seed, arguments.seed + arguments.trials)
    for text in lines(arguments.model or list(MODELS), seeds, arguments.alone):
        print(text, flush=True)


if __name__ == "__main__":
    main()
