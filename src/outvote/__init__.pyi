# The public names. `lazy_loader` reads this file, and so do type checkers.
from . import numerics as numerics
from . import synthetic as synthetic
from .consensus.contract import Family as Family
from .consensus.contract import Frame as Frame
from .consensus.contract import Model as Model
from .fitting.fit import fit as fit
from .fitting.result import Fit as Fit
from .models.fundamental import Fundamental as Fundamental
from .models.homography import Homography as Homography
from .models.line import Line as Line
from .models.line_pair import LinePair as LinePair
from .models.plane import Plane as Plane
from .models.point import Point as Point
