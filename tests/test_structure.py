"""Rules for the package's layout. Those for its imports are in pyproject.toml."""

import ast
from collections import Counter
from pathlib import Path

import zemach
from zemach.studies.systematics.kinds import KINDS
from zemach.studies.systematics.spec import KIND_KEYS

SOURCES = sorted(Path(zemach.__file__).parent.rglob("*.py"))


def test_no_folder_of_code_has_more_than_twenty_files():
    folders = {path.parent for path in (*SOURCES, *Path(__file__).parent.rglob("*.py"))}
    sizes = {folder: sum(path.is_file() for path in folder.iterdir()) for folder in folders}
    assert {folder: size for folder, size in sizes.items() if size > 20} == {}


def test_no_class_name_is_used_twice():
    nodes = (node for path in SOURCES for node in ast.walk(ast.parse(path.read_text("utf-8"))))
    names = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    assert len(names) > 100 and [name for name, count in names.items() if count > 1] == []


def test_each_kind_of_systematic_source_has_a_class():
    assert tuple(KINDS) == KIND_KEYS
