"""Rules about the tree itself."""

import ast
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import pytest
from pi_lore.app.generate import generated_files

ROOT = Path(__file__).parents[1]
LAYERS = ["core", "migrations", "memory", "workspace", "consolidation", "hooks", "app"]
SOURCES = [path.relative_to(ROOT) for layer in LAYERS for path in (ROOT / layer).rglob("*.py")]


def imports_of(source):
    for node in ast.walk(ast.parse((ROOT / source).read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), ".".join(("pi_lore", *source.parts[:-1])))
            yield from (f"{module}.{alias.name}" for alias in node.names)


def test_imports_point_one_way():
    upward = [
        f"{source} imports {name}"
        for source in SOURCES
        for name in imports_of(source)
        if name.startswith(tuple(f"pi_lore.{layer}." for layer in LAYERS[LAYERS.index(source.parts[0]) + 1 :]))
    ]
    assert upward == []


def test_one_module_imports_kuzu():
    assert len([s for s in SOURCES if any(name.split(".")[0] == "kuzu" for name in imports_of(s))]) == 1


@pytest.mark.parametrize(
    ("module", "unwanted"),
    [("app.cli.main", "pydantic numpy"), ("app.generate", "numpy lancedb kuzu litellm onnxruntime mcp")],
)
def test_what_must_start_quickly_loads_nothing_heavy(module, unwanted):
    script = f"import sys, pi_lore.{module}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert set(unwanted.split()) & set(loaded) == set()


def test_generated_files_are_current():
    stale = [name for name, text in generated_files().items() if (ROOT / name).read_text(encoding="utf-8") != text]
    assert stale == [], "run `make generate`"
