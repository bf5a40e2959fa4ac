"""A dependency may change its private names in any release, so only the job queue's adapter uses them."""

import ast
from pathlib import Path

APP = Path(__file__).parents[2] / "app"
NAMED_TUPLE_METHODS = {"_replace", "_asdict", "_fields", "_make"}


def foreign_private_names(sources):
    """Private names that the sources import or reach for, and that none of them defines."""
    used, defined = set(), set(NAMED_TUPLE_METHODS)
    for node in (node for source in sources for node in ast.walk(ast.parse(source))):
        match node:
            case ast.Import(names=names):
                used.update(part for alias in names for part in alias.name.split("."))
            case ast.ImportFrom(module=module, names=names):
                used.update((module or "").split("."), (alias.name for alias in names))
            case ast.Attribute(value=ast.Name(id="self"), attr=name, ctx=ast.Store()):
                defined.add(name)
            case ast.Attribute(attr=name):
                used.add(name)
            case ast.Call(func=ast.Name(id="getattr" | "setattr" | "hasattr"), args=[_, ast.Constant(value=name), *_]):
                used.add(name)
            case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name) | ast.Name(id=name, ctx=ast.Store()):
                defined.add(name)
    return {name for name in used - defined if name.startswith("_") and not name.endswith("__")}


def test_each_way_to_a_private_name_is_noticed():
    source = "import a._b\nfrom c._d import _e\nf._g = getattr(h, '_i')\nself._own = self._own.__doc__"
    assert foreign_private_names([source]) == {"_b", "_d", "_e", "_g", "_i"}


def test_no_private_name_of_a_dependency_is_used_outside_the_job_queue():
    paths = [path for path in APP.rglob("*.py") if not path.is_relative_to(APP / "store" / "jobs")]
    assert not foreign_private_names(path.read_text() for path in paths)
