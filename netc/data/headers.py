"""What the first bytes of a picture file tell, without decoding its pixels."""

from dataclasses import dataclass

from netc.errors import Error, Location, require
from netc.files import AnyPath, reading
from netc.pictures import Size

_ORIENTATION = 0x0112  # The EXIF tag.


@dataclass(frozen=True)
class Header:
    """`stored` is the size of the pixels in the file, and EXIF's `orientation` says how they turn upright."""

    format: str
    stored: Size
    orientation: int

    @classmethod
    def read(cls, path: AnyPath) -> "Header":
        pillow = require("PIL.Image")
        with reading(path) as file:
            try:
                picture = pillow.open(file)
            except Exception:  # Each of Pillow's formats has its own ways to fail.
                cause = "this is not a picture, or it is damaged or too large"
                raise Error(cause, Location(str(path))) from None
            try:
                (exif := pillow.Exif()).load(picture.info.get("exif", b""))
                orientation = int(exif.get(_ORIENTATION, 1))
            except Exception:  # OpenCV, too, decodes a picture whose EXIF data is damaged.
                orientation = 1
        # Many cameras write MPO, which is a JPEG with more pictures after it.
        return cls(picture.format.replace("MPO", "JPEG"), picture.size[::-1], orientation)

    @property
    def size(self) -> Size:
        """That of the upright picture."""
        height, width = self.stored
        return (width, height) if 5 <= self.orientation <= 8 else (height, width)
