"""Imports run one way, as the table in docs/architecture.md says."""

import ast
import graphlib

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
    "_scene mechanics world",
    "_data",
    "_jobs",
    "_view",
    "_sweep _fit",
    "_cli __main__",
]
RANK = {name: rank for rank, row in enumerate(LAYERS) for name in row.split()}


def imports(module, nodes):
    """The package's own modules that the statements among these nodes import."""
    names = []
    for node in nodes(ast.parse(FILES[module].read_bytes())):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{module} has a relative import"
            inner = (f"{node.module}.{alias.name}" for alias in node.names)
            names += [name if name in FILES else node.module for name in inner]
    return {name for name in names if name in FILES}


def on_loading(tree):
    return tree.body


def at_run_time(node):
    if not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        yield node
        for child in ast.iter_child_nodes(node):
            yield from at_run_time(child)


def top(module):
    return module.split(".")[1]


def test_a_module_imports_only_from_the_layers_above_it():
    assert {top(module) for module in FILES.keys() - {"jaxsim"}} == set(RANK)
    for module in FILES.keys() - {"jaxsim"}:
        at_once = imports(module, on_loading)
        for other in imports(module, at_run_time):
            if other == "jaxsim":
                assert top(module) == "_cli", f"{module} imports the public interface"
            elif other in at_once or top(other) != "_view":  # A method may draw its object.
                assert RANK[top(other)] <= RANK[top(module)], f"{module} imports {other}"


def test_no_import_is_circular():
    graph = {module: imports(module, on_loading) for module in FILES}
    assert graph["jaxsim._sweep.grid"] >= {"jaxsim._scene.scene"}
    graphlib.TopologicalSorter(graph).prepare()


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
        assert strangers.isdisjoint(map(top, imports(module, ast.walk))), module
