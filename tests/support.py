"""Helpers that make inputs and read results."""

import gzip
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
from PIL import Image

from tensorshard.dataset.errors import SampleError
from tensorshard.engine.core.settings import Settings
from tensorshard.engine.records.decode import decode_sample
from tensorshard.formats.input_file import ReadContext
from tensorshard.formats.part import Part
from tensorshard.reader import open_dataset
from tensorshard.reader.report import render_report
from tensorshard.sources.model.sample import Sample

ROOT = Path(__file__).resolve().parent.parent
COMMAND = str(Path(sys.executable).with_name("tensorshard"))


def noise(seed, shape=(8, 6, 3), dtype=np.uint8):
    return np.random.default_rng(seed).integers(0, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def put(path, content, **options):
    """Saves bytes, text, a Pillow image, or an array in the format that the name says."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, (bytes, str)):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    elif path.suffix == ".npy":
        np.save(path, content)
    else:
        (content if isinstance(content, Image.Image) else Image.fromarray(content)).save(
            path, **options
        )
    return path


def photos(folder, count=4, classes=("cat", "dog"), first=0, shape=(8, 6, 3)):
    """PNGs in class folders. Returns their pixels by key. Each held-out split has its own."""
    made, split = {}, Path(folder).name if Path(folder).name in ("val", "test") else ""
    for name in classes:
        for number in range(first, first + count):
            key = f"{name}/{number}.png"
            made[key] = noise([number, *f"{split}{name}".encode()], shape)
            put(Path(folder, key), made[key])
    return made


def records(dataset, version=None):
    """Every record by key, with its `split` and with class names in place of ids."""
    data = open_dataset(dataset, version)
    found = {}
    for split in data.splits:
        for record in data.source(split):
            key = record["key"].decode("utf-8", "surrogateescape")
            assert key not in found, f"{key} is stored twice"
            for name, feature in data.schema.items():
                if feature.holds_classes:
                    record[name] = np.array([*data.classes, None], object)[record[name]]
            found[key] = {**record, "split": split}
    return found


def plain(found):
    """Records in a form that `==` compares."""
    return {
        key: {n: np.asarray(v).tolist() for n, v in record.items()} for key, record in found.items()
    }


def rejects(dataset):
    return {reject.key: reject for reject in open_dataset(dataset).rejected()}


def report_of(dataset):
    """What the report's scripts are given to show."""
    page = render_report(open_dataset(dataset), str(dataset))
    return json.loads(page.partition('type="application/json">')[2].partition("</script>")[0])


def shard_bytes(dataset):
    data = open_dataset(dataset)
    folder, manifest, _ = data.members[0]
    return [(shard.path, folder.storage.read(folder.path(shard.path))) for shard in manifest.shards]


def snapshot(folder):
    return {
        str(p): (p.stat().st_size, p.stat().st_mtime_ns)
        for p in Path(folder).rglob("*")
        if p.is_file() and p.parent.name != "runs"
    }


def splits(dataset, version=None):
    return {key: record["split"] for key, record in records(dataset, version).items()}


def codes(summary):
    return {finding["code"]: finding for finding in summary.findings}


def arrays(folder, *names):
    """Small arrays, each different from every other."""
    for name in names:
        put(Path(folder, name), noise(list(name.encode()), (4, 4), np.int64))


def table(path, *lines):
    return put(path, "\n".join(lines) + "\n")


def series(folder, number, depths, **fields):
    """Axial CT slices. That at depth z holds 100 * number + z."""
    import pydicom

    for depth in depths:
        header = pydicom.Dataset()
        header.SOPClassUID, header.SeriesInstanceUID = "1.2.840.10008.5.1.4.1.1.2", f"1.2.{number}"
        header.ImagePositionPatient, header.ImageOrientationPatient = (
            [0, 0, depth],
            [1, 0, 0, 0, 1, 0],
        )
        header.update(fields)
        header.set_pixel_data(np.full((4, 4), 100 * number + depth, "u2"), "MONOCHROME2", 16)
        header.save_as(put(Path(folder, f"{number}-{depth}.dcm"), b""), enforce_file_format=True)


def stored_bytes(*folders):
    """Everything below these folders, with what is compressed unpacked."""
    files = [path for folder in folders for path in Path(folder).rglob("*") if path.is_file()]
    return b"".join(
        gzip.decompress(p.read_bytes()) if p.suffix == ".gz" else p.read_bytes() for p in files
    )


def flip_a_bit(path, position):
    data = bytearray(Path(path).read_bytes())
    data[position] ^= 1
    Path(path).write_bytes(data)


def decode(path, **options):
    """One file's record, without running a pipeline. A rejection is returned, not raised."""

    reading = ReadContext(Settings.parse(**options))
    info = reading.storage.stat(str(path))
    try:
        sample = Sample("key", (Part(str(path), info.size, info.file_version),))
        return decode_sample(sample, "print", reading, {})[0]
    except SampleError as error:
        return error


def pixels(path, **options):
    record = decode(path, **options)
    assert not isinstance(record, SampleError), record
    return record.values["image" if "image" in record.values else "array"]


def command(*arguments, status=0, **options):
    result = subprocess.run(
        [COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=300, **options
    )
    assert result.returncode == status, result.stdout + result.stderr
    return result


def run_main(capsys, *arguments, status=0):
    """The command, in this process. Returns what it printed, parsed if --json."""
    from tensorshard.pipeline.cli import main

    returned = main(list(map(str, arguments)))
    out, err = capsys.readouterr()
    assert returned == status, out + err
    assert "Traceback" not in err
    return json.loads(out) if "--json" in arguments else out + err


def python(*arguments, **options):
    result = subprocess.run(
        [sys.executable, *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=600,
        **options,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout
