"""OpenCV's flags, with the values that they have in version 5."""

from types import SimpleNamespace as _Namespace

FM_7POINT, FM_8POINT = 1, 2
LMEDS = FM_LMEDS = 4
RANSAC = FM_RANSAC = 8
RHO = 16
USAC_DEFAULT, USAC_PARALLEL, USAC_FM_8PTS, USAC_FAST, USAC_ACCURATE, USAC_PROSAC, USAC_MAGSAC = range(32, 39)

SOLVEPNP_ITERATIVE, SOLVEPNP_EPNP, SOLVEPNP_P3P, SOLVEPNP_AP3P = range(4)
SOLVEPNP_IPPE, SOLVEPNP_IPPE_SQUARE, SOLVEPNP_SQPNP, SOLVEPNP_MAX_COUNT = range(4, 8)
SOLVEPNP_DLS = SOLVEPNP_UPNP = SOLVEPNP_EPNP  # only version 4 has these two

SAMPLING_UNIFORM, SAMPLING_PROGRESSIVE_NAPSAC, SAMPLING_NAPSAC, SAMPLING_PROSAC = range(4)
SCORE_METHOD_RANSAC, SCORE_METHOD_MSAC, SCORE_METHOD_MAGSAC, SCORE_METHOD_LMEDS = range(4)
LOCAL_OPTIM_NULL, LOCAL_OPTIM_INNER_LO, LOCAL_OPTIM_INNER_AND_ITER_LO, LOCAL_OPTIM_GC, LOCAL_OPTIM_SIGMA = range(5)
NEIGH_FLANN_KNN, NEIGH_GRID, NEIGH_FLANN_RADIUS = range(3)


class UsacParams(_Namespace):
    """The fields here are obeyed. OpenCV's others, which steer its own search, may be set and have no effect."""

    threshold = 1.5
    confidence = 0.99
    maxIterations = 5000
    sampler = SAMPLING_UNIFORM
