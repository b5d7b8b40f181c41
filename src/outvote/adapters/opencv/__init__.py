"""OpenCV's robust estimators by name, with its arguments, return values and meaning of thresholds.

It does not import OpenCV. An option that it cannot obey gives a warning.
"""

from outvote.adapters.opencv.epipolar import findEssentialMat as findEssentialMat
from outvote.adapters.opencv.epipolar import findFundamentalMat as findFundamentalMat
from outvote.adapters.opencv.flags import *  # noqa: F403
from outvote.adapters.opencv.maps import estimateAffine2D as estimateAffine2D
from outvote.adapters.opencv.maps import estimateAffine3D as estimateAffine3D
from outvote.adapters.opencv.maps import estimateAffinePartial2D as estimateAffinePartial2D
from outvote.adapters.opencv.maps import findHomography as findHomography
from outvote.adapters.opencv.poses import recoverPose as recoverPose
from outvote.adapters.opencv.poses import solvePnPRansac as solvePnPRansac
