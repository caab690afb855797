"""The table of roles. Code asks a feature's role, and never what its name means."""

from collections.abc import Mapping

from .array import ARRAY
from .boxes import BOX_AREA, BOX_FLAGS, BOX_LABELS, BOXES
from .captions import CAPTIONS
from .instances import INSTANCES
from .key import IDENTITY, KEY
from .keypoints import KEYPOINTS
from .label import LABEL, LABELS, RESPONSE
from .mask import MASK
from .picture import PICTURE
from .role import Role
from .sound import SOUND
from .video import VIDEO

# Of several targets, a model is given the first.
ROLES = (PICTURE, SOUND, ARRAY, BOXES, BOX_LABELS, BOX_FLAGS, MASK, LABEL, LABELS, RESPONSE, KEY)
# Only annotations give these. A column or a member of the same name is plain data.
DETAILS = (KEYPOINTS, INSTANCES, BOX_AREA, CAPTIONS, IDENTITY)
ROLES_BY_NAME = {role.name: role for role in (*ROLES, *DETAILS, VIDEO)}
_IMPLIED = {name: role for role in ROLES for name in role.names}
_IN_ANNOTATIONS = {name: role for role in ROLES + DETAILS for name in role.names}


def role_of(feature: str, stated: Mapping[str, str] | None = None) -> Role:
    """The role that is `stated`, as a manifest does, or else that the name implies."""
    return (
        ROLES_BY_NAME[stated[feature]]
        if stated and feature in stated
        else _IMPLIED.get(feature, ARRAY)
    )


def role_in_annotations(feature: str) -> Role:
    return _IN_ANNOTATIONS[feature]


__all__ = [
    "ARRAY",
    "BOXES",
    "BOX_AREA",
    "BOX_FLAGS",
    "BOX_LABELS",
    "CAPTIONS",
    "DETAILS",
    "IDENTITY",
    "INSTANCES",
    "KEY",
    "KEYPOINTS",
    "LABEL",
    "LABELS",
    "MASK",
    "PICTURE",
    "RESPONSE",
    "ROLES",
    "ROLES_BY_NAME",
    "SOUND",
    "VIDEO",
    "Role",
    "role_in_annotations",
    "role_of",
]
