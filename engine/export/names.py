"""Names for an export's files, which stay apart and inside OUT on any file system."""

from __future__ import annotations

import hashlib
import re
import unicodedata
from collections.abc import Collection, Iterable

from ...dataset.splits import dated_split
from ...formats.registry import stem_of

# With a mark and an extension, a name stays below the 143 bytes of an encrypted home folder.
_LONGEST = 100
_DEVICES = re.compile(
    r"(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[0-9¹²³]) *(\.|$)", re.IGNORECASE
)
# YOLO's tools take a label file of such a name for the list of classes.
_CLASS_LISTS = ("classes", "labels", "_classes")
_PLAIN_FOLDERS = ("", ".", "..", "images", "jpegimages")
# Only a mark brings this into a name, so that a marked name meets no other.
_MARK = "~"


def safe_name(text: str, unwanted: str = "") -> str:
    """One part of a path. `unwanted` are further characters to replace."""
    name = "".join(
        "_" if each in f'/\\:*?"<>|{_MARK}{unwanted}' or not each.isprintable() else each
        for each in unicodedata.normalize("NFC", text)
    )
    # A Mac stores a name decomposed, which takes up to three times the room.
    name = name[:_LONGEST]
    while len(unicodedata.normalize("NFD", name).encode()) > _LONGEST:
        name = name[:-1]
    name = re.sub(r"^[. ]|[. ]$", "_", name) or "_"
    # Hugging Face passes over a folder that starts with two underscores.
    name = re.sub("^__+", "_", name)
    return f"_{name}" if _DEVICES.match(name) else name


def stem_for(key: str, implied: Collection[str]) -> str:
    """The key as one name, without the folders that are `implied` by where the file will lie."""
    path, pieces = re.fullmatch(r"(?s)(.*?)((?:#[0-9]+)*)", key).groups()  # type: ignore[union-attr]
    folders = path.split("/")[:-1]
    kept = [
        each
        for each in folders
        if not (each in implied or each.lower() in _PLAIN_FOLDERS or dated_split(each) in implied)
    ]
    stem = safe_name("_".join([*kept, stem_of(path)]), ".#") + pieces.replace("#", "_")[:20]
    return f"{stem}_" if stem.lower() in _CLASS_LISTS else stem


def folded(name: str) -> str:
    """Equal for names that some file system cannot tell apart."""
    return unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", name).upper().casefold())


def marked(name: str, origin: str) -> str:
    digest = hashlib.blake2b(origin.encode("utf-8", "surrogatepass"), digest_size=8)
    return f"{name}{_MARK}{digest.hexdigest()}"


def distinct_names(texts: Iterable[str], taken: Iterable[str] = ()) -> dict[str, str]:
    """A safe name for each text. Of several with one name, a text that needs no change keeps it."""
    names, used = {text: safe_name(text) for text in texts}, set(map(folded, taken))
    for text in sorted(names, key=lambda text: names[text] != text):
        if folded(names[text]) in used:
            names[text] = marked(names[text], text)
        used.add(folded(names[text]))
    return names
