"""What is doubtful about a dataset, without being wrong for sure."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple, Self

from .changes import Cases


class Doubt(NamedTuple):
    """`text` names what is counted."""

    text: str
    remedy: str


# The codes are public: --accept takes them, and schedulers alert on them.
DOUBTS = {
    "duplicates-across-splits": Doubt(
        "identical content in two splits", "Remove the copies, or add --duplicates drop."
    ),
    "duplicates-across-labels": Doubt(
        "identical content under two labels", "Remove the wrong copy, or correct its label."
    ),
    "augmented-across-splits": Doubt(
        "photos whose Roboflow copies lie in two splits", "Move each photo's copies into one split."
    ),
    "group-across-splits": Doubt(
        "groups that leak into two splits",
        "Put each group in one split, and convert with --rebuild.",
    ),
    "groups-unknown": Doubt(
        "records whose groups were lost with their index, so that new samples may leak",
        "Put their files back for one run.",
    ),
    "patient-across-splits": Doubt(
        "DICOM patients in two splits",
        "Use --group-by PatientID with --rebuild, or move each patient into one split folder.",
    ),
    "class-not-in-train": Doubt(
        "classes that train lacks", "Add training samples, or use --stratify with --rebuild."
    ),
    "class-vanished": Doubt(
        "classes that lost their last record", "If that was not meant, put the files back."
    ),
    "moved": Doubt(
        "records moved to another split",
        "A model trained on an earlier version may have seen them.",
    ),
    "annotations-lost": Doubt(
        "records that lost all their boxes or labels", "Check that the annotations are all there."
    ),
    "stale-records": Doubt(
        "rejected samples whose earlier records stay", "Mend the files, or delete them."
    ),
    "one-class": Doubt(
        "the only class", "If its sub-folders are the classes, give that folder as SRC."
    ),
    "empty-split": Doubt(
        "splits that no sample fell into", "Add samples, or use --stratify with --rebuild."
    ),
    "group-unused": Doubt("--group-by has no effect without --split", "Add --split."),
    "similar-classes": Doubt(
        "like names that are different classes", "Spell them alike, and convert with --rebuild."
    ),
    "class-order": Doubt(
        "classes that are numbers, but whose ids are other numbers",
        "Use --class-order numeric or, if numbers are skipped, --classes 0,1,2,... with --rebuild.",
    ),
    "missing-as-class": Doubt(
        "classes that may stand for a missing label",
        "Drop one with --rename-class NAME= and --rebuild.",
    ),
    "folder-as-class": Doubt(
        "classes named like a split or a folder of pictures",
        "If it is no class, state the layout with --pattern, and add --rebuild.",
    ),
    "nested-classes": Doubt(
        "sub-folders that several classes have, and that may be the classes",
        "If so, use --pattern '*/{label}/**', with --rebuild.",
    ),
    "classes-in-one-cell": Doubt(
        "labels that seem to hold several classes", "Use --column NAME=labels, with --rebuild."
    ),
    "measurements-as-classes": Doubt(
        "label columns that seem to hold measurements", "Use --column NAME=number, with --rebuild."
    ),
    "splits-in-paths": Doubt(
        "rows whose paths lie in a val or test folder, while the table gives no split",
        "Use --pattern '**' to take the splits from the folders, with --rebuild.",
    ),
    "splits-in-column": Doubt(
        "columns that seem to name splits",
        "Use --column NAME=split, with --rename-split for values such as true=val, and --rebuild.",
    ),
    "boxes-in-columns": Doubt(
        "tables whose columns seem to give a box, and are stored as plain values",
        "State them so, with --rebuild. A cell that holds two corners is xyxy.",
    ),
    "no-training-split": Doubt(
        "splits, of which none is train", "Use --rename-split OLD=train, with --rebuild."
    ),
    "in-two-splits": Doubt(
        "samples listed for two splits, and put into the first", "List each sample once."
    ),
    "in-no-split": Doubt(
        "samples that no split's list names, left out",
        "List them, or leave them out with --pattern.",
    ),
    "outside-splits": Doubt(
        "samples outside every split's folder, taken for train",
        "Move them, or leave them out with --pattern and --rebuild.",
    ),
    "partly-labelled": Doubt(
        "splits that hold unlabelled records beside labelled ones",
        "Label the rest, or convert with --rebuild.",
    ),
    "unused-label-file": Doubt(
        "files of labels or splits that nothing used",
        "State them with --table or --annotations, with --rebuild.",
    ),
    "unused-row": Doubt("rows that name no sample", "Add the files, or remove the rows."),
    "recipe-differs": Doubt(
        "options in which today's detection differs from the dataset's recipe",
        "Convert with --rebuild to use them.",
    ),
    "guessed-encoding": Doubt(
        "files read as Windows-1252",
        "State it, or the right one, with --encoding; or save them as UTF-8.",
    ),
    "stray-quotes": Doubt(
        "lines with a stray quote, which is kept as text", "Double it, or remove it."
    ),
    "empty-cells": Doubt(
        "columns with empty cells, stored as NaN or empty text",
        "Fill them in, or use --column NAME=drop.",
    ),
    "merged-categories": Doubt(
        "names that two of a file's classes share, stored as one class", "Rename one in the file."
    ),
    "class-lists-differ": Doubt(
        "files that give YOLO's ids other names",
        "Remove the wrong one, and convert with --rebuild.",
    ),
    "yolo-lines": Doubt(
        "YOLO lines that could be read in two ways", "Say which with --yolo-lines."
    ),
    "unused-shapes": Doubt(
        "shapes that are not stored, such as points and tags",
        "Export them as boxes with classes, or remove them.",
    ),
    "tiny-boxes": Doubt(
        "records with a box under one pixel",
        "If the boxes are fractions of the picture, export them in pixels.",
    ),
    "no-outline": Doubt(
        "records with an object that has no outline, whose instance is empty",
        "Draw it, or remove it.",
    ),
    "palettes-disagree": Doubt(
        "mask values that have two colours in the masks' palettes",
        "Give the colours' legend with --palette, and --rebuild.",
    ),
    "mask-scales": Doubt(
        "masks of 0 and 255 among masks of 0 and 1",
        "Use --mask-values 0=0,1-255=1, with --rebuild.",
    ),
    "blurred-masks": Doubt(
        "masks whose edges seem blended", "Use --mask-values 0-127=0,128-255=1, with --rebuild."
    ),
    "masks-of-other-size": Doubt(
        "masks that --map left at another size than their picture",
        "Change both in the function, with --rebuild.",
    ),
    "blank-without-alpha": Doubt(
        "pictures that are blank without their transparency",
        "Use --background white or --channels 4, with --rebuild.",
    ),
    "mixed-spacing": Doubt(
        "sizes of voxel or pixel that the records differ in",
        "Give scans one with --spacing, and --rebuild.",
    ),
    "mixed-orientation": Doubt(
        "orientations that the scans differ in", "Give them one with --orient RAS, and --rebuild."
    ),
    "mixed-values": Doubt(
        "dtypes that --dtype rescales unlike each other",
        "Add --values keep, or --values rescale if each dtype's full range is meant.",
    ),
    "mixed-no-data": Doubt(
        "no-data values that the rasters differ in",
        "Make them one, such as NaN, in the files or by --map, with --rebuild.",
    ),
    "mask-may-be-turned": Doubt(
        "pictures turned by EXIF whose mask has no such tag, and is taken as upright",
        "Look at them in the report. If a mask lies wrong, turn it.",
    ),
    "classes-renumbered": Doubt(
        "classes that the rebuild renumbered",
        "open_dataset(path, classes=...) reads with the old ids.",
    ),
    "empty-column": Doubt("empty columns left out", "Fill them in, or use --drop-columns."),
    "quoted-numbers": Doubt(
        "columns of numbers in quotes, kept as text", "Remove the quotes, or use --text-columns."
    ),
    "mostly-numeric": Doubt(
        "mostly numeric columns kept as text", "Correct the odd cells, or use --text-columns."
    ),
    "uneven-series": Doubt(
        "DICOM series with uneven spacing or a missing slice", "Check that all slices were copied."
    ),
    "uneven-frames": Doubt(
        "multi-frame DICOM files with uneven spacing or a missing frame", "Check the export."
    ),
    "unstacked-slices": Doubt(
        "DICOM slices named like pictures, and so stored one by one", "Rename them to .dcm."
    ),
    "scouts-left-out": Doubt(
        "DICOM scouts and pictures of reports, left out",
        "To keep them, use --dicom files on their folders.",
    ),
    "absent-fields": Doubt(
        "--dicom-fields that some headers lack, stored as NaN or empty text",
        "Check their spelling, or leave them out with --rebuild.",
    ),
    "scans-on-other-grids": Doubt(
        "samples whose scans lie on different grids, each stored on its own",
        "Resample them onto one grid.",
    ),
    "unopened-archive": Doubt(
        "archives and containers that were not opened",
        "If they hold samples, add --archives or --containers, with --rebuild. Unpack 7z, "
        "RAR and zstd first.",
    ),
    "empty-prefix": Doubt(
        "sources in a bucket under which nothing lies", "Check the path's spelling."
    ),
    "unread-zarr": Doubt(
        "Zarr stores that were not read", "Give each a folder whose name ends in .zarr."
    ),
    "damaged-archive": Doubt(
        "archives and containers that cannot be read, each counted as one reject",
        "Copy or download them again.",
    ),
    "unused-annotation": Doubt("annotations with no picture", "Add the pictures, or remove them."),
    "unused-mask": Doubt("masks with no picture", "Add the pictures, or remove them."),
    "not-coco": Doubt(
        "JSON files that are not COCO boxes", "Name the right file as --annotations."
    ),
    "boxes-without-image": Doubt(
        "COCO image ids that have boxes but no image", "List them under `images`."
    ),
    "not-cleaned": Doubt("old versions that --keep did not remove", "Run `tensorshard gc` later."),
    "constant-channel": Doubt("constant channels, which are only centred", "Check the data."),
    "not-finite": Doubt(
        "features with NaN or infinite values", "They stay, and are left out of the statistics."
    ),
    "analyzer-nan": Doubt("analyzers that gave NaN", "Leave NaN out of what they are given."),
    "transform-replaced": Doubt("fits that this one replaces", "Give another --name to keep both."),
}


class Findings(dict[str, Cases]):
    """The cases of each code. Any number of these add up to one."""

    def add(self, code: str, example: str) -> None:
        self.setdefault(code, Cases()).add(example)

    def __iadd__(self, other: Findings) -> Self:
        for code, cases in other.items():
            self.setdefault(code, Cases()).__iadd__(cases)
        return self

    def to_json(self) -> dict[str, Any]:
        return {code: dict(vars(cases)) for code, cases in sorted(self.items())}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any] | None) -> Findings:
        return cls({code: Cases(**cases) for code, cases in (stored or {}).items()})

    def described(
        self, earlier: Findings | None = None, accepted: Collection[str] = ()
    ) -> list[dict[str, Any]]:
        """As a summary gives them. One is new if it has cases that `earlier` lacks."""
        described = []
        for code, cases in sorted(self.items()):
            text, remedy = DOUBTS.get(code, Doubt(code, ""))
            before = (earlier or Findings()).get(code, Cases())
            is_new = cases.count > before.count or not set(cases.examples) <= set(before.examples)
            example = f", such as {cases.examples[0]}" if cases.examples else ""
            described.append(
                {
                    "code": code,
                    **vars(cases),
                    "message": f"{text}: {cases.count}{example}",
                    "remedy": remedy,
                    "new": is_new,
                    "accepted": code in accepted,
                }
            )
        return described


def finding_line(finding: Mapping[str, Any]) -> str:
    return f"{finding['message']}. {finding['remedy']} [{finding['code']}]"
