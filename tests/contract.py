"""What every model must satisfy. A model's tests subclass `Contract` and set `make` to its generator."""

import pickle

import numpy as np
import pytest

import outvote as ov
from outvote.consensus.estimator import Estimator
from outvote.consensus.formulas.registry import compiled
from outvote.fitting.arguments import as_arrays, as_family


class Truth:
    """A scene as the family's formulas see it."""

    def __init__(self, scene):
        self.family, arrays = as_arrays(as_family(scene.family), scene.data)
        with Estimator(self.family, arrays) as estimator:
            self.frame, self.unit = estimator.frame, estimator.unit
        self.points = (np.hstack(self.family.columns(arrays)) - self.frame.center) / self.frame.scale
        self.known = self.family.known(self.frame)
        self.model = self.family.from_model(scene.model, self.frame)

    def step(self, model, delta):
        return compiled(self.family).step(np.empty((0, 1)), np.append(model, delta), self.known)[:, 0]

    def distances(self, model, points):
        return compiled(self.family).distances(points.T, model, self.known)[-1]

    def residuals(self, model, points):
        rows = compiled(self.family).linearization(points.T, model, self.known)
        return rows.reshape(self.family.codimension, 1 + self.family.freedoms, -1)


class Contract:
    make = None  # staticmethod(generator), taking count, outliers, noise and seed
    noise = 0.5  # typical, in the data's units
    outliers = 0.4
    movable = True  # whether shifting and scaling all arrays gives the same problem

    def scene(self, count=300, **options):
        return self.make(count, **{"outliers": self.outliers, "noise": self.noise, "seed": 1} | options)

    def exact(self):
        scene = self.scene(noise=1e-9 * self.noise)
        truth = Truth(scene)
        truth.points = truth.points[scene.inliers]
        return truth

    @pytest.mark.parametrize("seed", range(3))
    def test_recovers_an_exact_model_among_outliers(self, seed):
        scene = self.scene(noise=1e-7 * self.noise, seed=seed)
        fit = ov.fit(scene.family, *scene.data)
        assert fit.status == "ok"
        assert np.array_equal(fit.inliers[~scene.inliers], np.zeros((~scene.inliers).sum(), bool))
        assert fit.residuals[scene.inliers].max() < 1e-5 * self.noise

    def test_every_root_fits_its_sample_and_one_is_the_truth(self):
        truth = self.exact()
        family, generator, found = truth.family, np.random.default_rng(0), []
        for _ in range(20):
            sample = truth.points[generator.choice(len(truth.points), family.sample_size, replace=False)]
            roots = compiled(family).solve(sample.reshape(-1, 1), known=truth.known).reshape(-1, family.size)
            roots = [root for root in roots if np.isfinite(root[0])]
            for root in roots:
                assert truth.distances(root, sample).max() < 1e-5
                assert np.allclose(truth.step(root, np.zeros(family.freedoms)), root, atol=1e-5)
            found.append(any(np.median(truth.distances(root, truth.points)) < 1e-5 for root in roots))
        assert np.mean(found) >= 0.9

    def test_jacobian_matches_finite_differences(self):
        truth = Truth(self.scene(20, outliers=0))
        freedoms = truth.family.freedoms
        rows = truth.residuals(truth.model, truth.points)
        for index, delta in enumerate(1e-6 * np.eye(freedoms)):
            ahead, behind = (truth.distances(truth.step(truth.model, d), truth.points) for d in (delta, -delta))
            slope = 2 * (rows[:, 0] * rows[:, 1 + index]).sum(axis=0)
            assert np.allclose((ahead**2 - behind**2) / 2e-6, slope, rtol=1e-4, atol=1e-8)
        assert np.linalg.matrix_rank(rows[:, 1:].transpose(0, 2, 1).reshape(-1, freedoms)) == freedoms

    def test_model_survives_the_frame(self):
        truth = self.exact()
        again = truth.family.from_model(truth.family.to_model(truth.model, truth.frame), truth.frame)
        assert truth.distances(again, truth.points).max() < 1e-7

    def test_noise_mask_and_covariance(self):
        scene = self.scene(500)
        fit = ov.fit(scene.family, *scene.data)
        assert fit.status == "ok"
        assert fit.sigma == pytest.approx(self.noise, rel=0.15)
        assert fit.inliers[scene.inliers].mean() >= 0.95
        assert fit.covariance.shape == (len(fit.model.parameters),) * 2
        assert np.all(np.diag(fit.covariance) >= 0) and fit.covariance.trace() > 0

    @pytest.mark.parametrize(("scale", "shift"), [(1e-6, 0.0), (1e6, 0.0), (0.04, 4e6)])
    def test_shift_and_scale_change_nothing(self, scale, shift):
        if not self.movable:
            pytest.skip("what is given ties the data to their units")
        scene = self.scene()
        plain = ov.fit(scene.family, *scene.data)
        moved = ov.fit(scene.family, *(array * scale + shift for array in scene.data))
        assert moved.status == "ok"
        assert np.allclose(moved.residuals[scene.inliers] / scale, plain.residuals[scene.inliers], atol=self.noise / 4)
        assert moved.sigma / scale == pytest.approx(plain.sigma, rel=0.05)

    def test_is_repeatable_and_picklable(self):
        scene = self.scene()
        first = ov.fit(scene.family, *scene.data)
        ov.fit(scene.family, *self.scene(700, seed=2).data)
        second = pickle.loads(pickle.dumps(ov.fit(scene.family, *scene.data)))
        assert first.model == second.model
        assert np.array_equal(first.residuals, second.residuals)
        assert np.array_equal(first.covariance, second.covariance)

    def test_too_little_data_gets_a_status(self):
        scene = self.scene()
        for rows in (slice(0), [0] * 50):
            fit = ov.fit(scene.family, *(array[rows] for array in scene.data))
            assert not fit
            assert len(fit.residuals) == len(scene.data[0][rows])
