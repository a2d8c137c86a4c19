"""Work on files under the guard, against the same work done natively."""

from collections.abc import Mapping

from bench import Argv, Bench, Result

SOURCE = """#include <stdio.h>
#include <stdlib.h>
#include <string.h>
"""
FUNCTION = """int f{0}_{1}(char *s) {{ int n = 0;
for (size_t i = 0; i < strlen(s); i++) n += s[i] * {1} % 7 ? atoi(s + i) : printf("%d", n);
return n; }}
"""


def fill(bench: Bench, folder: str, folders: int) -> None:
    """Ten files of about 4 KiB to a folder, three levels deep."""
    for number in range(folders * 10):
        path = f"{folder}/p{number // 300}/m{number // 10}/file{number}.txt"
        bench.box.write(path, f"line {number} of some ordinary text\n" * (20 + number % 200))


def compare(
    bench: Bench,
    work: str,
    script: str,
    bounds: tuple[float, float],
    rounds: int,
    runs: int = 1,
    floors: Mapping[str, Argv] | None = None,
) -> None:
    """Each way's start is measured beside its work and taken off. floors show the kernel's share."""
    ways: dict[str, Argv] = {"native": [], work: bench.cordon("--"), **(floors or {})}
    commands = {name: [*way, "bash", "-c", script] for name, way in ways.items()}
    commands |= {f"{name} start": [*way, "bash", "-c", ":"] for name, way in ways.items()}
    seconds = bench.time(commands, rounds=rounds, runs=runs)
    net = {name: seconds[name] - seconds[f"{name} start"] for name in ways}
    bench.report(Result(work, net[work], "s", "native", net["native"], *bounds))
    for name in floors or {}:
        bench.report(Result(f"└ without cordon: {name}", net[name], "s", "native", net["native"]))


def unpack(bench: Bench, folders: int) -> None:
    box = bench.box
    fill(bench, "tree", folders)
    box.host("tar cf ~/tree.tar tree && rm -r tree")
    system = box.host("findmnt -no FSTYPE -T .").split()[-1]
    work = f"Unpack and delete {folders * 10:,} files on {system}"
    script = "tar xf ~/tree.tar && rm -r tree"
    floors: dict[str, Argv] = {
        "a listener that lets each call pass": ["probe-notify", "pass"],
        "one that performs each call unjudged": ["probe-notify", "perform"],
    }
    compare(bench, work, script, (1.6, 1.15), rounds=9, floors=floors)


def write_c_files(bench: Bench, files: int) -> str:
    """Returns the script that compiles them."""
    for number in range(files):
        functions = "".join(FUNCTION.format(number, each) for each in range(20))
        bench.box.write(f"c/{number}.c", SOURCE + functions)
    objects = " ".join(f"{number}.o" for number in range(files))
    return f"make -sB -C c CFLAGS=-O2 {objects}"


def compile_c(bench: Bench, files: int) -> None:
    """Many short rounds: a shared machine's speed drifts within seconds."""
    script = write_c_files(bench, files)
    compare(bench, f"Compile {files} C files", script, (1.05, 1.01), rounds=40)
    bench.box.host("rm -r c")


def run(bench: Bench) -> None:
    folders = 30 if bench.quick else 900
    unpack(bench, folders)
    if bench.find("make") and bench.find("cc"):
        compile_c(bench, 3)

    bench.box.repo()
    fill(bench, "src", folders * 2)
    # git reads a file again for as long as it is as new as the index.
    bench.box.host("find src -type f -exec touch -d yesterday {} +")
    bench.box.host("git add -A && git -c gc.auto=0 commit -qm tree && sync -f .")
    floor: dict[str, Argv] = {"Landlock and a filter that allow all": ["probe-confine"]}
    size = f"{folders * 20:,} files"
    compare(bench, f"git status, {size}", "git status", (1.05, 1.01), 16, 4, floor)
    if bench.find("rg"):
        search = "rg -c 'line 17 of' ."
        compare(bench, f"Search with ripgrep, {size}", search, (1.05, 1.01), 16, 4, floor)
