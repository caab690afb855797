"""The table of layouts."""

from __future__ import annotations

from .annotated import annotated, captioned
from .cityscapes import cityscapes
from .class_folders import class_folders, listed_classes
from .common_voice import common_voice
from .decathlon import decathlon
from .dicomdir import dicomdir
from .imagenet import imagenet
from .img2dataset import img2dataset
from .kitti import kitti
from .layout import Layout
from .market import market
from .masks import masks
from .mvtec import mvtec
from .named_classes import named_classes
from .named_masks import named_masks
from .numbered_files import numbered_files
from .oxford_pets import oxford_pets
from .paired import paired
from .patient_folders import patient_folders
from .png_masks import png_masks
from .polygons import polygons
from .sample_folders import sample_folders
from .scan_cases import scan_cases
from .suffixed import suffixed
from .tables import stated_tables, tables
from .ultralytics import ultralytics
from .voc import voc

# All that are tried where the user states --annotations.
WITH_ANNOTATIONS: tuple[Layout, ...] = (kitti, voc, ultralytics, annotated)

# The first that gives a recipe is used. Class folders come last, as they ask for the least.
LAYOUTS: tuple[Layout, ...] = (
    stated_tables,
    dicomdir,
    scan_cases,
    decathlon,
    imagenet,
    oxford_pets,
    img2dataset,
    common_voice,
    *WITH_ANNOTATIONS,
    market,
    mvtec,
    cityscapes,
    masks,
    png_masks,
    tables,
    numbered_files,
    captioned,
    listed_classes,
    sample_folders,
    paired,
    suffixed,
    named_masks,
    polygons,
    named_classes,
    patient_folders,
    class_folders,
)
