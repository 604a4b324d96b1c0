"""Every public name has a docstring with an example, and the example gives what it shows."""

import doctest
import re
import tempfile

import pytest

from benchmarks.cluster import local_cluster
from tests.docs.api import NAMES, PAGES, documented
from tests.docs.pages import code_blocks, example_objects
from tests.notebook.helpers import open_notebook

WITH_EXAMPLES = [name for name in NAMES if not documented(name).is_field]
IN_IPYTHON = [name for name in WITH_EXAMPLES if name.lower().startswith("workspace")]
ON_A_LOG = ["audit", "Audit"]
IN_PYTHON = [name for name in WITH_EXAMPLES if name not in (*IN_IPYTHON, *ON_A_LOG, "backfill_dask")]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))


def page_of(name):
    return PAGES[name.partition(".")[0]]


def run_example(name, objects):
    example = doctest.DocTestParser().get_doctest(documented(name).docstring, objects, name, None, None)
    report = []
    result = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS).run(example, out=report.append)
    assert not result.failed, "".join(report)
    assert result.attempted == len(example.examples) > 0


def shortcoming(name):
    docstring, is_field = documented(name)
    word = name.rpartition(".")[2]
    if is_field:
        return None if re.search(rf"^    (\w+, )*{word}(, \w+)*: \S", docstring, re.MULTILINE) else "not in Attributes"
    if not docstring.partition(">>>")[0].strip():
        return "no description"
    examples = doctest.DocTestParser().get_examples(docstring)
    if not any(each.want for each in examples):
        return "no example with output"
    # A record is returned, so its example need not name it.
    if not word[0].isupper() and not any(re.search(rf"\.{word}\b", each.source) for each in examples):
        return "the example does not use it"
    return None


def test_every_public_name_is_described_with_an_example():
    assert {name: found for name in NAMES if (found := shortcoming(name))} == {}


@pytest.mark.parametrize("name", IN_PYTHON)
def test_example(name):
    run_example(name, example_objects(page_of(name)))


@pytest.mark.parametrize("name", IN_IPYTHON)
def test_example_in_ipython(name, capsys):
    with open_notebook(capsys, widgets=False) as notebook:
        objects = example_objects()
        notebook.shell.push({key: value for key, value in objects.items() if not key.startswith("_")})
        for cell in code_blocks(page_of(name)):
            notebook.run(cell)
        run_example(name, objects)


@pytest.mark.slow
def test_examples_on_a_log():
    objects = example_objects(page_of("audit"))
    for name in ON_A_LOG:
        run_example(name, objects)


@pytest.mark.slow
def test_example_on_dask(tmp_path):
    with local_cluster(900 * 10**6, tmp_path):
        run_example("backfill_dask", example_objects(page_of("backfill_dask")))
