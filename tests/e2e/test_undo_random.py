"""Random commands are undone step by step, and cordon is killed at random moments."""

import os
import random
import signal
import time

import pytest

import processes
from harness import wait_until
from undoing import differences, runs, tree, undo

SEEDS = range(int(os.environ.get("CORDON_TEST_SEEDS", "4")))
NAMES = ["a", "b", "c"]
EXCHANGE = "python3 -c 'import ctypes, os, sys; ctypes.CDLL(None).renameat2(-100, os.fsencode(sys.argv[1]), -100, os.fsencode(sys.argv[2]), 2)'"
OPERATIONS = [
    *["echo {n} >{p}", "echo {n} >>{p}", "seq {n} 40000 >{p}", "sed -i s/1/{n}/ {p}"],
    *[
        "truncate -s {n} {p}",
        "cp -r {p} {q}",
        "[ -d {p} ] || touch {p}",
        "mkdir -p {p}",
        "mkdir -m 700 {p}",
        "rmdir {p}",
    ],
    *["rm -f {p}", "rm -rf {p}", "ln -sfn {r} {p}", "mv -T {p} {q}", "mv {p} {q}", "mv -T {p} {q}"],
    *["echo {n} >{p} && [ ! -L {p} ] && chmod 755 {p}", EXCHANGE + " {p} {q}"],
    *["git add -A", "git commit -qam {n}", "git reset -q --hard", "git reset -q --hard HEAD~"],
    *["git clean -qfdx", "git stash -qu", "git stash pop -q", "git checkout -qB b{n}", "git gc -q"],
    *["git checkout -q main", "git mv {p} {q}", "git rm -qrf {p}", "git config x.key{n} true"],
]


def random_path(chance):
    return "/".join(chance.choices(NAMES, k=chance.choice([1, 2, 2, 3])))


def random_script(chance, length):
    def one():
        p, q = random_path(chance), random_path(chance)
        return chance.choice(OPERATIONS).format(
            p=p, q=q, r=chance.choice(NAMES), n=chance.randrange(999)
        )

    return "{ " + "; ".join(one() for _ in range(length)) + "; } 2>/dev/null; true"


def populate(box, chance):
    box.repo()
    box.write(".gitignore", "/c/\n")
    for folder in ["a/a", "a/b", "b/a", "c/c"]:
        for name in NAMES:
            box.write(f"{folder}/{name}", "1" * chance.choice([0, 9, 5000, 200_000]))
    box.host("git add a; git commit -qm files")


def expect(box, wanted, script):
    assert differences(tree(box.project), wanted) == [], script


@pytest.mark.parametrize("seed", SEEDS)
def test_random_commands_are_undone_step_by_step_and_done_again(box, seed):
    chance = random.Random(seed)
    populate(box, chance)
    steps = []
    for number in range(12):
        script = random_script(chance, chance.choice([1, 4, 16])) + f"; echo {number} >step"
        steps.append((script, tree(box.project)))
        box.ok(script, "--session", "s")
    last = tree(box.project)

    undos = []
    for script, before in reversed(steps):
        assert "not restored" not in undo(box), script
        expect(box, before, script)
        undos.append(runs(box)[0]["run"])
    assert box.cordon("undo").returncode == 1
    for (script, _), after in zip(steps, [before for _, before in steps[1:]] + [last]):
        undo(box, undos.pop())
        expect(box, after, script)
    undo(box, "--session", "s")
    expect(box, steps[0][1], "the whole session")


def fill(box):
    for number in range(600):
        box.write(
            f"old/{number % 12}/{number}", f"{number}\n" * (40_000 if number % 50 == 0 else 9)
        )
    box.write("last", "last\n")


DAMAGE = """for i in {0..11}; do
    case $((i % 4)) in
    0) rm -r old/$i ;;
    1) mv old/$i moved$i; rm moved$i/*3 ;;
    2) for f in old/$i/*; do echo new >$f; done ;;
    3) for f in old/$i/*; do mv $f $f.bak; done ;;
    esac
done; rm last"""


def kill_some(process, chance, has_begun, seconds):
    """Kills one of cordon's processes, or all of them, and waits until none is left."""
    wait_until(lambda: has_begun() or process.poll() is not None)
    time.sleep(chance.random() * seconds)
    family = [p for p in processes.family(process.pid) if processes.running(p)]
    own = [pid for pid in family if processes.read(pid, "comm").startswith(b"cordon")]
    for pid in chance.choice([own, chance.sample(own, min(len(own), 1))]):
        try:
            os.kill(pid, signal.SIGKILL)
        except ProcessLookupError:
            pass
    process.communicate()
    wait_until(lambda: not any(map(processes.running, family)))


@pytest.mark.parametrize("seed", SEEDS)
def test_a_killed_command_loses_no_file_in_silence(box, seed):
    fill(box)
    before = tree(box.project)
    command = box.start(DAMAGE, may_refuse=True)
    kill_some(command, random.Random(seed), lambda: any(box.state.glob("undo/*/*/pack")), 0.06)
    said = undo(box, "--force")
    missing = differences(tree(box.project), before)
    assert not missing or ("cordon was killed" in said and runs(box)[-1]["partial"])
    assert len(missing) < 400, "only the last few deletions may be missing"


@pytest.mark.parametrize("seed", SEEDS)
def test_a_killed_undo_loses_nothing_and_can_be_finished(box, seed):
    chance = random.Random(seed)
    fill(box)
    before = tree(box.project)
    box.ok(DAMAGE)
    for count in [1, 2]:
        killed = box.spawn(box.cordon_path, "undo", may_refuse=True)
        kill_some(killed, chance, lambda: len(list(box.state.glob("undo/*/*-*"))) > count, 0.06)
    result = box.cordon("undo")
    assert "not restored" not in result.stderr
    assert differences(tree(box.project), before) == []
