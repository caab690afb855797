"""Tells data files from others by name, and one format from another by content."""

from __future__ import annotations

import zlib

READABLE_EXTENSIONS = frozenset(
    "jpg jpeg jpe jfif mpo png apng tif tiff webp bmp dib gif npy npz h5 hdf5 hdf he5 "
    "nii nii.gz dcm dicom ima".split()
)
DICOM_EXTENSIONS = frozenset({"dcm", "dicom", "ima"})
# These begin like a TIFF, which would give their preview in place of the photo.
CAMERA_RAW_EXTENSIONS = frozenset("dng cr2 cr3 nef nrw arw orf rw2 raf pef srw".split())
DATA_EXTENSIONS = (
    READABLE_EXTENSIONS
    | CAMERA_RAW_EXTENSIONS
    | frozenset(
        "heic heif avif jxl jp2 j2k ppm pgm pbm pnm pfm exr psd tga pcx svs ndpi czi raw "
        "mat pkl pickle pt pth safetensors nc fits nrrd mha mhd mgz img img.gz npy.gz "
        "mp4 mov avi mkv webm wav mp3 flac ogg".split()
    )
)
_OTHER_EXTENSIONS = frozenset(
    "txt md rst pdf doc docx xls xlsx csv tsv json jsonl json.gz xml yaml yml toml ini cfg log "
    "names html htm css js svg ico py pyc ipynb sh bat db lnk url xmp aae cache md5 sha256 "
    "zip tar tgz tar.gz 7z rar tfrecord tfrecords tfrecord.gz record pbtxt "
    "tmp part partial crdownload".split()
)

_MAGIC = (
    (b"\xff\xd8\xff", "JPEG"),
    (b"\x89PNG", "PNG"),
    (b"\x93NUMPY", "npy"),
    ((b"GIF87a", b"GIF89a"), "GIF"),
    (b"\x89HDF\r\n\x1a\n", "HDF5"),
)
_TIFF_MAGIC = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_BMP_HEADER_SIZES = (12, 16, 40, 52, 56, 64, 108, 124)


def extension_of(name: str) -> str:
    stem, dot, extension = name.lower().rpartition("/")[2].rpartition(".")
    if extension == "gz" and "." in stem:
        return f"{stem.rpartition('.')[2]}.gz"
    return extension if dot else ""


def stem_of(name: str) -> str:
    """The file's name without folders and without an extension of a known kind."""
    base, extension = name.rpartition("/")[2], extension_of(name)
    known = extension in DATA_EXTENSIONS or extension in _OTHER_EXTENSIONS
    return base[: -len(extension) - 1] if known else base


def is_data(extension: str) -> bool | None:
    """None where the name does not say, and the content must."""
    if extension in DATA_EXTENSIONS:
        return True
    return False if extension in _OTHER_EXTENSIONS else None


def kind_of(head: bytes, name: str) -> str | None:
    """The format of a file that starts with `head`. The name only settles what has no magic."""
    for magic, kind in _MAGIC:
        if head.startswith(magic):
            return kind
    extension = extension_of(name)
    # A DICOM file's preamble may be a TIFF header, so it is tried first.
    if head[128:132] == b"DICM":
        return "DICOM"
    if head.startswith(_TIFF_MAGIC):
        return None if extension in CAMERA_RAW_EXTENSIONS else "TIFF"
    if head.startswith(b"RIFF") and head[8:12] == b"WEBP":
        return "WebP"
    if head.startswith(b"BM") and int.from_bytes(head[14:18], "little") in _BMP_HEADER_SIZES:
        return "BMP"
    if head.startswith(b"PK"):
        first_member = head[30 : 30 + int.from_bytes(head[26:28], "little")]
        return "npz" if first_member.endswith(b".npy") or extension == "npz" else None
    if _is_nifti(_inflated_start(head) if head.startswith(b"\x1f\x8b") else head):
        return "NIfTI"
    after_user_block = any(head[at : at + 4] == b"\x89HDF" for at in (512, 1024, 2048))
    if after_user_block and not head.startswith(b"MATLAB"):
        return "HDF5"
    # Old DICOM files have no preamble, and start with a low element of group 2 or 8.
    if head[:2] in (b"\x02\0", b"\x08\0") and head[3:4] == b"\0" and b"1.2.840." in head[:512]:
        return "DICOM"
    return None


def is_unreadable_data(head: bytes) -> bool:
    """HEIC, AVIF, video or MATLAB, whatever the name."""
    return head[4:8] == b"ftyp" or head.startswith(b"MATLAB")


def _is_nifti(head: bytes) -> bool:
    return head[344:348] == b"n+1\0" or head[4:8] == b"n+2\0"


def _inflated_start(head: bytes) -> bytes:
    try:
        return zlib.decompressobj(31).decompress(head[:4096], 348)
    except zlib.error:
        return b""
