#!/usr/bin/env python3
"""Checks that no modules of a crate import each other, and that each public type says what it is.

Paths are read from the source, so this needs no build. An import counts against the file that defines the
item, whichever `pub use` it came through.
"""

import re
import sys
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

Module = tuple[str, ...]

ROOT = Path(__file__).resolve().parent.parent
COMMENT_OR_STRING = re.compile(r"""//[^\n]*|r(#+)".*?"\1|'(?:\\.|[^\\'])'|"(?:\\.|[^"\\])*\"""", re.DOTALL)
USE = re.compile(r"(pub(?:\([^)]*\))? )?\buse ([^;]+);")
PATH = re.compile(r"(?<![\w:$])[a-z_]\w*(?:::\w+)+")
PUBLIC_TYPE = re.compile(r"\s*pub(?:\([^)]*\))? (?:struct|enum|trait|type) (\w+)")


def paths_of(tree: str) -> Iterator[tuple[Module, str]]:
    """Each path in a `use` tree such as `a::{b, c::d as e}`, with the name that it is known by."""
    prefixes: list[Module] = [()]
    for item, delimiter in re.findall(r"([^{},]*)([{},]|$)", tree):
        written, _, alias = item.strip().partition(" as ")
        path = prefixes[-1] + tuple(part for part in written.split("::") if part)
        if delimiter == "{":
            prefixes.append(path)
            continue
        if written:
            path = path[:-1] if written == "self" else path
            yield path, alias or path[-1]
        if delimiter == "}":
            prefixes.pop()


class Crate:
    """The modules of one crate, a file each, without their tests."""

    def __init__(self, source: Path) -> None:
        self.code: dict[Module, str] = {}
        for file in source.rglob("*.rs"):
            parts = file.relative_to(source).with_suffix("").parts
            module = parts[:-1] if parts[-1] in ("lib", "main", "mod") else parts
            if "tests" not in module:
                without_tests = re.split(r"#\[cfg\(test\)\]\s*mod \w+ \{", file.read_text())[0]
                self.code[module] = COMMENT_OR_STRING.sub("", without_tests)

    def definer(self, start: Module, path: Module) -> Module:
        """The module that defines what `path` means in `start`; `start` itself for other crates' items."""
        module = start
        for part in path:
            if part == "crate":
                module = ()
            elif part == "super":
                module = module[:-1]
            elif (*module, part) in self.code:
                module = (*module, part)
            elif part != "self":
                return self.follow_reexport(module, part) if module != start else start
        return module

    def follow_reexport(self, module: Module, name: str) -> Module:
        for _, tree in USE.findall(self.code[module]):
            for path, known_as in paths_of(tree):
                if known_as == name:
                    return self.definer(module, path)
        return module

    def imports(self, module: Module) -> set[Module]:
        code = self.code[module]
        paths = [
            path for is_reexport, tree in USE.findall(code) if not is_reexport for path, _ in paths_of(tree)
        ]
        paths += [tuple(path.split("::")) for path in PATH.findall(USE.sub("", code))]
        return {self.definer(module, path) for path in paths} - {module}

    def cycles(self) -> Iterator[str]:
        """At each depth, a folder counts as one module, and at the last each file counts alone."""
        edges = [(module, imported) for module in self.code for imported in self.imports(module)]
        for depth in range(1, max(map(len, self.code)) + 1):
            graph: dict[Module, set[Module]] = {}
            for module, imported in edges:
                if module[:depth] != imported[:depth]:
                    graph.setdefault(module[:depth], set()).add(imported[:depth])
            try:
                TopologicalSorter(graph).prepare()
            except CycleError as error:
                yield " -> ".join("::".join(("crate", *module)) for module in reversed(error.args[1]))


def undocumented_types(file: Path) -> Iterator[str]:
    has_comment = False
    open_brackets = 0
    for number, line in enumerate(file.read_text().splitlines(), start=1):
        text = line.strip()
        if text.startswith("#[") or open_brackets > 0:
            open_brackets += text.count("[") - text.count("]")
            continue
        declared = PUBLIC_TYPE.match(line)
        if declared and not has_comment:
            yield f"{file.relative_to(ROOT)}:{number}: say in a comment what `{declared[1]}` is"
        has_comment = text.startswith("///")


def main() -> int:
    problems: list[str] = []
    for source in sorted(ROOT.glob("crates/*/src")):
        for cycle in dict.fromkeys(Crate(source).cycles()):
            problems.append(f"{source.relative_to(ROOT)}: modules import each other: {cycle}")
        for file in sorted(source.rglob("*.rs")):
            problems.extend(undocumented_types(file))
    for problem in problems:
        print(problem, file=sys.stderr)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
