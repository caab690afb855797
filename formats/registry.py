"""The table of formats. It tells data from other files by name, and formats by content."""

from __future__ import annotations

from .arrays import dicom, hdf5, matlab, metaimage, netcdf, nifti, npy, nrrd, zarr, zipped_zarr
from .format import Format
from .names import extension_of, is_plain_name
from .pictures import avif, bmp, gif, heic, jpeg, jpeg2000, netpbm, png, tiff, webp
from .sound.sound import SOUND
from .video import video

FORMATS = (
    jpeg.JPEG,
    png.PNG,
    npy.NPY,
    gif.GIF,
    # Before TIFF, since a DICOM file's preamble may be a TIFF header.
    dicom.DICOM,
    tiff.TIFF,
    webp.WEBP,
    bmp.BMP,
    # Before .npz, which is a zip file too.
    zipped_zarr.ZIPPED_ZARR,
    npy.NPZ,
    nifti.NIFTI,
    nrrd.NRRD,
    metaimage.METAIMAGE,
    # Before HDF5, in which their newer versions are written.
    netcdf.NETCDF,
    matlab.MATLAB,
    hdf5.HDF5,
    zarr.ZARR,
    netpbm.NETPBM,
    avif.AVIF,
    heic.HEIC,
    jpeg2000.JPEG_2000,
    # Before video, whose container M4A files share.
    SOUND,
    # After AVIF and HEIC, which are made of the same boxes.
    video.MP4,
    video.MATROSKA,
    video.AVI,
)
READABLE_EXTENSIONS = frozenset(extension for each in FORMATS for extension in each.extensions)
MEDIA_EXTENSIONS = frozenset(
    extension for each in FORMATS if each.is_media for extension in each.extensions
)
VIDEO_EXTENSIONS = MEDIA_EXTENSIONS.difference(SOUND.extensions)
SCAN_EXTENSIONS = frozenset(
    nifti.NIFTI.extensions + nrrd.NRRD.extensions + metaimage.METAIMAGE.extensions
)
# A file of these is rejected, and so reported, unless a format reads it.
DATA_EXTENSIONS = (
    READABLE_EXTENSIONS
    | tiff.CAMERA_RAW_EXTENSIONS
    | frozenset(
        "jxl pbm pfm exr psd tga pcx svs ndpi czi raw "
        "pkl pickle pt pth safetensors fits mgz img img.gz npy.gz".split()
    )
)
_OTHER_EXTENSIONS = frozenset(
    "txt md rst pdf doc docx xls xlsx csv tsv json jsonl json.gz xml yaml yml toml ini cfg log "
    "names html htm css js svg ico py pyc ipynb sh bat db lnk url xmp aae cache md5 sha256 "
    "ovr msk aux ome zst zip tar tgz tar.gz 7z rar tfrecord tfrecords tfrecord.gz record pbtxt "
    "geojson tmp part partial crdownload".split()
)


def format_of(head: bytes, name: str) -> Format | None:
    for each in FORMATS:
        if each.recognises(head, name):
            return each
    return None


_FOLDER_FORMATS = {
    f".{extension}": each for each in FORMATS if each.is_folder for extension in each.extensions
}
FOLDER_ENDINGS = tuple(_FOLDER_FORMATS)


def folder_format(path: str) -> Format | None:
    """The format of a folder that counts as one file."""
    return _FOLDER_FORMATS[path[path.rindex(".") :]] if path.endswith(FOLDER_ENDINGS) else None


_DATA_FILES = {each.extensions[-1]: each.data_file for each in FORMATS if each.data_file}
HEADER_ENDINGS = tuple(f".{case(each)}" for each in _DATA_FILES for case in (str.lower, str.upper))


def data_file_of(path: str, header: bytes) -> str | None:
    """For a path with one of those endings, the name of the file beside it that has its values."""
    name = _DATA_FILES[extension_of(path)](header)
    return name if name and is_plain_name(name) and not name.endswith(HEADER_ENDINGS) else None


def stem_of(name: str) -> str:
    """The file's name without folders and without a known extension."""
    base, extension = name.rpartition("/")[2], extension_of(name)
    known = extension in DATA_EXTENSIONS or extension in _OTHER_EXTENSIONS
    return base[: -len(extension) - 1] if known else base


def is_data(extension: str) -> bool | None:
    """None where the name does not say, and the content must."""
    if extension in DATA_EXTENSIONS:
        return True
    return False if extension in _OTHER_EXTENSIONS else None


def is_unreadable_data(head: bytes) -> bool:
    """The kin of MP4 and HEIC, whatever the name."""
    return head[4:8] == b"ftyp"
