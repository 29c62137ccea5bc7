"""Import structure and the documentation examples."""

import ast
import re
import subprocess
import sys
from collections import Counter
from importlib.util import resolve_name
from pathlib import Path
from types import ModuleType

import matplotlib
import pytest

ROOT = Path(__file__).parents[1]
SOURCE_FILES = sorted((ROOT / "sklearn_coresets").rglob("*.py"))
FAMILIES = [
    *("sampling", "ball", "clustering", "greedy", "kernel", "least_squares"),
    *("support_vector", "evolutionary", "guided"),
]
LAYERS = [
    *("_numerics", "_utils", "_preprocessing", "_io", "_coreset", "_weighting", "_data"),
    *("_merging", "base"),
    *(f"_constructions.{family}" for family in FAMILIES),
    *("_pipeline", "_streaming", "_cluster", "metrics", "model_selection", "plot", "_cli"),
]


def get_layer_index(module):
    name = f"{module.removeprefix('sklearn_coresets.')}."
    return next((i for i, layer in enumerate(LAYERS) if name.startswith(f"{layer}.")), len(LAYERS))


def test_modules_import_earlier_layers_only():
    for path in SOURCE_FILES:
        module = ".".join(path.relative_to(ROOT).with_suffix("").parts)
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom):
                name = resolve_name(
                    "." * node.level + (node.module or ""), module.rpartition(".")[0]
                )
                if node.level:
                    assert get_layer_index(name) <= get_layer_index(module), (module, name)


def test_private_sklearn_imports_are_confined_to_compat_module():
    importers = set()
    for path in SOURCE_FILES:
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom) and not getattr(node, "level", 0):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                if any(re.search(r"\._(?!_)", prefix + alias.name) for alias in node.names):
                    importers.add(path.name)
    assert importers == {"sklearn_compat.py"}


def test_source_file_names_are_unique():
    counts = Counter(path.name for path in SOURCE_FILES)
    assert [name for name, count in counts.items() if count > 1] == ["__init__.py"]


def test_import_defers_slow_modules():
    code = "import sys, sklearn_coresets; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    slow_modules = {
        "matplotlib",
        "dask",
        "sklearn.ensemble",
        "sklearn.svm",
        "sklearn.model_selection",
    }
    assert not slow_modules & set(loaded)


def read_code_blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M)


@pytest.mark.parametrize(
    "page",
    [
        page
        for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
        if read_code_blocks(page)
    ],
    ids=lambda page: page.name,
)
def test_documentation_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    matplotlib.use("agg")
    module = ModuleType("manual")  # Registered, so that classes on the page can be pickled.
    monkeypatch.setitem(sys.modules, module.__name__, module)
    exec(compile("\n".join(read_code_blocks(page)), page.name, "exec"), vars(module))
