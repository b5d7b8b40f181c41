from .patch import Patch as Patch
from .pipeline import reconstruct as reconstruct
from .result import Cloud as Cloud
from .result import Reconstruction as Reconstruction
from .result import View as View
from .world.geodesy import Georeference as Georeference
