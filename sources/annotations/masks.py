"""Mask files, which pair with pictures as annotation files do."""

from __future__ import annotations

import dataclasses

from ...dataset.errors import SampleError
from ...dataset.storage import FileInfo
from ...formats.names import extension_of
from ...formats.part import Part
from ...formats.registry import is_data
from ..listing import ListingFacts
from .base import AnnotationFiles
from .pairing import Annotation, Pairing, has_mask_suffix


@dataclasses.dataclass(frozen=True)
class Masks(AnnotationFiles):
    # Masks that lie among the pictures are told from them by a suffix such as _mask.
    beside_pictures: bool = False

    pairing = Pairing(
        "mask", SampleError("no mask", "no mask has its name", "Add one, or leave it out of SRC.")
    )

    def owns(self, name: str) -> bool:
        is_mask = has_mask_suffix(name) or not self.beside_pictures
        return is_mask and bool(is_data(extension_of(name)))

    def is_sample(self, key: str) -> bool:
        return not (self.beside_pictures and has_mask_suffix(key))

    def read(self, files: list[FileInfo], facts: ListingFacts) -> list[Annotation]:
        return [
            Annotation(
                file.name,
                Part(self.path_of(file), file.size, file.stamp, role="mask", named=file.name),
            )
            for file in files
        ]
