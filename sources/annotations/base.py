"""What an annotation format offers to the engine."""

from __future__ import annotations

import abc
import dataclasses
from collections.abc import Callable, Iterator
from typing import ClassVar

from ...dataset.errors import SampleError
from ...dataset.storage import FileInfo, Storage, join
from ...formats.names import extension_of
from ...formats.text import read_sample_text
from ...options.conversion import Options
from ..arriving import is_young, name_after_upload
from ..listing import ListingFacts
from ..sample import WAITING, Boxes
from ..tree import Tree, is_clutter
from .pairing import Annotation, Pairing

_PROBED_FILES = 20
_UPLOADING = -2
NO_FILE_NOTE = "no annotation file, kept with no boxes"


@dataclasses.dataclass(frozen=True)
class AnnotationFiles(abc.ABC):
    """The files of one format in a tree. `single_file` says that the user named this very one.

    `signs` are bytes, in lower case, that a file's start holds. `first_bytes` are those that it
    may begin with. `pairing` says what becomes of a picture that no file names.
    """

    tree: Tree
    single_file: bool = False

    extension: ClassVar[str] = ""
    signs: ClassVar[tuple[bytes, ...]] = ()
    first_bytes: ClassVar[tuple[bytes, ...]] = ()
    files_in_batch: ClassVar[int] = 2000
    pairing: ClassVar[Pairing]

    @classmethod
    def open(cls, tree: Tree, files: list[FileInfo], single_file: bool) -> AnnotationFiles:
        return cls(tree, single_file)

    @classmethod
    def described_by(
        cls, path: str, storage: Storage, skipped: tuple[str, ...]
    ) -> AnnotationFiles | None:
        """The annotations that a file such as data.yaml stands for, if it is such a file."""
        return None

    @classmethod
    def found_among(cls, tree: Tree, files: list[FileInfo]) -> bool:
        for file in [f for f in files if extension_of(f.name) == cls.extension][:_PROBED_FILES]:
            with tree.storage.open(join(tree.root, file.name)) as stream:
                start = stream.read(1 << 16).replace(b"\0", b"").lower()
            if any(sign in start for sign in cls.signs):
                return True
        return False

    @abc.abstractmethod
    def read(self, files: list[FileInfo], facts: ListingFacts) -> list[Annotation]:
        """Raises DataError only for a fault that concerns more than one sample."""

    def owns(self, name: str) -> bool:
        is_document = name.rpartition("/")[2].lower().startswith(("readme", "license"))
        return self.single_file or (extension_of(name) == self.extension and not is_document)

    def is_sample(self, key: str) -> bool:
        """False for a file that the source lists, but that is one of these."""
        return True

    def batches(self) -> Iterator[list[FileInfo]]:
        """A picture's annotation that is still being uploaded is given under its final name."""
        listed = list(files_in(self.tree))
        files = {file.name: file for file in listed if self.owns(file.name)}
        for file in listed if self.files_in_batch > 1 else ():
            if (final := name_after_upload(file.name)) and self.owns(final):
                files.setdefault(final, FileInfo(final, _UPLOADING, "", 0.0))
        ordered = list(files.values())
        for start in range(0, len(ordered), self.files_in_batch):
            yield ordered[start : start + self.files_in_batch]

    def read_settled(
        self, files: list[FileInfo], facts: ListingFacts, options: Options
    ) -> list[Annotation]:
        """A young file holds back its picture or, if it describes many, the whole run."""
        young = {file.name for file in files if file.size == _UPLOADING or is_young(file, options)}
        if self.files_in_batch == 1 and young:
            facts.unsettled += map(self.path_of, files)
            return []
        settled = self.read([file for file in files if file.name not in young], facts)
        return settled + [Annotation(name, WAITING) for name in sorted(young)]

    def path_of(self, file: FileInfo) -> str:
        return join(self.tree.root, file.name)

    def read_each(
        self, files: list[FileInfo], parse: Callable[[str, str], Boxes | SampleError]
    ) -> list[Annotation]:
        """For a format with one text file for each picture. `parse` takes its text and its name."""

        def read_one(file: FileInfo) -> Annotation:
            try:
                text = read_sample_text(self.tree.storage, self.path_of(file), file.size)
            except SampleError as error:
                return Annotation(file.name, error)
            return Annotation(file.name, parse(text, file.name))

        return list(self.tree.storage.map(read_one, files, self.tree.root))


def files_in(tree: Tree) -> Iterator[FileInfo]:
    for folder, contents in tree.walk():
        for file in sorted(contents.files):
            if not is_clutter(file.name):
                yield file._replace(name=f"{folder.path}/{file.name}".lstrip("/"))
