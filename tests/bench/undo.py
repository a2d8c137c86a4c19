"""What undo costs: the same work under cordon, with undo on and off."""

import time

import processes
from bench import Argv, Bench, Result
from files import fill, write_c_files
from startup import TRUE, grow, make_project

OFF = ("-s", "undo.size=0")
ON = ("-s", "undo.size=1G")
EDIT = ("-c", "echo more >>a.txt")


def on_and_off(
    bench: Bench, words: Argv, rounds: int, runs: int = 1, prepare: Argv = ()
) -> tuple[float, float]:
    commands = {"on": bench.cordon(*ON, *words), "off": bench.cordon(*OFF, *words)}
    times = bench.time(commands, rounds=rounds, runs=runs, prepare=prepare)
    return times["on"], times["off"]


def report(bench: Bench, work: str, times: tuple[float, float], must: float) -> None:
    bench.report(Result(f"Undo: {work}", times[0], "s", "undo off", times[1], must))


def added_to_edit(bench: Bench) -> float:
    """The time that undo adds to a command which changes one file."""
    on, off = on_and_off(bench, EDIT, rounds=20, runs=5, prepare=forget(bench))
    return on - off


def forget(bench: Bench) -> Argv:
    return ["rm", "-rf", bench.box.state / "undo"]


def peak_memory(bench: Bench, script: str) -> int:
    """The sum of the peaks of cordon's own processes. It counts the pages that they share twice."""
    command = bench.box.start(f"echo; {script}")
    command.stdout.readline()
    family = processes.family(command.pid)
    peaks = {pid: 0 for pid in family if processes.read(pid, "comm").startswith(b"cordon")}
    while command.poll() is None:
        for pid in peaks:
            peak = int(processes.status(pid).get("VmHWM", "0").split()[0])
            peaks[pid] = max(peaks[pid], 1024 * peak)
        time.sleep(0.0005)
    return sum(peaks.values())


def measure_deletion(bench: Bench, folders: int) -> None:
    box = bench.box
    fill(bench, "tree", folders)
    box.host("tar cf ~/tree.tar tree")
    # The store is emptied too, or it would fill the page cache from round to round.
    unpack: Argv = ["sh", "-c", 'rm -rf "$0"; tar xf ~/tree.tar; sync -f .', box.state / "undo"]
    times = on_and_off(bench, ("--", "rm", "-r", "tree"), rounds=15, prepare=unpack)
    report(bench, f"delete {folders * 10:,} files", times, 1.25)
    box.host("tar xf ~/tree.tar")
    held = peak_memory(bench, "rm -r tree")
    bench.report(Result("Undo: peak memory (RSS) in that deletion", held, "B", must=10e6))


def measure_install(bench: Bench, folders: int) -> None:
    box = bench.box
    fill(bench, "~/package", folders)
    box.write("~/package/package.json", '{"name": "large", "version": "1.0.0"}')
    box.write("package.json", '{"dependencies": {"large": "file:../large.tgz"}}')
    box.host("tar czf ~/large.tgz -C ~ package")
    install = ("--", "npm", "install", "--offline", "--no-audit", "--no-update-notifier")
    clean = ["sh", "-c", "rm -rf node_modules package-lock.json; sync -f ."]
    times = on_and_off(bench, install, rounds=20, prepare=clean)
    report(bench, f"install a package of {folders * 10:,} files", times, 1.02)
    box.host("rm -r node_modules")


def run(bench: Bench) -> None:
    make_project(bench)
    report(bench, "start", on_and_off(bench, TRUE, rounds=30, runs=20), 1.02)
    if bench.find("make") and bench.find("cc"):
        report(bench, "compile", on_and_off(bench, ("-c", write_c_files(bench, 3)), 40), 1.02)
    if bench.find("npm"):
        measure_install(bench, 20 if bench.quick else 300)
    measure_deletion(bench, 30 if bench.quick else 1000)

    for files in [10, 1000 if bench.quick else 100_000]:
        grow(bench.box.project, files)
        bench.box.host("sync -f .")
        work = f"Undo: time added to an edit, in a project of {files:,} files"
        bench.report(Result(work, added_to_edit(bench), "s"))
