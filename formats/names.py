"""The parts of a file's name."""


def extension_of(name: str) -> str:
    stem, dot, extension = name.lower().rpartition("/")[2].rpartition(".")
    if extension == "gz" and "." in stem:
        return f"{stem.rpartition('.')[2]}.gz"
    return extension if dot else ""
