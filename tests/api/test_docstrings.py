"""Runs the examples in the public docstrings, and checks that everything public can be found and has one."""

import doctest
import inspect
import sys

import pytest

import fpcore

PUBLIC = {name: getattr(fpcore, name) for name in fpcore.__all__}
PUBLIC |= {f"Baskets.{name}": each for name, each in vars(fpcore.Baskets).items() if not name.startswith("_")}
PUBLIC |= {f"Result.{name}": each for name, each in vars(fpcore.Result).items() if not name.startswith("_")}
WITH_EXAMPLES = [name for name, each in PUBLIC.items() if ">>>" in (each.__doc__ or "")]


@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_example(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    baskets = fpcore.from_lists([["tea", "jam", "bun"], ["tea", "jam"], ["tea", "bun"], ["jam", "oat"]])
    names = {**PUBLIC, "fpcore": fpcore, "baskets": baskets}
    example = doctest.DocTestParser().get_doctest(inspect.getdoc(PUBLIC[name]), names, name, None, None)
    outcome = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(example)
    assert outcome.attempted and not outcome.failed


def test_every_function_has_an_example():
    assert [name for name, each in PUBLIC.items() if inspect.isfunction(each) and name not in WITH_EXAMPLES] == []


def test_spark_is_an_attribute_only_where_it_is_installed(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyspark", None)
    monkeypatch.delitem(sys.modules, "fpcore.spark", raising=False)
    monkeypatch.delitem(vars(fpcore), "spark", raising=False)
    assert not hasattr(fpcore, "spark")
