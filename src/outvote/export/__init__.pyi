from .colmap import write_colmap as write_colmap
from .folder import write_reconstruction as write_reconstruction
from .json_format import from_json as from_json
from .json_format import to_json as to_json
from .meshes import write_glb as write_glb
from .meshes import write_ply as write_ply
from .meshes import write_vrml as write_vrml
from .viewer import write_viewer as write_viewer
