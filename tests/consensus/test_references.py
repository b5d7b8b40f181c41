"""Each of the engine's kernels agrees with a slow, obvious twin."""

import math

import numpy as np
import pytest
from scipy import optimize, stats

import outvote as ov
from outvote._jit import kernel
from outvote._jit.signatures import F64_1D, I64_1D
from outvote.consensus.data.ranking import rank
from outvote.consensus.estimator import Estimator
from outvote.consensus.search import irls, preemption, scoring
from outvote.consensus.state import BINS, PointSet
from outvote.consensus.verify import histogram, nfa, noise
from outvote.fitting.arguments import as_arrays
from outvote.numerics.probability import BANDS_TRIED, gaussian_quantile, log_f_tail, log_false_alarms, region_widening

SEEDS = range(5)


def loaded(kind, *arrays):
    estimator = Estimator(*as_arrays(kind.family, arrays))
    estimator.load()
    return estimator, estimator.workspace.data


@kernel
def fill_histogram(errors: F64_1D, counts: I64_1D) -> None:
    histogram.fill_histogram(errors, len(errors), counts)


@kernel
def mixture_sigma(counts: I64_1D, codimension: int, top: int, outliers: float) -> float:
    return noise.mixture_sigma(counts, codimension, top, outliers, 0.0)


@kernel
def solve_normal_equations(points: PointSet, damping: float) -> float:
    return irls.solve_normal_equations(points, damping)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_radix_sort_is_a_stable_sort(seed):
    generator, (_, data) = np.random.default_rng(seed), loaded(ov.Line, np.zeros((500, 2)))
    merits = generator.choice([-1, 1], 500) * generator.integers(1, 60, 500) * 10.0 ** generator.integers(-3, 3)
    merits[generator.choice(500, 5 * (seed % 2))] = np.nan
    rank(merits, 500, data.ranking, data.scratch)
    assert data.ranking[:500].tolist() == np.argsort(-merits, kind="stable").tolist()


@pytest.mark.parametrize("seed", SEEDS)
def test_hashing_keeps_every_distinct_row_and_drops_nearly_every_copy(seed):
    generator = np.random.default_rng(seed)
    rows = generator.normal(size=(150, 3))[generator.integers(0, 150, 500)]
    kept = rows[loaded(ov.Plane, rows)[0].loaded_rows]
    distinct = set(map(tuple, rows))
    assert set(map(tuple, kept)) == distinct and len(kept) <= 1.15 * len(distinct)


@pytest.mark.parametrize("seed", SEEDS)
def test_at_most_four_matches_to_one_place_are_searched(seed):
    x1, x2 = np.random.default_rng(seed).uniform(0, 1000, (2, 300, 2))
    x2[:40] = x2[0]
    rows = loaded(ov.Homography, x1, x2)[0].loaded_rows
    assert np.count_nonzero(rows < 40) == 4 and np.count_nonzero(rows >= 40) >= 259


@pytest.mark.parametrize("seed", SEEDS)
def test_the_score_and_the_step_are_those_of_weighted_least_squares(seed):
    generator = np.random.default_rng(seed)
    x = generator.normal(size=(203, 3))
    estimator, data = loaded(ov.Regression, x, x[:, :1] + generator.normal(size=(203, 1)))
    terms, y = np.column_stack([np.ones(203), estimator.points[:3].T]), estimator.points[3]
    data.model[:4] = model = generator.normal(0, 0.1, 4)
    scoring.set_loss(data, 0.2, 0.9, False)
    scoring.rescore(data)
    residuals = terms @ model - y
    assert data.score == pytest.approx(np.log2((0.81 + 0.04) / (residuals**2 + 0.04)).clip(0).sum(), rel=1e-3)
    irls.linearize(data)
    solve_normal_equations(data, 0.0)
    roots = np.sqrt((residuals**2 < 0.81) / (residuals**2 + 0.04))
    assert np.allclose(data.scratch.model_and_step[4:8], np.linalg.lstsq(terms * roots[:, None], -residuals * roots)[0])


@pytest.mark.parametrize("seed", SEEDS)
def test_preemptive_scoring_keeps_the_hypothesis_that_full_scoring_would(seed):
    estimator, data = loaded(ov.Line, *ov.synthetic.line(2000, outliers=0.6, seed=seed).data)
    scoring.set_loss(data, 0.005, 0.04, False)
    preemption.sample_round(data, 32, 1)
    first, second = data.scratch.samples[:4, :32].T.reshape(32, 2, 2).transpose(1, 0, 2)
    normals = (second - first)[:, ::-1] * [1, -1] / np.linalg.norm(second - first, axis=1, keepdims=True)
    errors = (normals @ estimator.points - (normals * first).sum(axis=1, keepdims=True)) ** 2
    scores = np.log2((0.04**2 + 0.005**2) / (errors + 0.005**2)).clip(0).sum(axis=1)
    assert np.abs(scores - data.shortlist_scores[0]).min() < 1e-3 * scores.max()
    assert data.shortlist_scores[0] > 0.95 * scores.max()


@pytest.mark.parametrize("seed", SEEDS)
def test_the_histogram_counts_the_distances_below_each_edge(seed):
    distances = np.append(10 ** np.random.default_rng(seed).uniform(-11, 2, 500), [0, np.inf, np.nan])
    fill_histogram(distances**2, counts := np.empty(BINS, np.int64))
    assert counts.tolist() == [np.count_nonzero(distances < edge) for edge in histogram.EDGES[:-1]] + [503]


@pytest.mark.parametrize("codimension", [1, 2, 3])
@pytest.mark.parametrize("outliers", [0, 300])
def test_the_mixture_on_the_histogram_finds_the_likeliest_sigma(codimension, outliers):
    generator, top = np.random.default_rng(codimension), 50
    band = histogram.EDGES[top]
    inliers = np.linalg.norm(generator.normal(0, band / 5, (2000, codimension)), axis=1)
    distances = np.append(inliers, band * generator.random(outliers) ** (1 / codimension))
    floor = outliers * codimension * distances ** (codimension - 1) / band**codimension

    def cost(sigma):
        return -np.log(2000 * stats.chi.pdf(distances, codimension, scale=sigma) + floor).sum()

    likeliest = optimize.minimize_scalar(cost, bounds=(band / 10, band), options={"xatol": 1e-8}).x
    fill_histogram(distances**2, counts := np.empty(BINS, np.int64))
    assert mixture_sigma(counts, codimension, top, outliers) == pytest.approx(likeliest, rel=0.03)


@pytest.mark.parametrize(
    ("support", "count", "chance"), [(12, 100, 0.01), (40, 60, 0.2), (9, 9, 0.1), (300, 5000, 0.03)]
)
def test_the_nfa_is_a_close_bound_on_the_binomial_tail(support, count, chance):
    exact = math.log(3 * BANDS_TRIED * math.comb(count, 4)) + stats.binom.logsf(support - 5, count - 4, chance)
    assert -1e-9 <= log_false_alarms(support, count, chance, 4, 3) - exact <= math.log(8 * support) / 2


@pytest.mark.parametrize("seed", SEEDS)
def test_each_point_counts_as_one_over_its_largest_crowd(seed):
    estimator, data = loaded(ov.Homography, *np.random.default_rng(seed).normal(size=(2, 100, 2)))
    sides = estimator.points.T.reshape(-1, 2, 2)
    crowds = (np.linalg.norm(sides[:, None] - sides, axis=3) <= 0.2).sum(axis=1).max(axis=1)
    assert nfa.independent_count(data, 0.2, 1.0) == pytest.approx((1 / crowds).sum())


@pytest.mark.parametrize("codimension", [1, 2, 3, 8])
def test_the_quantile_is_that_of_the_chi_distribution(codimension):
    assert gaussian_quantile(codimension, 0.995) == pytest.approx(stats.chi.ppf(0.995, codimension))


@pytest.mark.parametrize(("ratio", "first", "second"), [(161.4, 1, 1), (5.14, 2, 6), (30.0, 3, 40), (1.5, 2, 100)])
def test_the_tail_of_f(ratio, first, second):
    assert log_f_tail(ratio, first, second) == pytest.approx(stats.f.logsf(ratio, first, second), abs=1e-3)


@pytest.mark.parametrize(("freedoms", "redundancy"), [(1, 1), (2, 2), (8, 1), (8, 4), (3, 400)])
def test_a_region_widens_from_chi_squared_to_f(freedoms, redundancy):
    exact = freedoms * stats.f.ppf(0.95, freedoms, redundancy) / stats.chi2.ppf(0.95, freedoms)
    assert region_widening(freedoms, redundancy) == pytest.approx(exact, rel=1e-3)


@pytest.mark.parametrize("step", [0.0, 0.01, 0.25, 7.0])
def test_the_step_of_a_column_is_found_from_any_origin(step):
    values = np.random.default_rng(0).uniform(0, 100, (300, 2))
    estimator, data = loaded(ov.Line, (np.round(values / step) * step if step else values) + 1234.567)
    assert data.grid.steps * estimator.unit == pytest.approx([step, step], rel=1e-6)
