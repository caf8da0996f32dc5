"""Checks the rules of docs/contributors/architecture.md against a build's object files.

usage: check.py BUILD [TEXT]   prints each breach; with TEXT, only those that contain it
"""
import json
import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CORE = ["ib", "config", "route", "core", "mad", "topology", "elect", "program", "sa", "manager",
        "control"]
LISTED = re.findall(r"X\(\w+, (\w+)\)", (ROOT / "smd/features/list.h").read_text())
# A folder may use only those before it.
FOLDERS = ["base", "store", "replica", *(f"smd/{name}" for name in CORE),
           *(f"smd/features/{name}" for name in LISTED if name not in CORE), "smd/io", "cli"]
THE_LIST = {"smd/features/feature.h", "smd/features/list.h", "smd/features/list.c"}

Uses = dict[str, dict[str, str]]  # a file, each file that it uses, and one name that shows it


def rank(file: str) -> int:
    return next((i for i, folder in enumerate(FOLDERS) if file.startswith(folder + "/")),
                len(FOLDERS))


def is_product(file: str) -> bool:
    return file.startswith(("base/", "store/", "replica/", "smd/", "cli/"))


class Objects:
    """What each C file defines and refers to."""

    def __init__(self, build: Path) -> None:
        sources = {}
        for entry in json.loads((build / "compile_commands.json").read_text()):
            output = build / entry["command"].split(" -o ")[1].split()[0]
            if output.exists() and Path(entry["file"]).is_relative_to(ROOT):
                sources[str(output)] = str(Path(entry["file"]).relative_to(ROOT))
        self.home: dict[str, str] = {}
        self.wanted: dict[str, set[str]] = defaultdict(set)
        for line in subprocess.check_output(["nm", "-Ag", *sources], text=True).splitlines():
            file, (kind, name) = sources[line.split(":")[0]], line.split()[-2:]
            if kind == "U":
                self.wanted[file].add(name)
            elif is_product(file) and not name.startswith("__"):
                self.home[name] = file

    def calls(self) -> Uses:
        return {file: {self.home[name]: name for name in sorted(names)
                       if name in self.home and self.home[name] not in THE_LIST}
                for file, names in self.wanted.items() if is_product(file)}


def includes() -> Uses:
    files = (str(path.relative_to(ROOT)) for path in ROOT.glob("[bcrs]*/**/*.[ch]"))
    return {file: {name: "#include"
                   for name in re.findall(r'#include "(.*)"', (ROOT / file).read_text())
                   if is_product(name) and name not in THE_LIST}
            for file in files if is_product(file)}


def upward(uses: Uses) -> Iterator[str]:
    for file, used in sorted(uses.items()):
        for other, name in used.items():
            if rank(other) > rank(file):
                yield f"{file} uses {other} ({name}), of a later folder"


def circles(uses: Uses) -> Iterator[str]:
    """Within folders: a circle through two of them has an upward step."""
    graph = {file: {other for other in used if rank(other) == rank(file)}
             for file, used in uses.items()}
    while True:
        try:
            TopologicalSorter(graph).prepare()
            return
        except CycleError as error:
            circle = error.args[1][::-1]
        steps = list(zip(circle, circle[1:]))
        yield "circle: " + " -> ".join(f"{a} ({uses[a][b]})" for a, b in steps)
        graph[steps[-1][0]].remove(steps[-1][1])


def unused(objects: Objects) -> Iterator[str]:
    """What no other file of the product refers to, and its own file names but once."""
    wanted = set().union(*(names for file, names in objects.wanted.items() if is_product(file)))
    for name, file in sorted(objects.home.items()):
        if name not in wanted | {"main"} and \
                len(re.findall(rf"\b{name}\b", (ROOT / file).read_text())) == 1:
            yield f"{file} defines {name}, which the product does not use"


def main(build: str, text: str = "") -> int:
    objects = Objects(Path(build).resolve())
    calls = objects.calls()
    breaches = [line for check in (upward(calls), upward(includes()), circles(calls),
                                   unused(objects))
                for line in check if text in line]
    print("\n".join(breaches) or f"{len(calls)} files keep the rules")
    return 1 if breaches or not calls else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
