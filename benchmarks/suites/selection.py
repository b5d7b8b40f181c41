"""Selection and the errors-in-variables estimate. No peer has either, so the yardstick is one `fit`."""

from functools import partial

from harness import Case

import outvote as ov

F_OR_H = [ov.Fundamental, ov.Homography]
TWO_VIEWS = [*F_OR_H, ov.AffineFundamental, ov.Affine, ov.QuadraticTransform]
JOBS = {"F or H": (F_OR_H, "auto"), "F or H by evidence": (F_OR_H, "evidence"), "five relations": (TWO_VIEWS, "auto")}


def cases():
    for count in 100, 1_000, 10_000:
        for name, generate in ("volume", ov.synthetic.fundamental), ("plane", ov.synthetic.homography):
            scene, size = generate(count, outliers=0.5), f"{count:,} matches of a {name}, 50% outliers"
            yardstick = partial(ov.fit, ov.Fundamental, *scene.data)
            for job, (kinds, criterion) in JOBS.items():
                ours = partial(ov.select, kinds, *scene.data, criterion=criterion)
                yield Case(f"select {job}", size, ours, {"fit Fundamental": yardstick})
            fit = partial(ov.fit, scene.family, *scene.data)
            yield Case("errors in variables", size, partial(ov.errors_in_variables, fit(), *scene.data), {"fit": fit})
