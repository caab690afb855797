"""Findings about how a source's folders are laid out, and about files that went unread."""

from .rule import MENDED, NOTE, STOP, Fix, Rule

RULES = {
    "unclear-layout": Rule(
        STOP,
        "It is unclear how the source is laid out: {example}.",
        "A guess could give the samples wrong labels or splits.",
        "`tensorshard detect SRC` prints a recipe that you can edit.",
    ),
    "left-out": Rule(
        MENDED,
        "The files in {n:folder were|folders were} left out, such as {example}.",
        "They lie outside the data that the source's labels cover, as plots and copies do.",
        "If they are samples, choose the files with --pattern, and add --rebuild.",
    ),
    "posters": Rule(
        MENDED,
        "{n:picture was|pictures were} left out, such as {example}.",
        "A picture that is named after the video beside it is taken for that video's poster.",
        "If it is a sample, rename it.",
    ),
    "unannotated-folder": Rule(
        STOP,
        "No picture has an annotation in {n:folder|folders}, such as {example}.",
        "Those pictures would be stored as background, whatever they show.",
        "If their annotations are still to come, run again when they are there.",
        accept="If they really show no objects",
    ),
    "one-class": Rule(
        NOTE,
        "Every labelled sample lies in the folder {example}, so that is the only class.",
        remedy="If the folder is no class, add --no-labels and --rebuild.",
    ),
    "folder-as-class": Rule(
        STOP,
        "{n:folder|folders} among the classes, such as {example}, {s:is|are} named like a split "
        "or like a project's own files.",
        "A model would learn that name as a class, and would be trained on those pictures.",
        accept="If it really is a class",
    ),
    "nested-classes": Rule(
        STOP,
        "Several class folders hold the same {n:sub-folder|sub-folders}, such as {example}.",
        "Either the outer or the inner folders could be the classes.",
        accept="If the outer folders are the classes",
    ),
    "unused-label-file": Rule(
        STOP,
        "The file {example} describes samples, but nothing reads it{s:|, or others like it}.",
        "The labels or splits that it holds would be missing from the dataset.",
        "Such a file is read with --table or --annotations.",
        accept="If it holds nothing that you need",
    ),
    "recipe-differs": Rule(
        STOP,
        "The source now calls for {example}, which the dataset was not built with.",
        "Its records would lack the labels or splits that this gives.",
        fixes=(Fix("To read the source as it is now", {"rebuild": True}),),
        accept="To go on as before",
    ),
    "unopened-archive": Rule(
        STOP,
        "{n:archive or container was|archives or containers were} not opened, such as {example}.",
        "The dataset would lack the samples in {s:it|them}.",
        "A 7z, RAR or zstd archive must be unpacked first.",
        accept="If those samples are not wanted",
    ),
    "unread-zarr": Rule(
        STOP,
        "{n:Zarr store was|Zarr stores were} not read, such as {example}.",
        "The dataset would lack the arrays in {s:it|them}.",
        "A store is read if its folder's name ends in .zarr.",
        accept="If those arrays are not wanted",
    ),
    "empty-prefix": Rule(
        NOTE,
        "Nothing lies under {example}.",
        "A bucket cannot tell an empty folder from a misspelt one.",
        "Check the path's spelling.",
    ),
    "damaged-archive": Rule(
        NOTE,
        "{n:archive or container|archives or containers} cannot be read, such as {example}.",
        "Each counts as one rejected sample, however many it holds.",
        "Its entry among the rejects says whether it is damaged or over a limit, and what to do.",
    ),
    "unused-mask": Rule(
        NOTE,
        "{n:mask has|masks have} no picture, such as {example}.",
        remedy="Add the pictures, or remove the masks.",
    ),
}
