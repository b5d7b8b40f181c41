"""Images and video, as a viewer would show them."""

from outvote.io.images.folders import ENDINGS, image_paths
from outvote.io.images.frames import is_sequence, read_frames
from outvote.io.images.reading import open_image, read_image
from outvote.io.images.writing import write_image

__all__ = ["ENDINGS", "image_paths", "is_sequence", "open_image", "read_frames", "read_image", "write_image"]
