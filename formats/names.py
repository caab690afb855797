"""The parts of a file's name."""

# What browsers, sftp and torrent clients, Hadoop, rclone, gsutil and the AWS command append.
UPLOAD_SUFFIXES = frozenset(
    "part partial filepart crdownload download opdownload _copying_ tmp temp uploading "
    "inprogress aria2 !qb !ut gstmp".split()
)


def extension_of(name: str) -> str:
    stem, dot, extension = name.lower().rpartition("/")[2].rpartition(".")
    if (extension == "gz" and "." in stem) or (extension == "zip" and stem.endswith(".zarr")):
        return f"{stem.rpartition('.')[2]}.{extension}"
    return extension if dot else ""


def is_plain_name(name: str) -> bool:
    """Whether it can only mean a file in the folder at hand."""
    return name not in ("", ".", "..") and not any(each in name for each in "/\\\0")
