"""How cost grows at ten times the usual size. A ratio up to 10 is growth in step with the job."""

import subprocess
import time
from pathlib import Path

from bench import Argv, Bench, Result
from startup import TRUE, grow, make_project
from undo import added_to_edit

# Ten times the work, and a margin for caches that no longer hold it.
IN_STEP = 12.0
LOG_FILES, LOG_FILE_BYTES = 4, 8 << 20


def compare(bench: Bench, work: str, against: str, unit: str, usual: float, large: float) -> None:
    bench.report(Result(work, large, unit, against, usual, IN_STEP))


def peak_memory(bench: Bench, *options: str | Path) -> int:
    """The most that the launcher has held by the time the command runs."""
    command = bench.box.start("echo; read -r || true", *options, stdin=subprocess.PIPE)
    command.stdout.readline()
    status = Path(f"/proc/{command.pid}/status").read_text()
    command.communicate()
    return 1024 * int(status.partition("VmHWM:")[2].split()[0])


def measure_files(bench: Bench) -> None:
    box = bench.box
    sizes = (1000, 10_000) if bench.quick else (100_000, 1_000_000)
    forget: Argv = ["rm", "-rf", box.state / "projects"]
    first, later, memory = [], [], []
    for files in sizes:
        grow(box.project, files)
        box.host("sync", timeout=600)
        first.append(bench.time({"": bench.cordon(*TRUE)}, rounds=3, prepare=forget)[""])
        later.append(bench.time({"": bench.cordon(*TRUE)}, rounds=3, runs=10)[""])
        memory.append(peak_memory(bench))
    usual, large = (f"{files:,} files" for files in sizes)
    compare(bench, f"First start with {large}", usual, "s", *first)
    compare(bench, f"Later starts with {large}", usual, "s", *later)
    compare(bench, f"Peak memory with {large}", usual, "B", *memory)
    bench.report(Result(f"Time that undo adds to an edit with {large}", added_to_edit(bench), "s"))


def profile_of(bench: Bench, rules: int) -> Path:
    """As many masks, read-only folders, patterns and hosts. Each path exists, so it is a mount."""
    paths, hosts = [], []
    for number in range(rules // 4):
        bench.box.write(f"rules/hidden{number}/file")
        bench.box.write(f"rules/fixed{number}/file")
        paths += [f"deny-read = rules/hidden{number}", f"deny-write = rules/fixed{number}"]
        paths += [f"deny-read = **/*.kind{number}"]
        hosts += [f"allow = host{number}.example.test"]
    lines = ["[filesystem]", *paths, "[network]", *hosts, ""]
    return bench.box.write(f"~/rules{rules}.ini", "\n".join(lines))


def measure_rules(bench: Bench) -> None:
    usual, large = (("--profile", profile_of(bench, rules)) for rules in (100, 1000))
    writes = ("-c", "for ((i = 0; i < 5000; i++)); do : >out; done")
    for work, words in {"Start": TRUE, "5,000 guarded writes": writes}.items():
        commands = {"usual": bench.cordon(*usual, *words), "large": bench.cordon(*large, *words)}
        times = bench.time(commands, rounds=5, runs=3)
        compare(bench, f"{work} with 1,000 rules", "100 rules", "s", *times.values())
    memory = peak_memory(bench, *usual), peak_memory(bench, *large)
    compare(bench, "Peak memory with 1,000 rules", "100 rules", "B", *memory)
    bench.box.host("rm -r rules out")


def held_by(bench: Bench, count: int) -> int:
    script = "echo; read -r || true"
    commands = [bench.box.start(script, stdin=subprocess.PIPE) for _ in range(count)]
    for command in commands:
        command.stdout.readline()
    held = sum(bench.memory(command.pid) for command in commands)
    for command in commands:
        command.communicate()
        assert command.returncode == 0
    return held


def measure_crowd(bench: Bench) -> None:
    def together(count: int, *options: str) -> Argv:
        each = bench.cordon(*options, *TRUE)
        return ["bash", "-c", f'seq {count} | xargs -P {count} -I% "$@"', "-", *each]

    bench.box.write("~/.cache/package")  # so that they contend for its upper folders
    for where, options in {"": (), " in one session": ("--session", "crowd")}.items():
        times = bench.time({"usual": together(6, *options), "large": together(64, *options)})
        compare(bench, f"64 commands at once{where}", "6 commands", "s", *times.values())
    bench.box.stop_sessions()
    memory = held_by(bench, 6), held_by(bench, 64)
    compare(bench, "Memory of 64 commands at once", "6 commands", "B", *memory)
    bench.box.host("rm -r ~/.cache")


def fill_log(log: Path, sample: bytes, size: int) -> None:
    """Repeats real records, and leaves the file in use some room before it rotates."""
    for age in range(LOG_FILES):
        part = min(size - age * LOG_FILE_BYTES, LOG_FILE_BYTES * 15 // 16)
        if part > 0:
            name = f"audit.{age}.jsonl" if age else log.name
            log.with_name(name).write_bytes(sample * (part // len(sample)))


def measure_log(bench: Bench) -> None:
    box = bench.box
    box.ok("for i in {1..100}; do : >file$i; done; rm file*")
    (log,) = box.state.rglob("audit.jsonl")
    sample = log.read_bytes()

    readers = {"Print": bench.cordon("log"), "Sum up the last of": bench.cordon("log", "--last")}
    times = []
    for share in (10, 1):
        fill_log(log, sample, LOG_FILES * LOG_FILE_BYTES * 15 // 16 // share)
        box.ok("true")
        times.append(bench.time(readers, rounds=3))
    for verb in readers:
        compare(bench, f"{verb} a full log", "a tenth", "s", times[0][verb], times[1][verb])

    twin = box.repo("../twin")
    box.write(twin / ".env", "TOKEN=dummy\n")
    starts = {root.name: bench.cordon("--root", root, *TRUE) for root in (box.project, twin)}
    full, new = bench.time(starts, runs=10, cwd=box.dir).values()
    bench.report(Result("Start with a full log", full, "s", "a new log", new, 1.2))


def measure_refusals(bench: Bench) -> None:
    box = bench.box

    def refusal(*options: str | Path) -> float:
        began = time.monotonic()
        result = box.cordon(*options, *TRUE, may_refuse=True)
        assert result.returncode == 125, result.stderr
        return time.monotonic() - began

    huge = box.write("~/huge.ini", "[network]\n" + "allow = example.test\n" * 500_000)
    seconds = bench.sample({"": lambda: refusal("--profile", huge)}, 5)[""]
    bench.report(Result("Refuse a profile of 10 MB", seconds, "s", must=0.1))


def run(bench: Bench) -> None:
    make_project(bench)
    for measure in measure_log, measure_rules, measure_crowd, measure_refusals, measure_files:
        measure(bench)
