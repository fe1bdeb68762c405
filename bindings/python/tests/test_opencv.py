import numpy as np
import pytest

import vergence


@pytest.mark.parametrize("kind", [vergence.StereoSGBM, vergence.StereoBM])
def test_disparity_is_fixed_point_with_opencvs_mark_for_missing(pair, kind):
    matcher = kind.create(numDisparities=32)
    matcher.setMinDisparity(4)
    fixed = matcher.compute(*pair)
    assert matcher.getMinDisparity() == 4
    assert fixed.dtype == np.int16 and abs(int(fixed[24, 64]) - 160) <= 2
    assert (fixed[:, 0] == 3 * 16).all()


def test_a_parameter_that_is_not_honored_is_reported():
    with pytest.warns(vergence.UnhonoredParameterWarning, match="P2=288"):
        matcher = vergence.StereoSGBM.create(0, 64, 3, P2=288, uniquenessRatio=10)
    with pytest.warns(vergence.UnhonoredParameterWarning, match="blockSize"):
        matcher.setBlockSize(9)
    with pytest.raises(AttributeError):
        matcher.setColor(1)


def test_an_honored_parameter_changes_the_result(pair):
    matcher = vergence.StereoSGBM.create(numDisparities=32, speckleWindowSize=100_000, speckleRange=1)
    assert (matcher.compute(*pair) == -16).all()
