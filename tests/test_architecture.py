import ast
from collections import Counter
from pathlib import Path

import tsgen_lightning

PACKAGE = Path(tsgen_lightning.__file__).parent


def defined(module):
    for node in ast.parse(module.read_text(encoding="utf-8")).body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            yield node.name
        for target in getattr(node, "targets", []):
            yield from (name.id for name in ast.walk(target) if isinstance(name, ast.Name))


def test_no_public_name_has_two_meanings():
    names = Counter(name for module in PACKAGE.rglob("*.py") for name in defined(module))
    assert [name for name, count in names.items() if count > 1 and name[0] != "_"] == []


def test_the_page_on_the_architecture_names_every_package():
    page = (PACKAGE.parent / "docs/architecture.md").read_text(encoding="utf-8")
    packages = [module.parent.name for module in PACKAGE.glob("*/__init__.py")]
    assert [name for name in packages if f"`{name}/`" not in page] == []
