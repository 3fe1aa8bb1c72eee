"""The images that a model can be shown, and how a run stores them."""

import base64
import re

LARGEST_IMAGE = 3_500_000
"""In Base64 this is under 5 MB, the least that a provider takes."""
MOST_IMAGES = 4

_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"(?s)RIFF.{4}WEBP",
}


def image_type(data: bytes) -> str | None:
    return next((name for name, start in _SIGNATURES.items() if re.match(start, data)), None)


def pack(images: tuple[bytes, ...]) -> bytes:
    return b"\n".join(map(base64.b64encode, images))


def unpack(packed: bytes) -> list[tuple[str, bytes]]:
    """Each image's media type, and its bytes."""
    images = map(base64.b64decode, packed.split())
    return [(media_type, data) for data in images if (media_type := image_type(data))]
