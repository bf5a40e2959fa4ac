"""The copy of an image that a model is shown: small enough for every provider."""

import base64
import io

from app.artifacts.examining import Examined
from app.artifacts.kinds import PICTURE_TYPES
from app.helper_processes import TooCostly, run_apart

_UNCHANGED_BYTES = 2**20
_MOST_BYTES = 20 * 2**20
_MOST_PIXELS = 50_000_000
_LONGEST_SIDE = 2_000
_CPU_SECONDS = 10


async def picture_of(file: Examined, tenant: str) -> str | None:
    """A `data:` URL. None if the file is no image, or is too large or too broken to be scaled down."""
    if file.media_type not in PICTURE_TYPES or len(file.content) > _MOST_BYTES:
        return None
    if len(file.content) <= _UNCHANGED_BYTES:
        return _data_url(file.media_type, file.content[:])
    try:
        return await run_apart(tenant, _CPU_SECONDS, _scaled_down, file.content[:])
    except TooCostly:
        return None


def _scaled_down(data: bytes) -> str | None:
    # Imported here, so that only a helper process ever decodes an image.
    from PIL import Image, ImageOps

    try:
        with Image.open(io.BytesIO(data), formats=("PNG", "JPEG", "GIF", "WEBP")) as opened:
            if opened.width * opened.height > _MOST_PIXELS:
                return None
            opened.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
            upright = ImageOps.exif_transpose(opened).convert("RGBA")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return None
    image = Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright).convert("RGB")
    while True:
        image.save(encoded := io.BytesIO(), "JPEG", quality=85)
        if encoded.tell() <= _UNCHANGED_BYTES:
            return _data_url("image/jpeg", encoded.getvalue())
        image.thumbnail((max(image.size) * 3 // 4,) * 2)


def _data_url(media_type: str, data: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(data).decode()}"
