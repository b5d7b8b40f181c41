from .blobs import sift as sift
from .guided import match_guided as match_guided
from .harris import corners as corners
from .matching import match as match
from .pairs import ImagePair as ImagePair
from .pairs import match_images as match_images
from .records import Features as Features
from .records import Matches as Matches
