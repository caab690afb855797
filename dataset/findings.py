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
        "classes that are numbers but sort as text, so a label is not its class's number",
        "Set the order with --classes 0,1,2,... and --rebuild.",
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
