"""Each public name has a docstring whose example runs, and the API reference shows it."""

import contextlib
import doctest
import importlib

import describe_api
import pytest
from support import ROOT

from tensorshard.options.folders import FOLDERS

DOCSTRINGS = {
    name: describe_api.docstring(value) for name, (_, value) in describe_api.public_names().items()
}


def run_examples(name, text, names):
    test = doctest.DocTestParser().get_doctest(text, names, name, None, 0)
    report = []
    result = doctest.DocTestRunner(verbose=False).run(test, out=report.append, clear_globs=False)
    assert result.attempted and not result.failed, "".join(report)
    return test.globs


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    """The folder and the names that the examples start from."""
    folder, names = tmp_path_factory.mktemp("examples"), {"__name__": "examples"}
    for section in ("reader", "pipeline", "transforms"):
        module = importlib.import_module(f"tensorshard.{section}")
        names |= {name: getattr(module, name) for name in module.__all__}
    with contextlib.chdir(folder):
        return folder, run_examples("setup", describe_api.SETUP, names)


def test_each_public_name_has_a_description_and_an_example():
    assert {"open_dataset", "Dataset.load", "Dataset.findings", "Job.open"} <= DOCSTRINGS.keys()
    assert not [name for name, text in DOCSTRINGS.items() if "\n\n>>> " not in text]


@pytest.mark.slow
@pytest.mark.parametrize("name", DOCSTRINGS)
def test_the_example_runs(name, prepared, monkeypatch):
    folder, names = prepared
    monkeypatch.chdir(folder)
    run_examples(name, DOCSTRINGS[name], names)


def test_the_reference_is_up_to_date():
    assert describe_api.PAGE.read_text() == describe_api.page(), "run scripts/describe_api.py"


def test_each_folder_is_marked_as_typed():
    """`tensorshard` is a namespace package, so each package in it needs its own marker."""
    assert {path.parent.name for path in ROOT.glob("*/py.typed")} == set(FOLDERS)
