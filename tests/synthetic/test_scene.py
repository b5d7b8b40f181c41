import pytest

import outvote as ov


@pytest.mark.parametrize("outliers", [30, -0.1, float("nan")])
def test_outliers_must_be_a_share(outliers):
    with pytest.raises(ValueError, match="share from 0 to 1"):
        ov.synthetic.line(outliers=outliers)
