"""Says so when a new dataset's tensors are far larger than its source, and what would help."""

from __future__ import annotations

import math

import numpy as np

from ...dataset.features import Tensor
from ...dataset.roles import SOUND, role_of
from ...dataset.units import size_text
from ...options.conversion import Options
from ...steps.channels import KEPT_BANDS
from ...steps.encode import fits_png
from ..core.summary import Summary
from ..plan.plan import Plan

_MOST_GROWTH = 5
# In a smaller dataset, the growth is mostly that of keys and headers.
_LEAST_SIZE = 50_000


def growth_advice(summary: Summary, plan: Plan, options: Options) -> str | None:
    size = summary.size
    tensors = {
        name: math.prod(side or 256 for side in feature.shape) * np.dtype(feature.dtype).itemsize
        for name, feature in plan.seen.items()
        if feature.kind == Tensor.kind
        and len(feature.shape) > 1
        and not role_of(name, plan.roles).per_object
    }
    if not (
        tensors and plan.source_size and size > max(_MOST_GROWTH * plan.source_size, _LEAST_SIZE)
    ):
        return None
    remedy = _remedy(
        max(tensors, key=tensors.__getitem__), plan, options, KEPT_BANDS in summary.conversions
    )
    return (
        f"Tensors take {size / plan.source_size:.0f} times the source's "
        f"{size_text(plan.source_size)}. To store less, "
        f"{'add' if options.dry_run else 'add --rebuild and'} {remedy}."
    )


def _remedy(name: str, plan: Plan, options: Options, has_bands: bool) -> str:
    feature, own = plan.seen[name], options.of(name)
    if role_of(name, plan.roles) is SOUND:
        smaller = ["--dtype int16"] * (np.dtype(feature.dtype).itemsize > 2)
        smaller += ["--channels 1"] * (feature.shape[1] != 1)
        return " or ".join([*smaller, "a lower --sample-rate"])
    if role_of(name, plan.roles).has_frames or (
        options.reads_media and role_of(name, plan.roles).is_picture and feature.dtype == "uint8"
    ):
        return "--store jpeg, or a small --resize"
    if not role_of(name, plan.roles).is_picture:
        resize = f", or --resize {name}=HxW" * (len(feature.shape) < 4)
        return f"--store {name}=encoded{resize}"
    pictures = [each for n, each in plan.seen.items() if role_of(n, plan.roles).is_picture]
    if not all(fits_png(each.dtype, each.shape) for each in pictures):
        return "--compression gzip or a small --resize; --store cannot encode these pictures"
    is_changed = options.resizes or options.tile or options.map or options.decoder or own.bands
    if not (is_changed or has_bands):
        return "--store encoded, or a small --resize"
    is_photo = all(each.dtype == "uint8" and each.shape[2] != 4 for each in pictures)
    return f"--store {'jpeg or png' if is_photo else 'png'}, or a small --resize"
