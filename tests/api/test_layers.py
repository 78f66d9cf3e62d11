"""Imports run one way, as the table in docs/architecture.md says."""

import ast
import graphlib
import re

import pytest
from rigs import ROOT

PACKAGE = ROOT / "jaxsim"
FILES = {
    ".".join(file.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): file
    for file in PACKAGE.rglob("*.py")
}

# Each may import from its own row and from those above it.
LAYERS = [
    "_base _math",
    "_compiler",
    "_description",
    "_formats _scenarios",
    "_model",
    "_physics",
    "_runtime",
    "_loaded",
    "_view",
    "_scene mechanics world",
    "_data _jobs",
    "_sweep _fit _playground envs",
    "_cli",
    "__main__",
]
RANK = {name: rank for rank, row in enumerate(LAYERS) for name in row.split()}


def imports(module):
    """The package's modules that this one imports: at the top, in a function, or only for types."""
    names = []
    for node in ast.walk(ast.parse(FILES[module].read_bytes())):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{module} has a relative import"
            inner = (f"{node.module}.{alias.name}" for alias in node.names)
            names += [name if name in FILES else node.module for name in inner]
    return {name for name in names if name in FILES}


def top(module):
    return module.split(".")[1]


def test_a_module_imports_only_from_the_layers_above_it():
    assert {top(module) for module in FILES.keys() - {"jaxsim"}} == set(RANK)
    for module in FILES.keys() - {"jaxsim"}:
        for other in imports(module):
            assert other != "jaxsim", f"{module} imports the public interface"
            assert RANK[top(other)] <= RANK[top(module)], f"{module} imports {other}"


def test_no_import_is_circular_between_modules_or_between_folders():
    graph = {module: imports(module) for module in FILES.keys() - {"jaxsim"}}
    assert "jaxsim._view.summary" in graph["jaxsim._scene.run"]  # Which a method imports.
    graphlib.TopologicalSorter(graph).prepare()
    folders = graphlib.TopologicalSorter()
    for module, others in graph.items():
        folders.add(top(module), *set(map(top, others)) - {top(module)})
    folders.prepare()


def test_the_table_of_the_architecture_lists_the_layers_in_order():
    table = (ROOT / "docs" / "architecture.md").read_text("utf-8").split("\n## ")[0]
    cells = re.findall(r"^\| (`.*?) \|", table, re.MULTILINE)
    listed = [name for cell in cells for name in re.findall(r"`(\w+)", cell)]
    assert listed == [name for name in RANK if name != "__main__"]


def test_only_their_own_modules_reach_behind_a_scene_or_a_run():
    readers = {
        module
        for module, file in FILES.items()
        if module == "jaxsim" or RANK[top(module)] >= RANK["_scene"]
        for node in ast.walk(ast.parse(file.read_bytes()))
        if isinstance(node, ast.Attribute) and node.attr in ("_loaded", "_record")
    }
    assert readers == {"jaxsim._scene.scene", "jaxsim._scene.run"}


@pytest.mark.parametrize(
    ("kind", "homes"),
    [
        ("capsule", {"_description.shapes", "_physics.collision"}),
        ("cylinder", {"_description.shapes", "_physics.collision"}),
        ("ellipsoid", {"_description.shapes", "_physics.collision"}),
        ("planar", {"_description.joints", "_model.assembly", "_physics.constraints.joints"}),
    ],
)
def test_the_engine_and_the_views_ask_for_traits_instead_of_naming_kinds(kind, homes):
    """So adding one takes the few files that CONTRIBUTING.md lists."""
    naming = {
        module.removeprefix("jaxsim.")
        for module in FILES.keys() - {"jaxsim"}
        if top(module) in ("_description", "_model", "_physics", "_runtime", "_view", "envs")
        for node in ast.walk(ast.parse(FILES[module].read_bytes()))
        if isinstance(node, ast.Constant) and node.value == kind
    }
    assert naming == homes


@pytest.mark.parametrize(
    ("layer", "strangers"),
    [
        ("_compiler", {"_math", "_description"}),
        ("_physics", {"_description"}),
        ("_formats", {"_compiler", "_model", "_physics"}),
    ],
)
def test_the_kernel_knows_no_physics_and_files_and_physics_do_not_know_each_other(layer, strangers):
    for module in (name for name in FILES if name.startswith(f"jaxsim.{layer}")):
        assert strangers.isdisjoint(map(top, imports(module))), module
