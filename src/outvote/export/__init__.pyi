from .json_format import from_json as from_json
from .json_format import to_json as to_json
