"""A small valid file of every format, and what becomes of it when its bytes are damaged."""

import collections
import gzip
import io
import itertools
import json
import random
import shutil
import struct
import tarfile
import zipfile
from pathlib import Path

import direct
import h5py
import imagecodecs
import nibabel
import numpy as np
import pillow_heif
import pyarrow
import pyarrow.parquet
import pydicom
import scipy.io
import tifffile
import zarr
from films import film
from PIL import Image
from support import noise, plain, put, records, rejects

from tensorshard.dataset import framing
from tensorshard.dataset.protos import wire

PIXELS = noise(0, (12, 16, 3))
VOLUME = noise(1, (4, 5, 6), np.int16)


def encoded(pixels, kind="PNG", **options):
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, kind, **options)
    return buffer.getvalue()


def pack(path, members, **options):
    """A zip or a tar, by its name, of a folder or of bytes by name."""
    if not isinstance(members, dict):
        members = {
            str(p.relative_to(members)): p.read_bytes()
            for p in sorted(members.rglob("*"))
            if p.is_file()
        }
    path = put(path, b"")
    if path.suffix == ".zip":
        with zipfile.ZipFile(
            path, "w", **{"compression": zipfile.ZIP_DEFLATED, **options}
        ) as archive:
            for name, data in members.items():
                archive.writestr(name, data)
        return path
    with tarfile.open(
        path, "w" if path.suffix == ".tar" else f"w:{path.suffix[1:].replace('tgz', 'gz')}"
    ) as archive:
        for name, data in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return path


def idx(path, values):
    data = (
        struct.pack(f">HBB{values.ndim}I", 0, 8, values.ndim, *values.shape)
        + values.astype("u1").tobytes()
    )
    return put(path, gzip.compress(data) if str(path).endswith(".gz") else data)


def parquet(path, columns, features=None):
    metadata = {"huggingface": json.dumps({"info": {"features": features}})} if features else None
    pyarrow.parquet.write_table(
        pyarrow.table(columns, metadata=metadata), put(path, b""), write_page_checksum=True
    )
    return path


def dicom(path, frames, kind="1.2.840.10008.5.1.4.1.1.2", **fields):
    header = item(**{"SOPClassUID": kind, "SeriesInstanceUID": "1.2.3", **fields})
    header.set_pixel_data(np.asarray(frames, "u2"), "MONOCHROME2", 16)
    header.save_as(put(path, b""), enforce_file_format=True)
    return path


def item(**fields):
    header = pydicom.Dataset()
    header.update(fields)
    return header


def nifti(path, values, affine=None):
    nibabel.save(
        nibabel.Nifti1Image(np.asarray(values), np.eye(4) if affine is None else affine),
        put(path, b""),
    )
    return path


def _hdf5(path, **options):
    with h5py.File(path, "w") as file:
        file.create_dataset("x", data=VOLUME, **options)
        file["name"] = "hello"


def _classic_netcdf(path):
    with scipy.io.netcdf_file(path, "w") as file:
        file.createDimension("n", VOLUME.size)
        file.createVariable("x", "i2", ("n",))[:] = VOLUME.ravel()


def _records(path):
    entry = wire.bytes_entry_prefix("image", len(picture := encoded(PIXELS))) + picture
    payload = wire.example_prefix(len(entry)) + entry
    path.write_bytes(b"".join(framing.frame([payload], len(payload))))


def _exif():
    exif = Image.Exif()
    exif[274] = 6
    return exif


# By file name: what writes it, and whether checksums cover all that its values depend on.
SPECIMENS = {
    "a.png": (lambda path: put(path, PIXELS, exif=_exif()), True),
    "a.jpg": (lambda path: put(path, PIXELS), False),
    "a.gif": (lambda path: put(path, PIXELS), False),
    "a.bmp": (lambda path: put(path, PIXELS), False),
    "a.webp": (lambda path: put(path, PIXELS), False),
    "a.ppm": (lambda path: put(path, PIXELS), False),
    "a.avif": (lambda path: path.write_bytes(imagecodecs.avif_encode(PIXELS)), False),
    "a.jp2": (lambda path: put(path, PIXELS), False),
    "a.heic": (lambda path: pillow_heif.encode("RGB", (16, 12), PIXELS.tobytes(), path), False),
    "a.tif": (
        lambda path: tifffile.imwrite(
            path, np.tile(PIXELS, (2, 2, 1)), tile=(16, 16), compression="zlib"
        ),
        False,
    ),
    "a.ome.tif": (lambda path: tifffile.imwrite(path, VOLUME, photometric="minisblack"), False),
    "a.npy": (lambda path: put(path, VOLUME), False),
    "a.npz": (lambda path: np.savez_compressed(path, x=VOLUME, y=PIXELS), True),
    "a.h5": (lambda path: _hdf5(path, compression="gzip", fletcher32=True), False),
    "a.nc": (_classic_netcdf, False),
    "b.nc": (_hdf5, False),
    "a.mat": (lambda path: scipy.io.savemat(path, {"x": VOLUME}, do_compression=True), False),
    "a.zarr": (lambda path: zarr.save_array(path, VOLUME), False),
    "a.nii": (lambda path: nifti(path, VOLUME), False),
    "a.nii.gz": (lambda path: nifti(path, VOLUME), True),
    "a.dcm": (lambda path: dicom(path, PIXELS[..., 0]), False),
    "a.zip": (lambda path: pack(path, {"a.bmp": encoded(PIXELS, "BMP")}), True),
    "a.tar": (lambda path: pack(path, {"a.png": encoded(PIXELS)}), True),
    "a.tar.gz": (lambda path: pack(path, {"a.bmp": encoded(PIXELS, "BMP")}), True),
    "a.parquet": (
        lambda path: parquet(path, {"image": [{"bytes": encoded(PIXELS), "path": None}]}),
        True,
    ),
    "a.tfrecord": (_records, True),
    "a-images-idx3-ubyte.gz": (lambda path: idx(path, PIXELS[None, ..., 0]), True),
}


# They give several records, and need the extra `media`.
VIDEO_SPECIMENS = {
    "a.mp4": (lambda path: film(path, 20), False),
    "a.mov": (lambda path: film(path, 20, codec="libx265"), False),
    "a.mkv": (lambda path: film(path, 20), False),
    "a.webm": (lambda path: film(path, 20), False),
    "a.avi": (lambda path: film(path, 20), False),
}


def mutated(data, rng):
    """A flipped bit, a changed byte, a run of zeros, or a cut."""
    data, position, kind = (
        bytearray(data),
        rng.randrange(len(data.rstrip(b"\0")) or 1),
        rng.randrange(8),
    )
    if kind == 0:
        del data[position:]
    elif kind == 1:
        data[position : position + 16] = bytes(len(data[position : position + 16]))
    else:
        data[position] ^= rng.randrange(1, 256) if kind < 5 else 1 << rng.randrange(8)
    return bytes(data)


def _by_copy(found):
    """The records of each copy, without their keys."""
    copies = collections.defaultdict(list)
    for key, record in sorted(plain(found).items()):
        copies[key.partition("/")[0]].append(str({**record, "key": 0}))
    return copies


def convert_mutants(folder, name, count, seed=0, specimens=SPECIMENS):
    """Counts how each ends: "rejected", "same" or "changed". They lie beside the whole file."""
    src, dst, rng = Path(folder, "src"), Path(folder, "dst"), random.Random(f"{name}{seed}")
    whole = src / "whole" / name
    whole.parent.mkdir(parents=True)
    specimens[name][0](whole)
    for number in range(count):
        shutil.copytree(whole.parent, src / str(number))
        file = rng.choice(sorted(path for path in (src / str(number)).rglob("*") if path.is_file()))
        file.write_bytes(mutated(file.read_bytes(), rng))
    options = {
        "no_labels": True,
        "max_rejected": "100%",
        "max_record_size": "20MB",
        "sample_timeout": "3s",
    }
    direct.convert(src / "whole", Path(folder, "reference"), **options)
    reference = list(itertools.chain(*_by_copy(records(Path(folder, "reference"))).values()))
    summary = direct.convert(src, dst, **options)
    ends = {key.partition("/")[0]: "rejected" for key in rejects(dst)}
    for copy, stored in _by_copy(records(dst)).items():
        assert copy not in ends
        ends[copy] = "same" if stored == reference else "changed"
    assert ends.pop("whole") == "same"
    # A file that no longer shows its format, and whose name does not, is counted as ignored.
    return collections.Counter(ends.values()) + collections.Counter(
        ignored=min(count - len(ends), summary.ignored)
    )


def write_examples(path, rows, compression=""):
    import tensorflow as tf

    with tf.io.TFRecordWriter(str(put(path, b"")), compression) as writer:
        for row in rows:
            example = tf.train.Example()
            for name, value in row.items():
                values = value if isinstance(value, list) else [value]
                kind = {bytes: "bytes_list", int: "int64_list", float: "float_list"}[
                    type(values[0]) if values else float
                ]
                getattr(example.features.feature[name], kind).value.extend(values)
            writer.write(example.SerializeToString(deterministic=True))
    return path
