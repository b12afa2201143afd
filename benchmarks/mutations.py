"""Mutation testing: count the one-line faults in the tracker, retention and detection that their tests catch.

Usage: python -m benchmarks.mutations [SEED [COMPONENT]...]

SEED selects the sample of mutants. They are applied to a copy of the project, in which no module is compiled.
"""

import ast
import os
import random
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks.support.measurement import Row, print_table
from tests.support.paths import PROJECT_ROOT


class Component(NamedTuple):
    source_patterns: tuple[str, ...]
    test_directory: str
    sample_size: int


class Mutant(NamedTuple):
    path: Path
    line_number: int
    mutated_expression: str
    module_source: str


COMPONENTS = {
    "Tracker": Component(("capture/flows/tracker.py", "capture/flows/flow.py"), "tests/capture", 50),
    "Retention": Component(("netappmine/engine/retention/*.py",), "tests/netappmine/engine/retention", 40),
    "Detection": Component(("netappmine/detection/**/*.py",), "tests/netappmine/detection", 110),
}
OPERATOR_REPLACEMENTS: dict[type[ast.AST], type[ast.AST]] = {
    ast.Lt: ast.GtE,
    ast.LtE: ast.Gt,
    ast.Gt: ast.LtE,
    ast.GtE: ast.Lt,
    ast.Eq: ast.NotEq,
    ast.NotEq: ast.Eq,
    ast.In: ast.NotIn,
    ast.NotIn: ast.In,
    ast.Is: ast.IsNot,
    ast.IsNot: ast.Is,
    ast.Add: ast.Sub,
    ast.Sub: ast.Add,
    ast.And: ast.Or,
    ast.Or: ast.And,
}
CONSTANT_MULTIPLIER = 100


def generate_mutants(path: Path) -> Iterator[Mutant]:
    """Yield each mutant of `path`: one operator is replaced, or one number in a module constant is multiplied."""
    tree = ast.parse(path.read_text())
    constant_nodes = {
        node for statement in tree.body if isinstance(statement, ast.Assign) for node in ast.walk(statement)
    }
    mutated_value: object
    for node in list(ast.walk(tree)):
        match node:
            case ast.Compare(ops=[operator, *other_operators]) if type(operator) in OPERATOR_REPLACEMENTS:
                field_name = "ops"
                mutated_value = [OPERATOR_REPLACEMENTS[type(operator)](), *other_operators]
            case ast.BinOp() | ast.BoolOp() | ast.AugAssign() if type(node.op) in OPERATOR_REPLACEMENTS:
                field_name = "op"
                mutated_value = OPERATOR_REPLACEMENTS[type(node.op)]()
            case ast.Constant(value=bool() | 0):
                continue
            case ast.Constant(value=int() | float() as value) if node in constant_nodes:
                field_name = "value"
                mutated_value = value * CONSTANT_MULTIPLIER
            case _:
                continue
        original_value = getattr(node, field_name)
        setattr(node, field_name, mutated_value)
        yield Mutant(path, node.lineno, mutated_expression=ast.unparse(node), module_source=ast.unparse(tree))
        setattr(node, field_name, original_value)


def run_tests(project_directory: Path, test_directory: str, *options: str) -> subprocess.CompletedProcess[str]:
    """Run pytest up to the first failure. `-B` prevents cached bytecode, which could hide a mutant."""
    command = [sys.executable, "-B", "-m", "pytest", "-x", "-p", "no:cacheprovider", *options, test_directory]
    environment = os.environ | {"PYTHONPATH": str(project_directory)}
    return subprocess.run(command, cwd=project_directory, env=environment, capture_output=True, text=True)


def is_mutant_killed(project_directory: Path, mutant: Mutant, test_directory: str) -> bool:
    """Return whether a test fails with `mutant` applied. Print a surviving mutant to stderr."""
    original_source = mutant.path.read_text()
    mutant.path.write_text(mutant.module_source)
    try:
        is_killed = run_tests(project_directory, test_directory, "--timeout=60").returncode != 0
    finally:
        mutant.path.write_text(original_source)
    if not is_killed:
        location = f"{mutant.path.relative_to(project_directory)}:{mutant.line_number}"
        print(f"survived: {location}: {mutant.mutated_expression[:100]}", file=sys.stderr, flush=True)
    return is_killed


def score_components(seed: str, component_names: Sequence[str]) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as directory:
        project_directory = Path(directory, "project")
        ignore_generated_files = shutil.ignore_patterns(".*", "build", "__pycache__", "*.so")
        shutil.copytree(PROJECT_ROOT, project_directory, ignore=ignore_generated_files)
        for name in component_names:
            component = COMPONENTS[name]
            result = run_tests(project_directory, component.test_directory)
            assert result.returncode == 0, f"{component.test_directory} fails without a mutant:\n{result.stdout}"

            paths = [path for pattern in component.source_patterns for path in sorted(project_directory.glob(pattern))]
            mutants = [mutant for path in paths for mutant in generate_mutants(path)]
            sample = random.Random(seed).sample(mutants, min(component.sample_size, len(mutants)))
            killed_count = sum(
                is_mutant_killed(project_directory, mutant, component.test_directory) for mutant in sample
            )
            yield name, f"{killed_count} of {len(sample)}"


def main(seed: str = "1", *component_names: str) -> None:
    rows = score_components(seed, component_names or list(COMPONENTS))
    print_table("Mutation testing", ("Component", "Mutants killed"), rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
