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
from tensorshard.pipeline.cli import main
from tensorshard.pipeline.cli.grammar import build_parsers
from tensorshard.reader import open_dataset
from tensorshard.reader.foreign.tfrecords import open_tfrecords

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
# A comment before a block names the example that it quotes, which has a test of its own.
BLOCK = re.compile(r"(?:<!-- (\S+) -->\n)?```(\w*)\n(.*?)```", re.DOTALL)
# Dates, times of day, durations and run ids differ from run to run.
VARYING = re.compile(
    r"\b\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:[\d.]+)?(Z|\+00:00)?)?"
    r"|\b[a-z]+-[0-9a-f]{16}\b(-\w+-\d+)?"
    r"|\b\d[\d.]* ?(ms|s|seconds?)\b"
)


def shows(block, output):
    """Whether the block's lines stand together in the output.

    `...` stands for any part of a line or, on a line of its own, for any number of lines.
    """

    def lines(text):
        return [" ".join(line.split()) for line in VARYING.sub("@", text).splitlines()]

    pattern = "".join(
        r"(?:.*\n)*?" if line == "..." else ".*".join(map(re.escape, line.split("..."))) + r"\n"
        for line in lines(block)
    )
    return bool(re.search(f"^{pattern}", "\n".join(lines(output)) + "\n", re.MULTILINE))


def run_shell(code, capsys):
    """What the commands print. One that should fail ends in a comment such as `# exits with 3`."""
    output = ""
    for line in code.replace("\\\n", "").splitlines():
        words = shlex.split(line, comments=True)
        stated = re.search(r"# exits with (?:status )?(\d+)", line)
        # A new process for each command would spend most of its time on imports.
        if words[:1] == ["tensorshard"] and not re.search(r" (>|\||&&)", line):
            status = main(words[1:])
            output += "".join(capsys.readouterr())
        else:
            result = subprocess.run(["bash", "-ec", line], capture_output=True, text=True)
            status = result.returncode
            output += result.stdout + result.stderr
        assert status == (int(stated[1]) if stated else 0), f"{line}\n{output}"
        assert "Traceback" not in output, f"{line}\n{output}"
    return output


@pytest.mark.parametrize(
    "page",
    [p for p in PAGES if re.search("```(sh|python)\n", p.read_text())],
    ids=lambda p: f"{p.parent.name}/{p.name}",
)
@pytest.mark.slow
def test_the_code_runs(page, tmp_path, monkeypatch, capsys):
    """In the guide, a text block that comes next after a block of code must be its output."""
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    names, output, wrong = {"__name__": "page"}, None, []
    for quoted, language, code in BLOCK.findall(page.read_text()):
        previous, output = output, None
        if quoted:
            assert code in (ROOT / quoted).read_text()
        elif language == "python":
            exec(code, names)
            output = "".join(capsys.readouterr())
        elif language == "sh":
            output = run_shell(code, capsys)
        elif language == "text" and previous is not None and page.parent.name == "guide":
            output = previous.replace(f"{tmp_path.resolve()}/", "")
            if not shows(code, output):
                wrong.append(f"The page shows:\n{code}\nThe code prints:\n{output}")
    assert not wrong, "\n".join(wrong)


@pytest.mark.parametrize(
    ("block", "expected"),
    [
        ("written 3 in 12.5 s\nrejected 0\n", True),
        ("written ...\n...\nat 2020-01-02 03:04:05\n", True),
        ("written 4 in 1 s\n", False),
        ("written 3\n", False),
        ("written ...\nignored 1\n", False),
        ("ignored 1\n...\nrejected 0\n", False),
    ],
)
def test_shown_output_is_compared(block, expected):
    output = "written 3 in 1 s\nrejected 0\nignored  1\nat 2026-11-12 13:14:15"
    assert shows(block, output) is expected


def test_links_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\((?!https://)([^)#]+)", page.read_text()):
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
