"""Findings about the step from one version to the next, and about fitting a transform."""

from .rule import MENDED, NOTE, STOP, Fix, Rule

# A further run does not repeat these.
ABOUT_A_CHANGE = frozenset(
    {
        "drift",
        "forgotten-in-source",
        "moved",
        "not-all-erased",
        "class-vanished",
        "classes-renumbered",
        "annotations-lost",
        "options-dropped",
        "transform-outdated",
    }
)

RULES = {
    "annotations-lost": Rule(
        STOP,
        "{n:sample has|samples have} lost all {s:its|their} boxes or labels, such as {example}.",
        "A model would learn that there is nothing to see in {s:it|them}.",
        "Put the annotations back.",
        (Fix("If they were removed on purpose", {"allow_shrink": True}),),
    ),
    "drift": Rule(
        NOTE,
        "The new records differ from the earlier ones in {n:feature|features}, such as {example}.",
        "A sensor, an exporter or the choice of samples may have changed.",
        "Look at the new files. If the change is meant, any run without --strict publishes it.",
    ),
    "forgotten-in-source": Rule(
        MENDED,
        "What the source dataset has forgotten was erased from every version: {example}.",
    ),
    "not-all-erased": Rule(
        NOTE,
        "What the source dataset has forgotten may not be all gone: {example}.",
        "Someone may have asked for its erasure.",
    ),
    "stale-records": Rule(
        NOTE,
        "{n:sample|samples} cannot be read now, such as {example}.",
        "The dataset keeps the {s:record that it|records that they} had before.",
        "Repair the files, or delete them to remove the records.",
    ),
    "options-dropped": Rule(
        NOTE,
        "The rebuild was not given {n:option|options} of the last version, such as {example}.",
        "A rebuild shapes its records only by the options that it is given.",
        "If that was not meant, rebuild with them, or go back with `tensorshard rollback`.",
    ),
    "not-cleaned": Rule(
        NOTE,
        "--keep did not remove the old versions: {example}.",
        "They only take up space.",
        "Run `tensorshard gc` later.",
    ),
    "constant-channel": Rule(
        NOTE,
        "{n:channel has|channels have} the same value everywhere, such as {example}.",
        "The transform centres such a channel, and does not scale it.",
    ),
    "not-finite": Rule(
        NOTE,
        "{n:feature holds|features hold} NaN or infinite values, such as {example}.",
        "Those values stay as they are, and the statistics leave them out.",
    ),
    "analyzer-nan": Rule(
        STOP,
        "{n:analyzer|analyzers} gave NaN, such as {example}.",
        "The transform would turn every value that depends on {s:it|them} into NaN.",
        "In your preprocessing_fn, leave NaN out of what the analyzer is given.",
    ),
    "transform-outdated": Rule(
        NOTE,
        "This run changes the training records, which outdates {n:fitted transform|fitted "
        "transforms}, such as {example}.",
        "A transform keeps the statistics of the records that it was fitted on.",
        "Run `tensorshard transform` again, unless a trained model expects those statistics.",
    ),
    "transform-replaced": Rule(
        NOTE,
        "This fit replaces {example}.",
        "A model that was trained with the earlier fit expects its statistics.",
        "To keep both, give another --name.",
    ),
}
