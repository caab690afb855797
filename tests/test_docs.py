"""The manual's code runs, and its references hold."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT, put

from tensorshard.pipeline.arguments import CONVERT_OPTIONS, build_parsers
from tensorshard.transforms.summary import Summary

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# A comment before a block names the example that it quotes, which has a test of its own.
BLOCK = re.compile(r"(?:<!-- (\S+) -->\n)?```(sh|python)\n(.*?)```", re.DOTALL)


@pytest.mark.parametrize(
    "page", [p for p in PAGES if BLOCK.search(p.read_text())], ids=lambda p: p.name
)
def test_the_code_runs(page, tmp_path):
    steps = ["import subprocess"]
    for quoted, language, code in BLOCK.findall(page.read_text()):
        if quoted:
            assert code in (ROOT / quoted).read_text()
        else:
            steps.append(
                code
                if language == "python"
                else f"subprocess.run(['bash', '-ec', {code!r}], check=True)"
            )
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    environment = {**os.environ, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    script = put(tmp_path / "page.py", "\n".join(steps))
    result = subprocess.run(
        [sys.executable, script], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr


def test_links_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\(([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"


def test_the_reference_is_complete():
    reference = (ROOT / "docs/command.md").read_text()
    for flag, _, text in (option for group in CONVERT_OPTIONS.values() for option in group):
        assert re.search(rf"\| `{flag}\b.*` \| {re.escape(text)} \|", reference), flag
    assert all(f"`{name}" in reference for name in (*Summary(), *build_parsers()[1]))
