"""PET and MRI scans, one TFRecord file a scan: python stack_scans.py FOLDER

FOLDER holds pet/LABEL/*.tfrecord and mri/LABEL/*.tfrecord. Each record is one slice.
"""

import sys
from pathlib import Path

import tensorflow as tf

from tensorshard.reader import open_tfrecords, stack_file

root = Path(sys.argv[1])
classes = sorted(folder.name for folder in (root / "pet").iterdir() if folder.is_dir())


def volumes(modality):
    scans = open_tfrecords(root / modality)
    labels = [classes.index(Path(file).parent.name) for file in scans.files()]
    files = tf.data.Dataset.from_tensor_slices((scans.files(), labels))
    return files.map(lambda path, label: (stack_file(path, "feature3", scans.schema), label))


both = volumes("pet").concatenate(volumes("mri"))
for volume, label in both:
    print(classes[label], volume.dtype.name, volume.shape)
