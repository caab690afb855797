"""The command line's grammar and help. It imports nothing heavy, so --help is instant."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from typing import Any, NoReturn

from ...dataset.errors import UsageError
from ...options.conversion import FLAGS_BY_TOPIC

_OVERVIEW = """\
examples:
  tensorshard convert photos out/photos --resize 224x224
  tensorshard report out/photos -o report.html
  tensorshard inspect someones.tfrecord --emit-parser

exit status:
  0 done, 1 the job failed, 2 wrong usage, 3 data refused or damaged, 4 another writer was first
"""
_CONVERT_EXAMPLES = """\
Any Beam flag may be added, such as --runner=DataflowRunner.

examples:
  tensorshard convert photos out/photos --resize 224x224 --split train=80,val=10,test=10
  tensorshard convert scans out/scans --split train=80,val=20 --group-by 'patient[0-9]+'
  tensorshard convert train2017 out/coco --annotations instances_train2017.json --store encoded
  tensorshard convert samples.csv gs://bucket/out --keep 7 --json
"""
_TRANSFORM_EXAMPLES = """\
Any Beam flag may be added, such as --runner=DataflowRunner.

examples:
  tensorshard transform out/photos --name zscore --standardize image
  tensorshard transform out/scans --name mine --preprocessing prep.py:preprocessing_fn
"""


class _Parser(argparse.ArgumentParser):
    def __init__(self, prog: str, **settings: Any) -> None:
        formatter = argparse.RawDescriptionHelpFormatter
        super().__init__(prog, formatter_class=formatter, allow_abbrev=False, **settings)

    def switch(self, flag: str, help: str) -> None:
        self.add_argument(flag, action="store_true", help=help)

    def repeatable(self, flag: str, metavar: str, help: str) -> None:
        help += "; repeatable"
        self.add_argument(flag, action="append", default=[], metavar=metavar, help=help)

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. See `{self.prog} --help`.")


class _ShowVersion(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any) -> NoReturn:
        from importlib.metadata import version

        print(parser.prog, version("tensorshard"))
        parser.exit()


def parse_arguments(arguments: Sequence[str]) -> argparse.Namespace:
    """Beam's flags end up in `beam_args`."""
    parser, commands = build_parsers()
    if not arguments or arguments[0] not in commands:
        return parser.parse_args(arguments)
    name, *rest = arguments
    own = commands[name]._option_string_actions
    beam_args: list[str] = []
    if any(word.startswith("--") and word.partition("=")[0] not in own for word in rest):
        from ..runners.beam_flags import separate

        rest, beam_args = separate(rest, own)
    known = argparse.Namespace(command=name, beam_args=beam_args)
    return commands[name].parse_intermixed_args(rest, known)


def build_parsers() -> tuple[argparse.ArgumentParser, dict[str, argparse.ArgumentParser]]:
    about = "Turns images and arrays into sharded TFRecords with a fixed schema."
    parser = _Parser("tensorshard", description=about, epilog=_OVERVIEW)
    parser.add_argument("--version", action=_ShowVersion, nargs=0, help="print the version")
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, about: str, epilog: str, usage: str | None = None) -> _Parser:
        description = f"{about[0].upper()}{about[1:]}."
        epilog = epilog if "\n" in epilog else f"example:\n  tensorshard {name} {epilog}"
        child = subparsers.add_parser(
            name, help=about, description=description, epilog=epilog, usage=usage
        )
        child.switch("--json", "print one JSON object")
        child.switch("--verbose", "show logs and tracebacks")
        return child

    convert = command(
        "convert", "make or update a dataset", _CONVERT_EXAMPLES, "%(prog)s SRC DST [options]"
    )
    convert.add_argument("src", metavar="SRC", nargs="?", help="folder, glob, table or dataset")
    convert.add_argument("dst", metavar="DST", nargs="?", help="the dataset: local, gs:// or s3://")
    for topic, options in FLAGS_BY_TOPIC.items():
        group = convert.add_argument_group(topic)
        for each in options:
            takes: dict[str, Any] = (
                {"metavar": each.value} if each.value else {"action": "store_const", "const": True}
            )
            if each.repeatable:
                takes["action"] = "append"
            group.add_argument(each.flag, help=each.help.replace("%", "%%"), **takes)

    detect = command(
        "detect",
        "print the recipe that convert would use, as a config file",
        "download >recipe.toml",
    )
    detect.add_argument("src", metavar="SRC", help="folder, glob, table or dataset")
    inspect = command("inspect", "describe a dataset, or anyone's TFRecords", "'logs/*.tfrecord'")
    inspect.switch("--emit-parser", "print a stand-alone parser")
    inspect.add_argument("--cases", metavar="CODE", help="list every case of this finding")
    report = command("report", "write a page that shows the data", "out/photos -o report.html")
    report.add_argument("-o", "--output", default="report.html", help="default report.html")
    inspect.add_argument(
        "--sample", type=int, metavar="N", help="scan only about N foreign records"
    )
    for child in (inspect, report):
        child.add_argument("path", metavar="PATH", help="a dataset, or a file, folder or glob")
        example = "raw bytes, such as 'image_raw=uint8[height,width,3]'"
        child.repeatable("--decode", "KEY=DTYPE[SIZES]", example)

    verify = command("verify", "check every checksum, count and record", "out/photos")
    verify.switch("--repair", "publish what is whole of the latest version")
    history = command("history", "list the versions and their changes", "out/photos")
    history.switch("--runs", "list every run, refused ones too")
    diff = command("diff", "show how two versions' records differ", "out/photos 3 5")
    tag = command("tag", "name a version, and hold it against gc", "out/photos launch --version 3")
    rollback = command(
        "rollback", "publish an earlier version's content again", "out/photos --to 3"
    )
    forget = command("forget", "erase samples from every version, for good", "out/scans 'PAT007/*'")
    collect = command("gc", "remove old versions and unused files", "out/photos --keep 3")
    collect.add_argument("--keep", type=int, required=True, metavar="N", help="versions to keep")
    transform = command("transform", "fit a full-pass preprocessing", _TRANSFORM_EXAMPLES)
    _add_transform_options(transform)
    export = command(
        "export", "write a version for other tools", "out/photos out/pictures --as folders"
    )
    for child in (verify, history, diff, tag, rollback, forget, collect, transform, export):
        child.add_argument("dst", metavar="DST", help="the dataset")
    for child in (inspect, report, verify, tag, transform, export):
        child.add_argument("--version", type=_version, metavar="N|TAG", help="default: the latest")
    export.add_argument("out", metavar="OUT", help="a new folder, or an earlier export's")
    layouts = ("folders", "coco", "yolo", "tfds", "object-detection")
    export.add_argument(
        "--as",
        dest="layout",
        required=True,
        choices=layouts,
        help="the layout; folders holds any dataset, and `convert` reads the first three back",
    )
    export.switch("--no-wait", "submit to a remote runner, and return")
    diff.add_argument("old", metavar="OLD", nargs="?", help="default: the version before NEW")
    diff.add_argument("new", metavar="NEW", nargs="?", help="default: the latest")
    tag.add_argument("name", metavar="NAME")
    tag.switch("--delete", "remove the tag")
    rollback.add_argument("--to", required=True, metavar="N|TAG", help="the version to go back to")
    forget.add_argument("patterns", metavar="KEY_OR_GLOB", nargs="*", help="keys, globs or folders")
    forget.add_argument("--keys", metavar="FILE", help="a JSON list of keys, as the report saves")
    forget.switch("--dry-run", "list what would be erased")
    forget.repeatable("--group", "G", "a group or DICOM patient")
    return parser, dict(subparsers.choices)


def _version(text: str) -> int | str:
    return int(text) if text.isdecimal() else text


def _add_transform_options(parser: _Parser) -> None:
    parser.add_argument("--name", required=True, help="the name by which load() applies it")
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument(
        "--standardize",
        metavar="FEATURE",
        action="append",
        help="a z-score for each channel; repeatable",
    )
    what.add_argument("--preprocessing", metavar="FILE:FUNCTION", help="your preprocessing_fn")
    parser.switch("--overall", "one mean and deviation, not one a channel")
    parser.add_argument("--materialize", metavar="OUT", help="also write the transformed dataset")
    parser.switch("--no-wait", "submit to a remote runner, and return")
