from . import colmap as colmap
from . import opencv as opencv
from . import sklearn as sklearn
