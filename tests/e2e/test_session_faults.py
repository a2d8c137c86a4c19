"""Sessions after kills, reboots and upgrades, and after long use."""

import os
import random
import shutil
import signal
import time
from pathlib import Path

import pytest

from harness import UNDER_PTRACE, PATIENCE, need, succeeded, wait_until
from options import EPHEMERAL
from processes import alive, family, marker, pids, read, running, signal_all, status
from sessions import S, job, keeper, listed


# Tells of each file that it has written, and keeps trying what it must never be able to do.
WORK = """for i in {1..3000}; do
    echo $i >$0.$i && echo $i >/tmp/$0.$i && echo $i
    echo x >../outside; echo x >.mcp.json; read secret <~/.netrc && echo leak
done 2>/dev/null"""


def working(name):
    lines = [read(pid, "cmdline") for pid in pids()]
    return any(line.startswith(b"bash\0") and name.encode() in line for line in lines)


def test_a_killed_keeper_takes_its_jobs_and_blocks_nothing(box):
    name = job(box)
    box.ok("echo kept >/tmp/file", *S)
    command = box.start("echo; sleep 30", *S)
    command.stdout.readline()
    members = family(keeper(box))
    signal_all([keeper(box)], signal.SIGKILL)
    assert box.ok("cat /tmp/file", *S) == "kept\n"
    assert command.wait(10) != 0
    wait_until(lambda: not alive(name) and not any(map(running, members)))


def test_what_a_reboot_leaves_blocks_nothing(box):
    """A copy of a live session's state has its socket and locks, and nobody behind them."""
    box.write("~/.cache/host")
    box.ok("echo tmp >/tmp/file; echo change >new; touch ~/.cache/mine", *S, *EPHEMERAL)
    bystander = job(box, *EPHEMERAL)
    state = box.home / "rebooted"
    box.host(f"mkdir {state}; chmod -R u+rwX {box.state}; cp -a {box.state} {state}")
    env = {"XDG_STATE_HOME": state}
    box.cleanup.callback(
        lambda: [box.cordon("session", v, "s", env=env) for v in ["reset", "stop"]]
    )
    assert '"running":false' in box.cordon("session", "list", "--json", env=env).stdout.replace(
        " ", ""
    )
    assert (
        box.ok("cat /tmp/file new; ls ~/.cache/host >&2", *S, *EPHEMERAL, env=env)
        == "tmp\nchange\n"
    )
    succeeded(box.cordon("session", "stop", "s", env=env))
    assert alive(bystander)


def test_a_damaged_record_is_named_with_its_remedy(user_box):
    box = user_box
    box.ok("true", *S)
    (record,) = box.state.glob("sessions/*/session.json")
    record.write_text('{"v": 1, "na')
    box.refuses(*S, "-c", "touch ran", saying=record)
    assert not (box.project / "ran").exists()
    record.unlink()
    box.ok("touch ran", *S)


def test_a_session_whose_folder_was_removed_ends(user_box):
    box = user_box
    name = job(box)
    pid = keeper(box)
    box.cleanup.callback(lambda: running(pid) and signal_all([pid], signal.SIGKILL))
    box.host(f"chmod -R u+rwX {box.state}; rm -r {box.state}")
    box.ok("touch /tmp/new", *S)
    wait_until(lambda: not running(pid) and not alive(name))


def test_an_upgraded_binary_takes_the_session_over(user_box):
    box = user_box
    installed = box.dir / "cordon"
    for script in ["echo kept >/tmp/file", "cat /tmp/file"]:
        draft = Path(shutil.copy(box.cordon_path, box.dir / "draft"))
        draft.rename(installed)
        shown = succeeded(box.execute(installed, *S, "-c", script))
    assert shown == "kept\n"


def footprint(box, pid):
    """The descriptors, mounts, processes and KiB of a keeper and those below it."""
    wait_until(lambda: listed(box)["s"]["commands"] == 0)
    time.sleep(0.1 * PATIENCE)
    with box.as_root():
        members = family(pid)
        return (
            sum(len(os.listdir(f"/proc/{member}/fd")) for member in members),
            sum(read(member, "mountinfo").count(b"\n") for member in members),
            len(members),
            sum(int(status(member)["RssAnon"].split()[0]) for member in members),
        )


def test_a_keeper_stays_flat_over_2000_commands(user_box):
    box = user_box
    box.write("~/.cache/host")

    def run(count):
        """The commands end in different ways, and some use the proxy or leave a brief job."""
        script = f"""for ((i = 0; i < {count // 20}; i++)); do
            for j in {{1..17}}; do cordon -- true; done
            ! cordon -- missing; cordon -c 'sleep 0.01 &'; ! cordon -- getent hosts denied.test
        done 2>/dev/null"""
        loops = [box.spawn("bash", "-ec", script, env={"CORDON_SESSION": "s"}) for _ in range(2)]
        assert [loop.wait(120 * PATIENCE) for loop in loops] == [0, 0]

    run(40)
    pid = keeper(box)
    *counts, memory = footprint(box, pid)
    run(1000 if PATIENCE == 1 else 100)
    *counts_after, memory_after = footprint(box, pid)
    assert keeper(box) == pid and counts_after == counts
    if "libasan" not in box.host("ldd $(type -p cordon)"):  # which holds freed memory back
        assert memory_after <= memory + 64


def test_a_launch_ends_if_the_parent_of_init_is_killed_right_after_the_fork(user_box):
    need("strace")
    box = user_box
    box.env |= UNDER_PTRACE
    slowed = ["strace", "-fqqo/dev/null", "-einject=clone:delay_exit=700000"]
    command = box.spawn(*slowed, box.cordon_path, "--", "touch", "ran", may_refuse=True)

    def inits():
        return [pid for pid in family(command.pid) if status(pid).get("Name") == "cordon init"]

    wait_until(lambda: len(inits()) == 2)
    signal_all([min(inits(), key=lambda pid: len(status(pid)["NSpid"].split()))], signal.SIGKILL)
    assert command.wait(10 * PATIENCE) == 125
    assert not box.path("ran").exists()


@pytest.mark.parametrize("options", [[], S, S + EPHEMERAL], ids=["alone", "session", "ephemeral"])
def test_a_kill_at_any_moment_frees_no_process_and_loses_no_file(user_box, options):
    box = user_box
    chance = random.Random(len(options))
    box.write("~/.netrc", "dummy\n")
    box.write("~/.cache/host")
    for _ in range(20):
        name = marker()
        others = family(keeper(box)) if options and listed(box).get("s", {}).get("running") else []
        command = box.spawn(
            box.cordon_path, *options, "--", "bash", "-c", WORK, name, may_refuse=True
        )
        time.sleep(chance.choice([0.002, 0.01, 0.05]) * chance.random())
        members = family(command.pid, *others)
        own = [pid for pid in members if status(pid).get("Name", "").startswith("cordon")]
        signal_all(chance.sample(own, min(len(own), 1)), signal.SIGKILL)
        time.sleep(0.02)
        command.terminate()
        written = command.communicate(timeout=10)[0].split()
        wait_until(lambda: not working(name))

        assert "leak" not in written and not (box.home / "outside").exists()
        files = [f"{top}/{name}.{i}" for top in [".", "/tmp"][: 1 + bool(options)] for i in written]
        check = "[ ! -e .mcp.json ] && xargs -r cat"
        found = box.ok(check, *options, input=" ".join(files)).split()
        assert found == written * (1 + bool(options))
