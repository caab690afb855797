"""The piece of a sample that one decoder reads."""

from __future__ import annotations

from typing import Literal, NamedTuple

from .stored import StoredSample


class Series(NamedTuple):
    """A DICOM series, or those that a file of structures refers to.

    `frame` is the frame of reference. `instances` tell apart the images of a series that have no
    position. `depths` are the slices' positions along their normal.
    """

    uids: tuple[str, ...] = ()
    frame: str = ""
    instances: tuple[str, ...] = ()
    depths: tuple[float, ...] = ()

    def names(self, other: Series) -> bool:
        return not set(self.uids).isdisjoint(other.uids)

    def may_share_frame(self, other: Series) -> bool:
        return not (self.frame and other.frame) or self.frame == other.frame


class Meaning(NamedTuple):
    """What a file holds that `export` wrote. Its values are taken as they are.

    A picture `has_colours` if it is grey, RGB or RGBA, and not a raster of bands. A mask has the
    `classes` that its values stand for, if they have names.
    """

    role: str
    has_colours: bool
    unit: str
    no_data: float | None
    dimensions: tuple[str, ...]
    sample_rate: int
    classes: tuple[str, ...]


class Part(NamedTuple):
    """A file, or one row of it.

    `feature` names the result; if empty, the file's content does. `named` is the name by which a
    table or a pairing chose the file. `content` is its hash, when contents are checked. A file
    that lies "beside" is opened by the decoder of the sample's first file. A "blank" is a mask of
    zeros in that file's size.

    A file of structures or polygons has the names of its `classes`, which a GeoJSON file keeps in
    the property `attribute`. Of a series' slices, the first has its `series`.

    Rows that are staged have `blocks`: the number of rows in one, and the bytes set aside for each.

    A sample of another dataset is `stored` in the shard at `path`. Its size and version are those
    of its records.
    """

    path: str
    size: int
    file_version: str
    feature: str = ""
    role: Literal["file", "slice", "mask", "blank", "beside"] = "file"
    row: int | None = None
    named: str = ""
    content: str = ""
    series: Series | None = None
    classes: tuple[str, ...] | None = None
    attribute: str | None = None
    blocks: tuple[int, int] | None = None
    stored: StoredSample | None = None
    meaning: Meaning | None = None

    @property
    def is_file(self) -> bool:
        """Whether it is the whole of its path, and not a row or some records."""
        return self.row is None and self.stored is None

    @property
    def is_drawn(self) -> bool:
        """Whether it is a mask that is still to be drawn on its sample's grid."""
        return self.classes is not None and self.role == "mask"
