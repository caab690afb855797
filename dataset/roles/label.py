"""What a model predicts for a whole sample."""

from .role import Role

LABEL = Role("label", ("label",), casting="floats", holds_classes=True, side="target")
LABELS = Role(
    "labels",
    ("labels",),
    casting="floats",
    is_annotation=True,
    per_object=True,
    holds_classes=True,
    side="target",
)
# The targets of an array file, as Keras' datasets name them.
RESPONSE = Role("response", ("y", "y_train", "y_val", "y_test"), casting="floats", side="target")
