import numpy as np
import pytest
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import outvote as ov
from outvote.adapters.sklearn import DoubtfulFitWarning, RobustRegressor


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_passes_the_estimator_checks():
    check_estimator(RobustRegressor())


def test_works_in_a_pipeline():
    scene = ov.synthetic.polynomial(300, degree=3)
    x, y = scene.data[0][:, None], scene.data[1]
    pipeline = make_pipeline(StandardScaler(), PolynomialFeatures(3, include_bias=False), RobustRegressor())
    assert abs(pipeline.fit(x, y).predict(x) - scene.exact[1]).max() < 0.6
    assert pipeline[-1].inlier_mask_[scene.inliers].mean() > 0.97
    assert (cross_val_score(pipeline, x, y, scoring="neg_median_absolute_error") > -2).all()


def test_noise_warns_and_too_few_rows_raise():
    X, y = np.hsplit(np.random.default_rng(0).random((100, 4)), [3])
    with pytest.warns(DoubtfulFitWarning, match="chance"):
        RobustRegressor().fit(X, y[:, 0])
    with pytest.raises(ValueError, match="takes 4 distinct rows"):
        RobustRegressor().fit(X[:3], y[:3, 0])
