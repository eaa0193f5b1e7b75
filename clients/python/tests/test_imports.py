"""The package's modules import only downward."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import holdfast

SOURCE = Path(holdfast.__file__).parents[1]


def test_there_is_no_import_cycle():
    files = {
        ".".join(path.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__"): path
        for path in (SOURCE / "holdfast").rglob("*.py")
    }

    def imports(path):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.module in files:
                for name in node.names:
                    submodule = f"{node.module}.{name.name}"
                    yield submodule if submodule in files else node.module

    order = TopologicalSorter({name: set(imports(path)) for name, path in files.items()})
    assert list(order.static_order())[-1] == "holdfast"
