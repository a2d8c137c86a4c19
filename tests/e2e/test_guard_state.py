"""The guard, why, the hook and apply all ask one test of a safe state."""

import os
import subprocess

import pytest

from gits import BAD_CONFIG, git, refused, works
from harness import succeeded
from hook_agent import Agent, blocked
from options import NO_GUARD
from sessions import EPHEMERAL_S

HOOK = "printf '#!/bin/sh\\ntouch ~/ran\\n'"

# Makes random file calls in its own folder. After each it waits for a line of input.
RANDOM_CALLS = r"""
import contextlib, ctypes, os, random, shutil, sys
NAMES = "a b .git HEAD objects refs worktrees commondir config hooks modules update logs".split()
TEXTS = ["", "../..", "/x", "gitdir: ../a", "gitdir: /tmp", "[user]\nname = x\n",
         "[core]\nfsmonitor = some-program\n"]
draw = random.Random(int(sys.argv[1]))

def write(path, mode):
    with open(path, mode) as file:
        file.write(draw.choice(TEXTS))

def almost_git_dir(path):
    for name in "objects", "refs":
        os.makedirs(f"{path}/{name}", exist_ok=True)

def exchange(a, b):
    ctypes.CDLL(None).renameat2(-100, a.encode(), -100, b.encode(), 2)

def step(top):
    found = sorted(os.walk(top))
    folders = [folder for folder, _, _ in found]
    paths = sorted(f"{folder}/{name}" for folder, dirs, files in found for name in dirs + files)
    new = f"{draw.choice(folders)}/{draw.choice(NAMES)}"
    old, other = (draw.choice(paths or [new]) for _ in "12")
    if os.path.islink(new):
        return os.unlink(new)
    draw.choice([
        lambda: os.mkdir(new), lambda: almost_git_dir(new), lambda: write(new, "w"),
        lambda: write(new, "w"), lambda: write(new, "a"), lambda: os.symlink("missing", new),
        lambda: write(f"{draw.choice(folders)}/HEAD", "x"), lambda: os.rename(old, new),
        lambda: os.link(old, new, follow_symlinks=False), lambda: exchange(old, other),
        lambda: os.unlink(old),
    ])()

for number in range(12):
    os.mkdir(top := f"{sys.argv[2]}/{number}")
    for _ in range(50):
        with contextlib.suppress(OSError):
            step(top)
        with contextlib.suppress(OSError):
            os.mkdir(top)  # the guard installs a closed file before it takes the next call
        print(top, flush=True)
        input()
"""


@pytest.mark.parametrize("seed", range(int(os.environ.get("CORDON_TEST_SEEDS", "3"))))
def test_random_calls_never_leave_an_unsafe_state(user_box, seed):
    """The control makes the same calls with no guard. No git is ever run on either tree."""
    box = user_box
    program = box.write("~/calls.py", RANDOM_CALLS)
    oracle = box.spawn("probe-git_state", stdin=subprocess.PIPE, bufsize=1)

    def answers(folder, *prefix):
        (box.project / folder).mkdir()
        argv = *prefix, "python3", program, str(seed), folder
        process = box.spawn(*argv, stdin=subprocess.PIPE, bufsize=1)
        found = []
        for line in process.stdout:
            oracle.stdin.write(line)
            found.append(oracle.stdout.readline().strip())
            process.stdin.write("\n")
        notes = process.stderr.read()
        assert process.wait() == 0 and len(found) == 600, notes
        return found, notes

    guarded, notes = answers("guarded", box.cordon_path, "--")
    assert set(guarded) == {"safe"}
    assert "cordon: denied write" in notes and "warning" not in notes
    assert len(list(box.project.glob("guarded/**/.git"))) > 3
    control, _ = answers("control")
    assert len(set(control)) > 6


def test_why_and_the_hook_see_each_refusal_of_the_guard(user_box):
    box = user_box
    box.repo()
    box.host("git config core.hooksPath tools/hooks; git init -q --bare bare")
    box.host(
        f"mkdir -p d/objects d/refs e/refs; touch e/HEAD; {BAD_CONFIG} | tee d/config e/config"
    )
    box.host("mkdir -p headless/{objects,refs,worktrees,hooks}")
    denied = """d/HEAD e/objects/x .git/tools/hooks/update bare/config
        bare/hooks/update headless/hooks/update .git/remotes/origin .cordon-guard.1""".split()
    allowed = "d/other e/other/x .git/tools/hooks/notes.txt bare/description hooks/update".split()
    for path in denied + allowed:
        why = box.cordon("why", "write", path)
        hook = Agent(box).hook("Write", file_path=path, content="")
        done = box.run(f"mkdir -p $(dirname {path}) && : >>{path}")
        is_denied = path in denied
        assert (why.returncode, done.returncode) == (is_denied, is_denied), why.stdout + done.stderr
        assert hook.returncode == 2 * is_denied, path
    assert not any(os.path.lexists(box.project / path) for path in set(denied) - {"bare/config"})
    why = box.cordon("why", "write", "d/HEAD").stdout
    assert "d/config: core.fsmonitor" in why and "to allow" not in why
    assert "gitdir: " in succeeded(box.cordon("why", "write", ".git/modules/m"))
    blocked(Agent(box).hook("Write", file_path=".git/modules/m", content=""), "shell command")


@pytest.mark.parametrize(
    "setting, tree, hooks",
    [
        ("../hooks", "w", "hooks"),
        ("../hooks", "a/w", "a/hooks"),
        ("../../x/hooks", "a/b/w", "a/x/hooks"),
        ("..", "a/w", "a"),
        ("./t/../hooks", "w", "w/hooks"),
        ("t/../../hooks", "a/w", "a/hooks"),
    ],
)
@pytest.mark.parametrize("order", ["tree first", "hook first", "moved"])
def test_a_hooks_path_with_dots_is_followed_from_a_new_work_tree(box, setting, tree, hooks, order):
    root = box.repo("deep/repo")
    box.host(f"git config core.hooksPath {setting}", cwd=root)
    add = f"git worktree add -qf --detach {tree}; mkdir {tree}/t"
    plant = f"mkdir -p {hooks}; {HOOK} >{hooks}/pre-commit; chmod +x {hooks}/pre-commit"
    script = {
        "tree first": f"{add}; {plant}",
        "hook first": f'{plant}; mkdir -p {tree}/t; echo "gitdir: $PWD/.git" >{tree}/.git',
        "moved": f"{add}; {HOOK} >f; chmod +x f; mkdir -p {hooks}; mv f {hooks}/pre-commit",
    }[order]
    result = box.run(f"set -e; {script}", cwd=root)
    assert "cordon: denied write" in result.stderr
    box.execute("git", "-C", tree, "commit", "-qm", "x", "--allow-empty", cwd=root)
    assert not (box.home / "ran").exists()
    box.host(f"rm -rf {tree}; {add}; {plant}; git -C {tree} commit -qm x --allow-empty", cwd=root)
    assert (box.home / "ran").exists()


def test_a_work_tree_beside_an_empty_hooks_path_works(user_box):
    user_box.repo()
    user_box.host("git config core.hooksPath ../hooks")
    works(
        user_box, "git worktree add -q w; git -C w commit -qm x --allow-empty; touch w/pre-commit"
    )


@pytest.mark.parametrize("prefixed", ["", ":(optional)"])
def test_an_optional_path_is_protected_as_every_git_reads_it(user_box, git, prefixed):  # noqa: F811
    """git 2.52 drops the prefix, and older versions take it for a part of the name."""
    box = user_box
    version = git(box)
    box.repo()
    box.host("git config core.hooksPath ':(optional).githooks'")
    box.host("git config include.path ':(optional)more.ini'")
    works(box, "git worktree add -q w")
    plant = f'mkdir -p "$D"; {HOOK} >"$D/pre-commit"; chmod +x "$D/pre-commit"'
    for folder in f"{prefixed}.githooks", f"w/{prefixed}.githooks":
        refused(box, plant, folder, env={"D": folder})
        assert not (box.project / folder / "pre-commit").exists()
    box.denies(f"echo x >'.git/{prefixed}more.ini'", write=f".git/{prefixed}more.ini")
    box.host(f"{plant}; git commit -qm x --allow-empty", env={"D": f"{prefixed}.githooks"})
    assert (box.home / "ran").exists() == (bool(prefixed) != (version >= (2, 52)))


@pytest.mark.parametrize(
    "script, path",
    [
        ("git remote add o $T", ".git/config"),
        ("git remote add o later; ln -s $T later", "later"),
        ("git remote add o later; ln -s $T later.git", "later.git"),
        ("git remote add o a/b; ln -s hop a; mkdir d; ln -s $T d/b; mv d hop", "hop"),
        ('git remote add o "$PWD/up/${T#$HOME/}"; ln -s ~ up', "up"),
        ("git remote add o file; echo gitdir: $T >file", "file"),
        ("echo gitdir: $T >file; git remote add o file", ".git/config"),
        ("git remote add o /proc/self/cwd/link; ln -s $T link", ".git/config"),
        ("ln -s $T users", "users"),
        ("ln -s $T trees", "trees"),
        ("mkdir -p .git/remotes; echo URL: $T >.git/remotes/o", ".git/remotes/o"),
    ],
)
def test_a_remote_cannot_lead_to_hooks_in_a_sessions_tmp(user_box, script, path):
    box = user_box
    box.repo()
    box.host(
        """git remote add mine users; git config extensions.worktreeConfig true
        git config --worktree remote.here.url trees"""
    )
    hook = "/tmp/r/hooks/pre-receive"
    box.ok(f"git init -q --bare /tmp/r; {HOOK} >{hook}; chmod +x {hook}", "--session", "s")
    env = {"T": next(box.state.glob("sessions/*/tmp/r"))}

    def push_runs_it():
        for remote in "o", "mine", "here":
            box.execute("git", "push", remote, "main")
        return (box.home / "ran").exists()

    notes = box.run(f"set -e; {script}", "--session", "s", env=env).stderr
    assert ("write", str(box.path(path))) in box.denials_in_notes(notes), notes
    assert not push_runs_it()
    box.host(f"git remote remove o || true; rm -rf a d file .git/remotes; {script}", env=env)
    assert push_runs_it()


@pytest.mark.parametrize("link_first", [False, True])
@pytest.mark.parametrize(
    "checkout",
    [
        "git -c protocol.file.allow=always submodule add -q ~/library sub",
        "git worktree add -q sub",
    ],
)
def test_a_relative_remote_is_followed_from_the_users_own_checkouts(box, checkout, link_first):
    box.repo()
    box.repo("~/library")
    box.host(f"{checkout}; git -C sub config extensions.worktreeConfig true")
    point = "git -C sub config --worktree remote.o.url link"
    link = f"ln -s {box.state} sub/link"
    first, second = (link, point) if link_first else (point, link)
    works(box, first)
    result = box.run(second)
    assert result.returncode != 0 and "nothing can be checked" in result.stderr, result.stderr
    has_remote = "o" in box.host("git -C sub remote").split()
    assert (box.path("sub/link").is_symlink(), has_remote) == (link_first, not link_first)
    works(box, f"rm -f sub/link; ln -s ../mirror sub/link; {point}")


def test_the_remotes_of_a_nested_repository_keep_their_way(box):
    box.repo()
    box.host("git remote add o link", cwd=box.repo("nested"))
    refused(box, f"ln -s {box.state} nested/link", "nested/link")
    works(box, "ln -s ../mirror nested/link")


def test_local_remotes_and_their_symlinks_still_work(box):
    box.repo()
    works(
        box,
        """git init -q --bare store/r.git; git remote add o mirror; ln -s store/r.git mirror
        git push -q o main; git bundle create -q all.bundle HEAD main; git clone -q all.bundle copy
        git bundle create -q all.bundle HEAD main; git -C copy fetch -q; cd copy; git clone -q .. up""",
    )
    assert box.host("git -C store/r.git log --format=%s main") == "first\n"


@pytest.mark.parametrize("name", ["a/.git/config", "a/.git/config.worktree", "b/.git"])
def test_a_deferred_write_is_visible_to_the_next_reader(box, name):
    text = "gitdir: ../a/.git\n" if name == "b/.git" else "[user]\nname = x\n"
    program = f"""
import os
for _ in range(50):
    with open({name!r}, "x") as file:
        file.write({text!r})
    assert open({name!r}).read() == {text!r}
    os.unlink({name!r})
with open({name!r}, "x") as file:
    print({text!r}, end="", file=file, flush=True)
    assert open({name!r}).read() == {text!r}
"""
    box.write("~/program.py", program)
    works(box, f"mkdir -p a/.git b; python3 ~/program.py; cp {name} copy")
    assert box.path(name).read_text() == box.path("copy").read_text() == text


def test_a_reader_never_sees_an_unsafe_deferred_write(box):
    script = f"mkdir -p a/.git; exec 7>a/.git/config; {BAD_CONFIG} >&7; cat a/.git/config"
    result = box.denies(script, write="a/.git/config", fails=False)
    assert result.stdout == "" and "so the new file was removed" in result.stderr


def test_copying_refused_settings_fails_or_says_so(box):
    box.repo("fine")
    box.host("git config core.pager some-program", cwd=box.repo("dep"))
    works(box, "cp -r fine copy")
    python = 'python3 -c \'import shutil; shutil.copytree("dep", "new")\''
    for script in "cp -r dep new", "cp -a dep new", python:
        assert "core.pager" in box.denies(script, write="new/.git/config").stderr
        box.host("rm -rf new")
    result = box.denies(
        "mkdir new; tar cC dep . | tar xC new", write="new/.git/config", fails=False
    )
    assert "so the new file was removed" in result.stderr


def test_a_write_in_place_points_to_git_config(box):
    box.repo()
    for redirect in ">", ">>":
        result = box.denies(f"echo '[user]' {redirect}.git/config", write=".git/config")
        assert "use `git config`" in result.stderr
    works(box, "git config user.name Other")


def test_apply_carries_only_safe_pointers(user_box):
    box = user_box
    box.repo()
    works(box, "mkdir old; echo 'gitdir: ../later/x' >old/.git")
    script = f"""set -e; mkdir -p .git/modules/a fine bad via; cd .git/modules
        echo 'gitdir: /tmp/x' | tee m a/b >/dev/null; echo data >a/file; cd ../..
        echo 'gitdir: ../next/x' >fine/.git; echo 'gitdir: /tmp/x' >bad/.git; ln -s /tmp later
        echo 'gitdir: ../link/x' >via/.git; ln -s /tmp link
        git init -q dep; git -C dep remote add o {box.state}/x"""
    box.ok(script, *EPHEMERAL_S, *NO_GUARD)
    result = box.cordon("session", "apply", "s")
    assert result.returncode == 0, result.stderr
    for path in ".git/modules/m .git/modules/a/b bad/.git later via/.git dep/.git/config".split():
        assert not os.path.lexists(box.project / path) and f"left out {path} (" in result.stderr
    assert box.host("cat .git/modules/a/file fine/.git") == "data\ngitdir: ../next/x\n"
    box.denies("ln -s /tmp next", write="next")
