import pickle
from functools import partial

import numpy as np
import pytest

import outvote as ov
from outvote import synthetic
from outvote.synthetic.two_views import INTRINSICS

F_OR_H = [ov.Fundamental, ov.Homography]
TWO_VIEWS = [*F_OR_H, ov.AffineFundamental, ov.Affine, ov.QuadraticTransform]
CALIBRATED = [ov.RelativePose.given(INTRINSICS), ov.Rotation.given(INTRINSICS), ov.Homography]
IN_PLANE, IN_SPACE = [ov.Point, ov.Line, ov.Conic], [ov.Point, ov.Line, ov.Plane, ov.Sphere]
KINDS = [
    (TWO_VIEWS, synthetic.fundamental),
    (TWO_VIEWS, synthetic.affine_fundamental),
    (TWO_VIEWS, synthetic.homography),
    (TWO_VIEWS, synthetic.affine),
    (TWO_VIEWS, synthetic.quadratic_transform),
    (CALIBRATED, synthetic.relative_pose),
    (CALIBRATED, synthetic.rotation),
    (CALIBRATED, synthetic.homography),
    ([ov.Trifocal, ov.HomographyPair], synthetic.trifocal),
    ([ov.Trifocal, ov.HomographyPair], synthetic.homography_pair),
    (IN_PLANE, synthetic.point),
    (IN_PLANE, synthetic.line),
    (IN_PLANE, synthetic.conic),
    (IN_SPACE, partial(synthetic.point, dimension=3)),
    (IN_SPACE, partial(synthetic.line, dimension=3)),
    (IN_SPACE, synthetic.plane),
    (IN_SPACE, synthetic.sphere),
]


@pytest.mark.parametrize(("candidates", "generate"), KINDS)
def test_the_generating_kind_is_chosen(candidates, generate):
    for seed, outliers in enumerate([0.1, 0.3, 0.5]):
        scene = generate(outliers=outliers, seed=seed)
        selection = ov.select(candidates, *scene.data)
        assert selection and type(selection.best.model) is type(scene.model), selection.reason
        assert np.mean(selection.best.inliers == scene.inliers) > 0.95


@pytest.mark.parametrize("criterion", ["gric", "evidence"])
@pytest.mark.parametrize("name", ["fundamental", "affine_fundamental", "homography", "affine"])
def test_the_other_criteria_choose_it_too(criterion, name):
    scene = getattr(synthetic, name)(outliers=0.4)
    selection = ov.select(TWO_VIEWS, *scene.data, criterion=criterion)
    assert type(selection.best.model) is type(scene.model)
    if criterion == "gric":
        assert selection.margin > 0
    else:
        probabilities = [candidate.probability for candidate in selection.ranking]
        assert sum(probabilities) == pytest.approx(1) and probabilities == sorted(probabilities, reverse=True)


@pytest.mark.parametrize("criterion", ["auto", "gric", "evidence"])
@pytest.mark.parametrize("name", ["point", "line"])
def test_a_degenerate_candidate_neither_wins_nor_sets_the_noise(criterion, name):
    scene = getattr(synthetic, name)(400, noise=1.0)
    selection = ov.select(IN_PLANE, *scene.data, criterion=criterion, max_iterations=500)
    assert selection and type(selection.best.model) is type(scene.model)
    assert selection.sigma == pytest.approx(1.0, rel=0.2)


def test_a_kind_that_fits_only_loosely_has_little_evidence():
    for seed in range(3):
        ranking = ov.select([ov.Similarity, ov.Affine], *synthetic.affine(seed=seed).data, criterion="evidence").ranking
        assert ranking[1].name == "similarity" and ranking[1].log_evidence < 0.1 * ranking[0].log_evidence


@pytest.mark.parametrize("degree", [1, 2, 3])
def test_the_degree_of_a_polynomial_is_found(degree):
    kinds = [ov.Polynomial.given(degree=each) for each in range(1, 5)]
    selection = ov.select(kinds, *synthetic.polynomial(degree=degree, outliers=0.5).data)
    assert selection.best.model.degree == degree and f"polynomial of degree {degree}" in selection._repr_html_()


def test_a_dominant_plane_fools_only_gric():
    scene = synthetic.fundamental(500, coplanar=0.92)
    assert isinstance(ov.select(F_OR_H, *scene.data, criterion="gric").best.model, ov.Homography)
    assert isinstance(ov.select(F_OR_H, *scene.data, criterion="evidence").best.model, ov.Fundamental)
    selection = ov.select(F_OR_H, *scene.data)
    assert isinstance(selection.best.model, ov.Fundamental) and selection.margin < 0
    assert "off the best homography" in selection.reason


def test_select_and_fit_agree_where_the_call_is_close():
    verdicts = set()
    for seed in range(40):
        data = synthetic.fundamental(120, coplanar=0.9, outliers=0.4, seed=seed).data
        fit, best = ov.fit(ov.Fundamental, *data), ov.select(F_OR_H, *data).best
        assert best.model == (fit.model if fit else fit.simpler.model)
        verdicts.add(fit.status)
    assert verdicts == {"ok", "degenerate"}


def test_a_kind_is_tested_against_one_that_it_does_not_fall_back_on():
    for coplanar, expected in (0.9, ov.Fundamental), (1.0, ov.Affine):
        data = synthetic.affine_fundamental(400, coplanar=coplanar).data
        assert type(ov.select([ov.Fundamental, ov.Affine], *data).best.model) is expected


def test_outliers_to_all_candidates_do_not_sway_gric():
    x1, x2 = synthetic.homography(outliers=0).data
    wild = np.random.default_rng(0).uniform(0, 768, (2, 300, 2))
    clean = ov.select(F_OR_H, x1, x2, criterion="gric", sigma=0.5)
    dirty = ov.select(F_OR_H, np.vstack([x1, wild[0]]), np.vstack([x2, wild[1]]), criterion="gric", sigma=0.5)
    assert dirty.count <= clean.count + 10
    assert clean.margin < np.inf and dirty.margin == pytest.approx(
        clean.margin, abs=20
    )  # counted in full, they would move it by 180


def test_the_noise_is_that_of_the_most_general_kind():
    selection = ov.select(F_OR_H[::-1], *synthetic.fundamental().data)
    assert selection.sigma == selection.best.sigma
    assert selection.margin == selection.ranking[1].gric.total - selection.ranking[0].gric.total
    assert pickle.loads(pickle.dumps(selection)).reason == selection.reason


@pytest.mark.parametrize("criterion", ["auto", "gric", "evidence"])
def test_exact_data_noise_and_too_few_rows(criterion):
    select = partial(ov.select, F_OR_H, criterion=criterion, max_iterations=500)
    assert isinstance(select(*synthetic.homography(noise=0).data).best.model, ov.Homography)
    assert select(*synthetic.homography(4, outliers=0).data).best.status == "unverified"
    for count in 0, 3, 200:
        selection = select(*synthetic.homography(count, outliers=1).data)
        assert not selection and selection.best.status == "no_model" and "homography" in selection.reason


@pytest.mark.parametrize("count", [8, 9])
def test_few_matches_of_a_solid_scene_are_no_homography(count):
    def homographies(coplanar):
        scenes = [synthetic.fundamental(count, outliers=0, coplanar=coplanar, seed=seed) for seed in range(20)]
        choices = [ov.select([ov.Fundamental, ov.Homography], *scene.data) for scene in scenes]
        return sum(bool(choice) and isinstance(choice.best.model, ov.Homography) for choice in choices)

    assert homographies(0.0) == 0 and homographies(1.0) >= 16


def test_what_no_candidate_determines_is_degenerate():
    selection = ov.select([ov.Point, ov.Plane], *synthetic.line(dimension=3).data)
    assert not selection and isinstance(selection.best.simpler.model, ov.Line)


@pytest.mark.parametrize("criterion", ["auto", "evidence"])
def test_users_own_models_compete(criterion):
    def polynomial(size):
        return ov.CustomFamily(
            lambda rows: np.linalg.solve(np.vander(rows[:, 0], size), rows[:, 1]),
            lambda model, rows: np.polyval(model, rows[:, 0]) - rows[:, 1],
            sample_size=size,
            size=size,
        )

    generator = np.random.default_rng(0)
    x = generator.uniform(-1000, 1000, 150)
    y = np.where(np.arange(150) < 110, x**2 / 2000 + generator.normal(0, 2, 150), generator.uniform(0, 500, 150))
    selection = ov.select([polynomial(size) for size in (2, 3, 4)], np.column_stack([x, y]), criterion=criterion)
    assert len(selection.best.model.values) == 3


def test_mistakes_are_named():
    data = synthetic.homography().data
    lens = ov.Rotation.given(ov.Camera(INTRINSICS, [0.1, 0, 0, 0]))
    for models, options, message in [
        (ov.Homography, {}, "must be a list"),
        ([], {}, "empty"),
        ([ov.Homography, ov.Line], {}, "give points"),
        ([ov.Homography, lens], {}, "errors differently"),
        (F_OR_H, {"criterion": "aic"}, "criterion"),
        (F_OR_H, {"sigma": -1}, "sigma"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            ov.select(models, *data, **options)


def test_what_fit_finds_among_very_many_outliers_is_selected_too():
    scenes = [ov.synthetic.homography(600, outliers=0.96, seed=seed).data for seed in range(10)]
    found = [data for data in scenes if ov.fit(ov.Homography, *data)]
    assert found and all(ov.select([ov.Fundamental, ov.Homography], *data) for data in found)
