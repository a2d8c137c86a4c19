"""Checks the structure of src/ against the rules in docs/architecture.md.

Usage: structure.py [--source FOLDER] BUILD      check; BUILD must be compiled
       structure.py [--source FOLDER] --lines    print the lines of each part
"""

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

# The other layers that each layer may include. Code that runs inside the sandbox or parses a
# command's traffic stays small enough to review only if it cannot reach the launcher's code.
MAY_USE: dict[str, set[str]] = {
    "base": set(),
    "spec": {"base"},
    "sandbox": {"base", "spec"},
    "proxy": {"base", "spec"},
    "gateway": {"base", "spec", "proxy"},
    "launcher": {"base", "spec", "proxy", "gateway"},
    "tools": {"base", "spec", "proxy", "gateway", "launcher"},
    "main.c": {"base", "spec", "proxy", "gateway", "launcher", "tools", "sandbox"},
}
# Each of these is easy to get wrong, so base/ has one helper for it that the rest must use. The
# names are patterns, to cover a call's variants.
ONLY_IN_BASE = {
    r"(fd)?opendir|readdir(64)?|(SYS_|__NR_)?getdents(64)?|fts_open": "base/dir.h",
    r"(SYS_|__NR_)?flock|F_OFD_SETLKW?": "base/lock.h",
    r"posix_spawnp?|popen": "base/spawn.h",
}

COMMENT_OR_LITERAL = re.compile(r"""/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'""", re.S)
INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*["<]([^">]+)[">]', re.M)
# "struct name VEC(type);" is a definition too: base/vec.h's macro supplies the braces.
DEFINITION = re.compile(
    r"\b(?:struct|enum|union)\s+(?:__attribute__\s*\(\(.*?\)\)\s*)?(\w+)\s*(?:\{|VEC\s*\()"
)
# A system call's name in the table of the seccomp filter, or a type, is no use of the call.
NOT_A_USE = re.compile(r"\bSCMP_SYS\(\w+\)|\bstruct flock\b")

Calls = dict[str, dict[str, str]]  # caller's file -> callee's file -> one symbol that links them


@dataclass(frozen=True)
class Source:
    name: str  # relative to src/
    text: str

    def code(self, keep_strings: bool = False) -> str:
        """The text with its comments and literals blanked, and its lines where they were."""

        def blank(match: re.Match[str]) -> str:
            kept = keep_strings and match[0].startswith('"')
            return match[0] if kept else " " + "\n" * match[0].count("\n")

        return COMMENT_OR_LITERAL.sub(blank, self.text)

    def place(self, match: re.Match[str]) -> str:
        line = match.string.count("\n", 0, match.start()) + 1
        return f"src/{self.name}:{line}"


def read_sources(src: Path) -> list[Source]:
    paths = sorted(src.rglob("*.[ch]"))
    return [Source(str(path.relative_to(src)), path.read_text()) for path in paths]


def layer_of(name: str) -> str:
    return name.partition("/")[0]


def check_includes(sources: list[Source]) -> Iterator[str]:
    names = {source.name for source in sources}
    for source in sources:
        layer = layer_of(source.name)
        if layer not in MAY_USE:
            yield f"src/{source.name}: belongs to no layer; the layers are {', '.join(MAY_USE)}"
            continue
        for match in INCLUDE.finditer(source.code(keep_strings=True)):
            beside = os.path.normpath(os.path.join(os.path.dirname(source.name), match[1]))
            included = beside if beside in names else os.path.normpath(match[1])
            if included in names and layer_of(included) not in MAY_USE[layer] | {layer}:
                yield f"{source.place(match)}: {layer} may not include {included}"


def check_type_names(sources: list[Source]) -> Iterator[str]:
    places = defaultdict(list)
    for source in sources:
        for match in DEFINITION.finditer(source.code()):
            places[match[1]].append(source.place(match))
    for name, (first, *others) in sorted(places.items()):
        if others:
            yield f"{first}: the type name {name} is also defined at {', '.join(others)}"


def check_reserved_calls(sources: list[Source]) -> Iterator[str]:
    for source in sources:
        if layer_of(source.name) == "base":
            continue
        code = NOT_A_USE.sub("", source.code())
        for names, helper in ONLY_IN_BASE.items():
            for match in re.finditer(rf"\b(?:{names})\b", code):
                yield f"{source.place(match)}: use {helper} in place of {match[0]}"


def find_objects(src: Path, build: Path) -> dict[str, set[Path]]:
    """Maps each compiled source to its objects. CMake's own list holds no stale ones."""
    objects = defaultdict(set)
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source = Path(entry["directory"], entry["file"]).resolve()
        if source.is_relative_to(src):
            words = shlex.split(entry["command"])
            output = Path(entry["directory"], words[words.index("-o") + 1])
            objects[str(source.relative_to(src))].add(output)
    return objects


def read_calls(objects: dict[str, set[Path]]) -> Calls:
    """A file calls another if it uses a global symbol that the other defines."""
    source_of = {str(path): name for name, paths in objects.items() for path in paths}
    argv = ["nm", "--portability", "--print-file-name", "--extern-only", *source_of]
    listing = subprocess.run(argv, check=True, stdout=subprocess.PIPE, text=True).stdout
    definers, uses = defaultdict(set), set()
    for line in listing.splitlines():
        path, _, fields = line.rpartition(": ")
        symbol, kind = fields.split()[:2]
        if kind in "Uvw":
            uses.add((source_of[path], symbol))
        else:
            definers[symbol].add(source_of[path])
    calls: Calls = {name: {} for name in objects}
    for caller, symbol in sorted(uses):
        for callee in sorted(definers[symbol] - {caller}):
            calls[caller].setdefault(callee, symbol)
    return calls


def shortest_circle(calls: Calls, start: str) -> list[str]:
    """The files on the shortest way from start back to itself, or none."""
    ways, seen = deque([[start]]), {start}
    while ways:
        way = ways.popleft()
        if start in calls[way[-1]]:
            return way
        for callee in sorted(calls[way[-1]].keys() - seen):
            seen.add(callee)
            ways.append([*way, callee])
    return []


def check_circles(src: Path, build: Path) -> Iterator[str]:
    """Names every file that is on a circle at least once, with the shortest circles first."""
    objects = find_objects(src, build) if (build / "compile_commands.json").exists() else {}
    if not objects or not all(path.exists() for paths in objects.values() for path in paths):
        yield f"{build}: the search for circles needs every object file of src/; build them first"
        return
    calls = read_calls(objects)
    named: set[str] = set()
    for circle in sorted((shortest_circle(calls, name) for name in sorted(calls)), key=len):
        if not named.issuperset(circle):
            named.update(circle)
            steps = zip(circle, [*circle[1:], circle[0]])
            way = "".join(f" -> {callee} ({calls[caller][callee]})" for caller, callee in steps)
            yield f"src/{circle[0]}: a circle of calls:{way}"


def print_lines(sources: list[Source]) -> None:
    """A layer's count includes those of its folders, which follow it indented."""
    counts: Counter[tuple[str, ...]] = Counter()
    for source in sources:
        parts = Path(source.name).parts
        for part in {parts[:1], parts[:2] if len(parts) > 2 else parts[:1]}:
            counts[part] += source.text.count("\n")
    for part, count in sorted(counts.items()):
        print(f"{count:7,}  {'  ' * (len(part) - 1)}{'/'.join(part)}")
    print(f"{sum(count for part, count in counts.items() if len(part) == 1):7,}  total")


def main() -> int:
    parser = argparse.ArgumentParser(description="Checks the structure of src/.")
    parser.add_argument("--source", type=Path, default=Path(__file__).parent / "../src")
    task = parser.add_mutually_exclusive_group(required=True)
    task.add_argument("--lines", action="store_true", help="print the lines of each part")
    task.add_argument("build", type=Path, nargs="?", help="a compiled build folder")
    options = parser.parse_args()
    src = options.source.resolve()
    sources = read_sources(src)
    if not sources:
        parser.error(f"{src} holds no C files")
    if options.lines:
        print_lines(sources)
        return 0
    faults = [*check_includes(sources), *check_circles(src, options.build)]
    faults += [*check_type_names(sources), *check_reserved_calls(sources)]
    for fault in faults:
        print(fault)
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main())
