"""Finds syntax errors and stray prints. It stands in for ruff, so nothing need be installed."""

import ast
import sys
from pathlib import Path


def problems(path: Path) -> list[str]:
    try:
        tree = ast.parse(path.read_bytes())
    except SyntaxError as error:
        return [f"{path}:{error.lineno}: {error.msg}"]
    names = (node for node in ast.walk(tree) if isinstance(node, ast.Name))
    return [f"{path}:{name.lineno}: stray print" for name in names if name.id == "print"]


def main(target: Path) -> int:
    files = sorted(target.rglob("*.py")) if target.is_dir() else [target]
    found = [problem for path in files for problem in problems(path)]
    sys.stdout.writelines(f"{problem}\n" for problem in found)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
