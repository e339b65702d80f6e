"""Tests that the code in the docstrings, the manual and the example scripts runs and gives the stated results."""

import inspect
import pathlib
import re
import runpy

import matplotlib.pyplot as plt
import pytest
from helpers import run_examples

import radc

ROOT = pathlib.Path(__file__).parents[1]
PUBLIC_MEMBERS = {name: getattr(radc, name) for name in radc.__all__}
PUBLIC_MEMBERS |= {
    f"{name}.{attribute}": member
    for name, owner in PUBLIC_MEMBERS.items()
    for attribute, member in vars(owner).items()
    if inspect.isfunction(member)
    and not attribute.startswith("_")
    and attribute in getattr(owner, "__all__", [attribute])
}


@pytest.fixture(autouse=True)
def _isolated_output(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    plt.close("all")


@pytest.mark.parametrize("name", ["radc", *PUBLIC_MEMBERS])
def test_docstring_examples(name):
    run_examples(PUBLIC_MEMBERS.get(name, radc).__doc__, name)


@pytest.mark.parametrize("page", ["README.md", "docs/tutorial.md"])
def test_manual_examples(page):
    run_examples((ROOT / page).read_text("utf-8"), page)


def test_reference_lists_every_public_name():
    documented_names = re.findall(r"^   ([\w.]+)$", (ROOT / "docs/reference.md").read_text("utf-8"), re.M)
    in_modules = [f"{module}.{name}" for module in ("classes", "growth") for name in getattr(radc, module).__all__]
    assert {*documented_names, "classes", "growth"} == {*radc.__all__, *in_modules}


@pytest.mark.parametrize("name", PUBLIC_MEMBERS)
def test_docstrings_describe_every_parameter(name):
    member = PUBLIC_MEMBERS[name]
    takes_arguments = inspect.isfunction(member) or member is radc.Stream
    parameters = [key for key in inspect.signature(member).parameters if key != "self"] if takes_arguments else []
    section = inspect.getdoc(member).partition("Parameters\n----------\n")[2].partition("\n\n")[0]
    assert re.findall(r"^(\w+) : ", section, re.M) == parameters
    assert "$" not in member.__doc__


def test_link_targets_exist():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"]\(([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), (page.name, target)


def run_example(name):
    variables = runpy.run_path(str(ROOT / f"docs/examples/{name}.py"), run_name="__main__")
    assert pathlib.Path(f"{name}.png").exists()
    return variables


def test_digit_rules_bound_and_output_length(capsys):
    assert 0.03 < run_example("digit_rules")["deviation"].bound < 0.1
    assert len(capsys.readouterr().out.splitlines()) <= 24


def test_certify_grid_selection():
    variables = run_example("certify_grid")
    assert variables["best"].low < variables["best"].mean < variables["best"].high < 0.05
    assert 1 < variables["best"].contenders.sum() < 60
    assert variables["comparison"].significant[variables["comparison"].labels.index(variables["best"].label)]


def test_trading_rules_are_not_significant():
    variables = run_example("trading_rules")
    assert variables["best"].low < 0 < variables["best"].mean
    assert 0.05 < variables["against_cash"].pvalues.min() < variables["against_market"].pvalues.min()


def test_frequent_itemsets_coverage():
    variables = run_example("frequent_itemsets")
    *_, previous, last = variables["history"].values()
    assert variables["n_missed"] == 0
    assert last[0] <= variables["TOLERANCE"] < previous[0]
    assert len(variables["result"].mean) == variables["is_candidate"].sum() < len(variables["is_candidate"]) / 10
    assert str(len(variables["is_candidate"])) in variables["result"].assumption.replace(",", "")


def test_certify_fitted_bounds_exceed_held_out_errors():
    table = run_example("certify_fitted")["table"]
    assert (table["held-out error"] < table["certified bound"]).all()
    assert (table["certified bound"] - table["held-out error"])[:4].max() < 0.06


def test_sample_size_bounds_exceed_complexities():
    curves = list(run_example("sample_size")["curves"].values())
    for values, bounds in zip(curves[::2], curves[1::2], strict=True):
        assert all(value < bound for value, bound in zip(values, bounds, strict=True))


def test_symmetrization_inequalities():
    assert all(row.tolist() == sorted(row) for row in run_example("symmetrization")["table"])
