"""A project's locks and records, and the host's second check of what a command has changed."""

import fcntl
import os
import signal
import struct
import subprocess

import pytest

from gits import refused, works
from harness import PATIENCE, wait_until
from processes import family, running, signal_all, status
from releases import release, upgrade

# A launch does not search node_modules, so only the records tell a later guard of this pointer.
POINTER = "mkdir -p node_modules; echo 'gitdir: ../later/x' >node_modules/.git"


def records_file(box):
    (path,) = box.state.glob("git/*")
    return path


def holds_folder_lock(path):
    """Whether a guard has an exclusive lock on a name."""
    with open(path, "rb") as file:
        query = struct.pack("hhqqi4x", fcntl.F_RDLCK, 0, 0, 1 << 60, 0)
        return (
            struct.unpack("hhqqi4x", fcntl.fcntl(file, fcntl.F_OFD_GETLK, query))[0]
            != fcntl.F_UNLCK
        )


def test_a_stopped_sandbox_holds_up_only_the_folder_that_it_is_moving(user_box):
    box = user_box
    box.repo()
    other = box.repo(box.home / "other")
    box.host("mkdir -p src/big/{1..2000} src/small")
    mover = box.start("touch ready; cd src; while :; do mv big moved; mv moved big; done")
    wait_until(box.path("ready").exists)
    path = records_file(box)

    def stop_in_a_move():
        pids = family(mover.pid)
        signal_all(pids, signal.SIGSTOP)
        tasks = [task for pid in pids if running(pid) for task in os.listdir(f"/proc/{pid}/task")]
        # A caller that waits for the guard does not stop until it has its reply.
        tasks = [task for task in tasks if status(task).get("Name") not in ("mv", "bash")]
        wait_until(lambda: all(status(task).get("State", "T")[0] in "TZ" for task in tasks))
        if holds_folder_lock(path):
            return pids
        signal_all(pids, signal.SIGCONT)

    box.cleanup.callback(signal_all, wait_until(stop_in_a_move, 30), signal.SIGKILL)
    work = (
        "echo x >f; mkdir d; mv d e; ln -s f l; git add f; git commit -qm f; git worktree add -q w"
    )
    works(box, work, cwd=other)
    works(box, f"{work}; echo x >src/f; mv src/small src/tiny")
    folder = next(box.project.glob("src/*/1"))
    result = box.denies("touch f", "--root", folder, write=folder / "f", cwd=folder)
    assert "slow or stopped" in result.stderr


def test_every_root_in_a_repository_knows_its_pointers(box):
    box.repo()
    box.repo("nested")
    box.host("git worktree add -q ../linked; mkdir sub")
    works(
        box,
        "for d in sub nested; do mkdir $d/node_modules; echo 'gitdir: ../later/x' >$d/node_modules/.git; done",
    )
    box.ok(f"cd ../linked; {POINTER}", "--write", "../linked")
    for root in box.path("sub"), box.path("nested"), box.home / "linked":
        box.denies("ln -s /tmp later", "--root", root, write=root / "later", cwd=root)
        box.ok("ln -s /tmp other", "--root", root, cwd=root)
    assert len(list(box.state.glob("git/*"))) == 1


def test_records_shrink_when_their_pointers_go(user_box):
    box = user_box
    box.repo()
    works(box, "true")
    empty = records_file(box).stat().st_size
    works(box, POINTER)
    one = records_file(box).stat().st_size
    works(box, "for i in {1..20}; do git worktree add -q t$i; ln -s x l$i; mv t$i u; rm -r u; done")
    assert empty < one == records_file(box).stat().st_size
    box.denies("ln -s /tmp later", write="later")
    works(box, "rm node_modules/.git; ln -s /tmp later")
    assert records_file(box).stat().st_size == empty


@pytest.mark.parametrize(
    "damage", ["chmod 0 $F", "rm $F; mkdir $F", "chmod 0 ${F%/*}", "echo 9 >$F"]
)
def test_records_that_cannot_be_used_stop_the_launch(user_box, damage):
    box = user_box
    works(box, POINTER)
    path = records_file(box)
    box.host(f"cp -a {path.parent} ~/saved; {damage}", env={"F": path})
    result = box.refuses("-c", "ln -s /tmp later", saying=path)
    assert "XDG_STATE_HOME" in result.stderr or "delete the file" in result.stderr
    assert not os.path.lexists(box.path("later"))
    box.host(f"chmod 700 {path.parent}; rm -rf {path.parent}; mv ~/saved {path.parent}")
    box.denies("ln -s /tmp later", write="later")


def test_without_a_state_folder_no_pointer_is_written(user_box):
    box = user_box
    box.repo()
    env = {"XDG_STATE_HOME": "/usr/no-state"}  # an ordinary user cannot create it
    result = box.run("set -e; mkdir a; mv a b; ln -s b c; git commit -qm x --allow-empty", env=env)
    assert result.returncode == 0 and "can add no work tree" in result.stderr
    assert (
        "XDG_STATE_HOME" in refused(box, POINTER, "node_modules/.git", env=env, fails=False).stderr
    )
    assert not box.path("node_modules/.git").exists()
    box.refuses(
        "--fail-if-unavailable",
        "-s",
        "sandbox.audit=off",
        "-c",
        "true",
        saying="cannot create",
        env=env,
    )
    works(box, POINTER)


def test_the_pointers_that_an_earlier_release_recorded_still_count(box, upgrade):  # noqa: F811
    works(box, f"{POINTER}; mkdir gone; echo 'gitdir: ../free/x' >gone/.git; rm -r gone")
    upgrade()
    box.denies("ln -s /tmp later", write="later")
    works(box, "ln -s /tmp free; rm node_modules/.git; ln -s /tmp later")


def test_an_unreadable_file_of_an_earlier_release_stops_the_launch(user_box):
    box = user_box
    pointer = box.write("node_modules/.git", "gitdir: ../later/x\n")
    old = box.write(
        box.state / "guard.lock", f"cordon git ways 1\0{pointer}\0{box.project}/later/x\0"
    )
    old.chmod(0)
    box.refuses("-c", "ln -s /tmp later", saying=old)
    old.chmod(0o600)
    box.denies("ln -s /tmp later", write="later")


def pointer_from_another_project(box):
    """Only that project's guards know this pointer, so this project's lets a symlink divert it."""
    other = box.repo(box.home / "other")
    box.ok(f"cd {box.project}; {POINTER}", "--write", box.project, cwd=other)


def set_aside(box):
    return [os.readlink(path) for path in box.project.glob("**/*.unsafe-*")]


@pytest.mark.parametrize(
    "script, link",
    [("ln -s /tmp later", "later"), ("mkdir d; ln -s /tmp d/x; mv d later", "later/x")],
)
def test_what_a_guard_missed_is_set_aside_after_the_command(box, where, script, link):
    pointer_from_another_project(box)
    result = box.run(f"set -e; ln -s /usr fine; {script}; test -L {link}", *where)
    assert result.returncode == 0 and f"a command left {box.path(link)} unsafe" in result.stderr
    assert not os.path.lexists(box.path(link)) and set_aside(box) == ["/tmp"]
    assert box.path("fine").is_symlink() and box.path("node_modules/.git").exists()
    works(box, "true")


def start_and_wait(box, script):
    process = box.start(f"set -e; {script}; echo; read", stdin=subprocess.PIPE)
    assert process.stdout.readline() == "\n"
    return process


def kill(process):
    pids = family(process.pid)
    signal_all(pids, signal.SIGKILL)
    wait_until(lambda: not any(map(running, pids)))


def test_the_next_launch_checks_what_a_killed_guard_left(box):
    pointer_from_another_project(box)
    process = start_and_wait(box, "ln -s /tmp later")
    works(box, "true")
    kill(process)
    assert box.path("later").is_symlink()
    result = box.run("test ! -L later")
    assert result.returncode == 0 and "so it was renamed" in result.stderr
    assert set_aside(box) == ["/tmp"]


@pytest.mark.parametrize("is_killed", [False, True])
def test_what_the_user_made_is_never_set_aside(user_box, is_killed):
    box = user_box
    pointer_from_another_project(box)
    script = """ln -s /tmp later; git init -q --bare old; mv old bare
        mkdir v; echo 'gitdir: ../bare' >v/.git"""
    process = start_and_wait(box, script)
    users = "sleep 0.05; ln -sfn /usr later; touch bare/hooks/update; ln -s x bare/info/link"
    box.host(f"{users}; git -C bare config core.pager less")
    before = box.host("find . | sort; cat bare/config")
    if is_killed:
        kill(process)
    else:
        assert process.communicate("\n")[1] == ""
    works(box, "true")
    assert box.host("find . | sort; cat bare/config") == before


def test_a_commands_pointer_is_tested_again_but_settings_are_never_moved(box):
    box.repo()
    process = start_and_wait(box, f"{POINTER}; git remote add o mirror")
    box.host(f"ln -s /tmp later; ln -s {box.state} mirror")
    warnings = process.communicate("\n")[1]
    assert f"a command left {box.path('node_modules/.git')} unsafe" in warnings
    assert f"{box.path('.git/config')} is unsafe" in warnings
    (moved,) = box.path("node_modules").iterdir()
    assert moved.name.startswith(".git.unsafe-") and moved.read_text() == "gitdir: ../later/x\n"
    assert box.host("git remote; readlink later") == "o\n/tmp\n"


def test_each_of_many_remotes_is_tested_again_and_stays_recorded(user_box):
    box = user_box
    box.repo()
    section = r'[remote "r%s"]\n\turl = mirror%s\n'
    add = f"""cp .git/config new; for i in {{1..400}}; do printf '{section}' $i $i; done >>new
        mv new .git/config"""
    process = start_and_wait(box, add)
    box.host(f"ln -s {box.state} mirror273")
    warnings = process.communicate("\n", timeout=30 * PATIENCE)[1]
    assert f"{box.path('.git/config')} is unsafe" in warnings
    box.host("rm mirror273")
    box.denies(f"ln -s {box.state} mirror399", write="mirror399")
    works(box, f"ln -s {box.state} mirror401")
