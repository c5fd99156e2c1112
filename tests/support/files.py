"""Files as a customer's phone makes them, with where they were made."""

from io import BytesIO

from PIL import ExifTags, Image
from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas

PLACE = "Elm Street 12"


def photo(kind="JPEG", size=(120, 60)):
    """A picture that must be turned to stand upright."""
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    exif.get_ifd(ExifTags.IFD.GPSInfo).update({ExifTags.GPS.GPSLatitudeRef: "N", ExifTags.GPS.GPSMapDatum: PLACE})
    Image.new("RGB", size, "teal").save(file := BytesIO(), kind, exif=exif, xmp=PLACE.encode())
    return file.getvalue()


def scan(text="Invoice 4711"):
    """A PDF that holds a photo as it was taken."""
    canvas = Canvas(file := BytesIO())
    canvas.setAuthor(PLACE)
    canvas.drawString(50, 700, text)
    canvas.drawImage(ImageReader(BytesIO(photo())), 50, 500)
    canvas.linkURL("https://example.com/tracker", (0, 0, 100, 100))
    canvas.save()
    return file.getvalue()
