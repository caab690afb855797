"""The manual's code runs, and its references hold."""

import inspect
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import describe_options
import pytest
from support import ROOT, python, run_main

from tensorshard.engine.core.summary import Summary
from tensorshard.pipeline.cli.grammar import build_parsers
from tensorshard.reader import open_dataset
from tensorshard.reader.foreign.tfrecords import open_tfrecords

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
# A comment before a block names the example that it quotes, which has a test of its own.
BLOCK = re.compile(r"(?:<!-- (\S+) -->\n)?```(sh|python)\n(.*?)```", re.DOTALL)


@pytest.mark.parametrize(
    "page",
    [p for p in PAGES if BLOCK.search(p.read_text())],
    ids=lambda p: f"{p.parent.name}/{p.name}",
)
@pytest.mark.slow
def test_the_code_runs(page, tmp_path, monkeypatch, capsys):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    names = {"__name__": "page"}
    for quoted, language, code in BLOCK.findall(page.read_text()):
        if quoted:
            assert code in (ROOT / quoted).read_text()
        elif language == "python":
            exec(code, names)
        else:
            for line in code.replace("\\\n", "").splitlines():
                words = shlex.split(line, comments=True)
                # A new process for each command would spend most of its time on imports.
                if words[:1] == ["tensorshard"] and not re.search(r" (>|\||&&)", line):
                    run_main(capsys, *words[1:])
                else:
                    subprocess.run(["bash", "-ec", line], check=True)


def test_links_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\(([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"


def test_the_reference_is_complete():
    reference = (ROOT / "docs/reference/command.md").read_text()
    assert reference == describe_options.manual(), "run scripts/describe_options.py"
    assert (ROOT / "deploy/metadata.json").read_text() == describe_options.metadata()
    assert describe_options.FINDINGS.read_text() == describe_options.findings()
    assert all(f"`{name}" in reference for name in (*Summary(), *build_parsers()[1]))


def test_the_readmes_output_is_real(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    python(ROOT / "examples/make_shapes.py", "photos")
    options = ("--resize", "64x64", "--split", "train=80,val=20")
    assert run_main(capsys, "convert", "photos", "out/photos", *options) in PAGES[0].read_text()


@pytest.mark.parametrize(
    ("name", "function"), [("open_dataset", open_dataset), ("open_tfrecords", open_tfrecords)]
)
def test_the_readers_signatures(name, function):
    written = re.search(
        rf"^`{name}\((.*?)\)`", (ROOT / "docs/reference/reading.md").read_text(), re.MULTILINE
    )
    expected = [
        word.partition(":")[0] for word in re.findall(r"\w+:|\*", str(inspect.signature(function)))
    ]
    assert [word.partition("=")[0] for word in written[1].split(", ")] == expected
