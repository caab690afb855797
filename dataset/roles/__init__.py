"""The table of roles. Code asks a feature's role, and never what its name means."""

from .array import ARRAY
from .boxes import BOX_FLAGS, BOX_LABELS, BOXES
from .key import KEY
from .label import LABEL, LABELS, RESPONSE
from .mask import MASK
from .picture import PICTURE
from .role import Role

# Of several targets, a model is given the first.
ROLES = (PICTURE, ARRAY, BOXES, BOX_LABELS, BOX_FLAGS, MASK, LABEL, LABELS, RESPONSE, KEY)
_BY_NAME = {name: role for role in ROLES for name in role.names}


def role_of(feature: str) -> Role:
    return _BY_NAME.get(feature, ARRAY)


__all__ = [
    "ARRAY",
    "BOXES",
    "BOX_FLAGS",
    "BOX_LABELS",
    "KEY",
    "LABEL",
    "LABELS",
    "MASK",
    "PICTURE",
    "RESPONSE",
    "ROLES",
    "Role",
    "role_of",
]
