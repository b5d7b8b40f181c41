"""The XMP packet by which viewers know a panorama that goes all round: Google's Photo Sphere properties."""

import math

from outvote.panorama.canvas import Canvas

PACKET = """<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>
<x:xmpmeta xmlns:x="adobe:ns:meta/">
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description rdf:about="" xmlns:GPano="http://ns.google.com/photos/1.0/panorama/">
{}
</rdf:Description>
</rdf:RDF>
</x:xmpmeta>
<?xpacket end="w"?>"""


def photo_sphere(canvas: Canvas, height: int, width: int) -> str | None:
    """Return the packet for a picture of this size that begins at the canvas's origin, if it is a full circle."""
    if width != canvas.period:
        return None
    properties = {
        "UsePanoramaViewer": True,
        "ProjectionType": "equirectangular",
        "FullPanoWidthPixels": width,
        "FullPanoHeightPixels": width // 2,
        "CroppedAreaImageWidthPixels": width,
        "CroppedAreaImageHeightPixels": height,
        "CroppedAreaLeftPixels": 0,
        "CroppedAreaTopPixels": round((canvas.origin[1] + math.pi / 2) * canvas.zoom - 0.5),
    }
    return PACKET.format("\n".join(f"<GPano:{name}>{value}</GPano:{name}>" for name, value in properties.items()))
