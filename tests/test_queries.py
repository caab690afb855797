"""`table` says what the records hold, and its keys select exactly those records."""

import json
import os
import shutil

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from direct import convert
from servers import new_root, object_store
from support import ROOT, arrays, flip_a_bit, noise, photos, put, python, run_main, table

from tensorshard.dataset.folder import DatasetFolder
from tensorshard.dataset.index import Index
from tensorshard.dataset.index_values import indexed_names, unpacked_columns
from tensorshard.dataset.protos.columns import joined_examples, read_first_columns
from tensorshard.dataset.protos.wire import example_prefix, integer_entry
from tensorshard.dataset.storage import Storage
from tensorshard.reader import DataError, UsageError, open_dataset

RELEASED = sorted(each.parent for each in ROOT.glob("tests/fixtures/*/released/*/versions"))
LARGE, SMALL = (24, 24, 3), (4, 4, 3)


def row_of(record, data):
    row = {}
    for name, value in record.items():
        if name in data.schema and data.schema[name].holds_classes:
            row[name] = np.array(np.array([*data.classes, None], object)[value]).tolist()
        elif isinstance(value, bytes):
            row[name] = value.decode(errors="backslashreplace")
        else:
            row |= {f"{name}_shape": list(value.shape)} if value.ndim else {name: value.item()}
    return row


def checked_table(data):
    """It agrees with the decoded records, and has their order."""
    rows = [{**row_of(r, data), "split": s} for s in data.splits for r in data.source(s)]
    found = data.table()
    found.validate(full=True)
    rows = [{name: None if v != v else v for name, v in row.items()} for row in rows]
    assert json.dumps(found.to_pylist(), sort_keys=True) == json.dumps(rows, sort_keys=True)
    return found


def described(src, shape=LARGE, count=8, age=30, note="fine"):
    """A CSV file beside its pictures. `note` is that of the first."""
    for n in range(count):
        if not (src / f"{n}.png").exists():
            put(src / f"{n}.png", noise(n, shape))
    lines = (
        f"{n}.png,{'cat' if n % 2 else 'dog'},{age - 9 * n},{n / 4 or ''},2026-01-0{n + 1},"
        f"{f'é{n}' if n else note}"
        for n in range(count)
    )
    return table(src / "t.csv", "file,label,age,weight,day,note", *lines)


def without_shards(dataset):
    shutil.rmtree(dataset / "shards")
    return open_dataset(dataset)


def keys_of(data):
    return sorted(data.table()["key"].to_pylist())


@pytest.mark.parametrize("dataset", RELEASED, ids=lambda path: f"{path.parts[-3]}-{path.name}")
def test_released_datasets(dataset):
    data = open_dataset(dataset)
    some = checked_table(data)["key"][::2]
    assert checked_table(data.select(keys=some))["key"].to_pylist() == some.to_pylist()


@pytest.mark.parametrize("options", [{}, {"compression": "gzip"}, {"store": "encoded"}], ids=str)
def test_large_records_are_not_read(src, dst, options):
    convert(described(src), dst, split="train=50,test=50", **options)
    data = open_dataset(dst)
    found = checked_table(data)
    assert " ".join(found.column_names) == "key split label age day note weight image_shape"
    assert data.table("test") == found.filter(pc.field("split") == "test")
    assert without_shards(dst).table().drop("weight") == found.drop("weight")


@pytest.mark.parametrize("compression", ["none", "gzip"])
def test_small_records_are_read_and_checked(src, dst, compression):
    convert(described(src, SMALL), dst, compression=compression)
    data = open_dataset(dst)
    checked_table(data)
    checked_table(data.select("cat"))
    flip_a_bit(data.files()[0], 60)
    with pytest.raises(DataError, match="is damaged at byte"):
        data.table()
    with pytest.raises(DataError, match="is missing"):
        without_shards(dst).table()


@pytest.mark.slow
@pytest.mark.parametrize("store", ["s3", "gs"])
def test_a_bucket(src, dst, tmp_path, monkeypatch, store):
    convert(described(src, note="word " * 2000), dst, compression="gzip", num_shards=3)
    local = open_dataset(dst)
    with object_store(store) as server:
        root = new_root(server, monkeypatch)
        Storage().copy_tree(str(dst), root)
        for cache in (None, tmp_path / "cache"):
            data = open_dataset(root, cache=cache)
            assert checked_table(data.select(keys=data.table()))["key"] == local.table()["key"]
            assert data.statistics() == local.statistics()


def test_a_long_text_is_read_from_its_record(src, dst):
    convert(described(src, note="word " * 2000), dst)
    folder, manifest, _ = open_dataset(dst).members[0]
    assert folder.index(manifest.shards[0].index_path).values.count("") == 1
    checked_table(open_dataset(dst))


def test_the_index_follows_every_change(src, dst, capsys):
    convert(described(src, note="secret"), dst)
    convert(described(src, note="secret", age=77), dst)
    assert pc.max(checked_table(open_dataset(dst))["age"]).as_py() == 77
    os.utime(src / "1.png", (1, 1))
    convert(src / "t.csv", dst)
    run_main(capsys, "forget", dst, "0.png")
    for path in dst.glob("index/*/*"):
        index = Index.from_bytes(path.read_bytes())
        cells = unpacked_columns(index.values, indexed_names(index.trait_table[0].signature))
        assert b"secret" not in cells["note"]
    checked_table(open_dataset(dst, 1))
    (dst / DatasetFolder(str(dst)).manifest().shards[0].index_path).unlink()
    run_main(capsys, "verify", dst, "--repair")
    found = checked_table(open_dataset(dst))
    assert len(found) == 7 and without_shards(dst).table() == found


@pytest.mark.parametrize("shape", [SMALL, LARGE])
def test_labels_beside_boxes(src, dst, shape):
    for n in range(3):
        put(src / f"{n}.png", noise(n, shape))
    boxes = ["0.png,0,0,2,2,owl", "0.png,1,1,3,3,bat", "0.png,1,0,3,2,owl", "1.png,0,0,3,3,bat"]
    table(src.parent / "boxes.csv", "file,xmin,ymin,xmax,ymax,class", *boxes)
    times = table(src / "t.csv", "file,label,hour", "0.png,day,9.5", "1.png,night,1", "2.png,day,8")
    convert(times, dst, annotations=src.parent / "boxes.csv")
    found = checked_table(open_dataset(dst)).sort_by("key")
    assert found["label"].to_pylist() == ["day", "night", "day"]
    assert found["box_labels"].to_pylist() == [["owl", "bat", "owl"], ["bat"], []]


def test_a_missing_label_is_null(src, dst):
    photos(src / "train", 2)
    put(src / "test/0.png", noise(0))
    convert(src, dst)
    assert checked_table(open_dataset(dst))["label"].null_count == 1
    assert without_shards(dst).table("test")["label"].to_pylist() == [None]


def test_scalars_keep_their_types(src, dst):
    values = {"half": np.float16(1.5), "flag": np.True_, "big": np.uint64(2**63), "z": 1j}
    (src / "a").mkdir(parents=True)
    np.savez(src / "a/0.npz", x=np.zeros(600), **values)
    convert(src, dst)
    (row,) = open_dataset(dst).table().to_pylist()
    assert (row["half"], row["big"], row["z_shape"], row["x_shape"]) == (1.5, 2**63, [], [600])
    assert row["flag"] is True


def test_a_feature_with_the_name_of_a_column(src, dst):
    put(src / "0.png", noise(0))
    path = table(src / "t.csv", "file,split,split_feature,image_shape", "0.png,even,7,round")
    convert(path, dst, column=["split=text", "image_shape=text", "split_feature=number"])
    assert open_dataset(dst).table().to_pylist() == [
        {
            "key": "0.png",
            "split": "train",
            "image_shape_feature": "round",
            "split_feature_feature": "even",
            "split_feature": 7,
            "image_shape": [8, 6, 3],
        }
    ]


def test_merged_datasets_and_folds(tmp_path):
    for name, classes in (("a", ("cat", "dog")), ("b", ("ant", "cat"))):
        photos(tmp_path / name, 3, classes, shape=(8, 6 + (name == "b"), 3))
        convert(tmp_path / name, tmp_path / f"{name}.out")
    data = open_dataset([tmp_path / "a.out", tmp_path / "b.out"])
    found = checked_table(data)
    wanted = found.filter((pc.field("origin") == 1) & (pc.field("label") == "cat"))
    assert data.select(keys=wanted).table() == wanted
    assert data.select(keys=wanted.to_pandas()).table() == wanted
    assert data.select(keys=wanted["key"]).splits == {"train": 6}
    fold = data.fold(0, of=3)
    assert set(checked_table(fold)["split"].to_pylist()) == {"train", "val"}
    assert fold.select(keys=fold.table("val")).table() == fold.table("val")


@pytest.fixture(scope="module")
def odd(tmp_path_factory):
    root = tmp_path_factory.mktemp("odd")
    names = (
        "a*.npy",
        "ab.npy",
        "a?.npy",
        "[ab].npy",
        "b.npy",
        "b.npy#0.npy",
        os.fsdecode(b"caf\xe9.npy"),
    )
    arrays(root / "src", *names[:-1])
    put(root / "src" / names[-1], np.ones((4, 4), np.int64))
    convert(root / "src", root / "dst", num_shards=4)
    return open_dataset(root / "dst")


@pytest.mark.parametrize(
    "form",
    [
        lambda keys: keys,
        lambda keys: keys.combine_chunks(),
        lambda keys: keys.dictionary_encode(),
        lambda keys: keys.to_pandas(),
        lambda keys: keys.to_numpy(),
        lambda keys: np.array(keys.to_pylist(), str),
        lambda keys: keys.to_pylist(),
        list,
        lambda keys: pa.table({"key": keys}),
        lambda keys: pd.DataFrame({"key": keys.to_pandas()}),
        pl.Series,
        lambda keys: pl.DataFrame({"key": keys}),
        lambda keys: duckdb.from_arrow(pa.table({"key": keys})),
    ],
)
def test_keys_select_exactly_their_records(odd, form):
    keys = checked_table(odd)["key"]
    for some in (keys, keys[:0], *(keys[n : n + 1] for n in range(len(keys)))):
        assert keys_of(odd.select(keys=form(some))) == sorted(some.to_pylist())


def test_globs_and_wrong_keys(odd):
    assert keys_of(odd.select(keys=["a*", "[b]*"])) == [
        *("a*.npy", "a?.npy", "ab.npy", "b.npy", "b.npy#0.npy")
    ]
    assert keys_of(odd.select(keys=b"caf\xe9.npy")) == ["caf\\xe9.npy"]
    # A key stays a key, though its record is not in the selection.
    assert keys_of(odd.select(keys="ab.npy").select(keys=["a*.npy", "a?.npy"])) == []
    for wrong in (["c.npy"], pa.array(["b.npy", None]), pd.Series([True]), pa.table({"a": [1]})):
        with pytest.raises(UsageError):
            odd.select(keys=wrong)


def test_a_column_holds_no_globs(odd):
    for column in (pa.array(["*.npy"]), pd.Series(["*.npy"]), pl.DataFrame({"key": ["*.npy"]})):
        with pytest.raises(UsageError, match=r"No record has the key '\*.npy'"):
            odd.select(keys=column)


def test_pandas_polars_and_duckdb_read_it(src, dst):
    convert(described(src), dst)
    data = open_dataset(dst)
    rows = data.table()
    frame, polars = rows.to_pandas(), pl.from_arrow(rows)
    for old_cats in (
        frame[(frame.label == "cat") & (frame.age > 0)],
        polars.filter(pl.col("label") == "cat", pl.col("age") > 0)["key"],
        duckdb.sql("select key from rows where label = 'cat' and age > 0 and image_shape[1] = 24"),
    ):
        assert keys_of(data.select(keys=old_cats)) == ["1.png", "3.png"]


def test_nothing_selected(odd):
    nothing = odd.select(keys=[])
    assert nothing.table() == nothing.table("train") == odd.table()[:0]
    assert len(nothing.source()) == nothing.statistics("train").datasets[0].num_examples == 0
    with pytest.raises(UsageError, match="no split"):
        odd.table("other")


def test_an_empty_dataset(src, dst, capsys):
    arrays(src, "a.npy")
    convert(src, dst)
    run_main(capsys, "forget", dst, "a.npy")
    data = open_dataset(dst)
    assert data.table().to_pydict() == {"key": [], "split": [], "array_shape": []}
    assert data.statistics().datasets[0].num_examples == 0


def test_tiles_and_yielded_records(src, tmp_path):
    def twice(sample):
        yield from (sample, sample)

    photos(src, 1, shape=(8, 8, 3))
    convert(src, tmp_path / "tiles", tile="4x8")
    convert(src, tmp_path / "whole")
    tiles = open_dataset(tmp_path / "tiles")
    first, second, *_ = keys_of(tiles)
    assert len(checked_table(tiles)) == 4 and keys_of(tiles.select(keys=[first])) == [first]
    assert keys_of(tiles.select(keys="cat/0.png")) == [first, second]
    convert(src, tmp_path / "pieces", map=twice)
    both = open_dataset([tmp_path / "pieces", tmp_path / "whole"])
    assert keys_of(both.select(keys=["cat/0.png"])) == ["cat/0.png"]


def test_a_name_is_not_taken_for_a_longer_one():
    entries = [integer_entry(name, 1) for name in ("y", "y2")]
    with pytest.raises(ValueError, match="another order"):
        read_first_columns(*joined_examples([example_prefix(len(e)) + e for e in entries]), 1)


def test_queries_need_no_tensorflow():
    python(
        "-c",
        "import sys; from tensorshard.reader import open_dataset\n"
        "data = open_dataset(sys.argv[1]); data.table(); data.statistics('train')\n"
        "assert 'tensorflow' not in sys.modules",
        ROOT / "tests/fixtures/format-2/released/encoded",
    )


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_a_missing_number_is_not_larger_than_all_others(src, dst, dtype):
    src.mkdir(exist_ok=True)
    for number, age in enumerate((30, 70, np.nan)):
        np.savez(src / f"{number}.npz", x=noise(number, (4, 4)), age=np.array(age, dtype))
    convert(src, dst)
    rows = open_dataset(dst).table()
    assert rows["age"].null_count == 1
    assert pl.from_arrow(rows).filter(pl.col("age") > 60)["key"].to_list() == ["1.npz"]
