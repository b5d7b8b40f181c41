import numpy as np
import pytest

import outvote as ov

SCENES = {
    "easy": lambda: ov.synthetic.homography(),
    "many rounds": lambda: ov.synthetic.homography(600, outliers=0.93),
    "degenerate": lambda: ov.synthetic.fundamental(coplanar=1.0),
    "nothing": lambda: ov.synthetic.homography(outliers=1.0),
    "known numbers": lambda: ov.synthetic.absolute_pose(),
    "twins": lambda: ov.synthetic.relative_pose(coplanar=1.0, direction=(0, 0, -1)),
    "derived columns": lambda: ov.synthetic.vanishing_point(),
    "plane": lambda: ov.synthetic.plane(),
}


@pytest.mark.parametrize("name", SCENES)
@pytest.mark.parametrize("seed", [0, 7])
def test_a_fit_is_the_same_whether_or_not_its_arguments_need_converting(name, seed):
    scene = SCENES[name]()
    ov.fit(scene.family, *scene.data, threshold=9.0, max_iterations=3)  # leaves another request in the workspace
    direct = ov.fit(scene.family, *scene.data, seed=seed)
    converted = ov.fit(scene.family, *(array.tolist() for array in scene.data), seed=seed)
    assert ov.export.to_json(direct) == ov.export.to_json(converted)


def test_rows_that_were_set_aside_or_a_second_structure_are_still_looked_at():
    generator = np.random.default_rng(0)
    x = generator.uniform(0, 100, 400)
    two_lines = np.column_stack([x, np.where(np.arange(400) < 205, x, 100 - x) + generator.normal(0, 0.3, 400)])
    level = np.column_stack([x, np.where(np.arange(400) < 300, 7.0, generator.uniform(0, 100, 400))])
    for points in (two_lines, level):
        converted = ov.fit(ov.Line, points.tolist())
        assert ov.export.to_json(ov.fit(ov.Line, points)) == ov.export.to_json(converted)
    assert converted.inliers.sum() >= 300 and "second line" in ov.fit(ov.Line, two_lines).reason
