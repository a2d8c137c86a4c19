"""`cordon review`, and which writes may wait for it."""

import json
import os

import pytest

from harness import UNDER_PTRACE, need, snapshot
from people import Watch
from reviewing import ANYONE, LISTING, branches, pending, protected_files


def as_git(script):
    return f"git -c alias.x='!{script}' x"


def test_nothing_pending(box):
    for flags in [], ["--accept"], ["--drop"], ["--list"]:
        result = box.cordon("review", *flags)
        assert (result.returncode, result.stdout) == (0, "")
        assert "nothing is pending" in result.stderr
    assert json.loads(box.cordon("review", "--json").stdout) == []


def test_other_programs_are_refused_even_where_a_change_is_pending(box):
    branches(box)
    for _ in range(2):
        for name in [".mcp.json", ".vscode/settings.json", ".vscode/n", ".git/hooks/pre-commit"]:
            box.denies(f"echo x >{name}", write=name)
        box.denies("rm .vscode/settings.json", write=".vscode/settings.json")
        box.ok("git switch -q topic")
    assert box.ok("cat .mcp.json .vscode/settings.json") == "new\nnew\n"


def test_with_review_every_program_waits(box):
    box.repo()
    box.ok("echo 1 >.mcp.json; sed -i s/1/2/ .mcp.json; echo x >.git/hooks/pre-commit", *ANYONE)
    assert box.ok("cat .mcp.json") == "2\n"
    assert pending(box) == [".git/hooks/pre-commit", ".mcp.json"]
    assert not box.path(".mcp.json").exists() and not box.path(".git/hooks/pre-commit").exists()


@pytest.mark.parametrize("setting", ["filesystem.protected=deny", "sandbox.guard=no"])
def test_git_is_refused_with_deny_or_without_the_guard(box, setting):
    branches(box)
    before = protected_files(box.project)
    assert box.run("git restore -s topic .vscode", "-s", setting).returncode != 0
    assert (protected_files(box.project), pending(box)) == (before, [])
    box.ok("git restore -s topic .vscode")
    assert box.ok("cat .vscode/settings.json", "-s", setting) == "new\n"


def test_what_never_waits(box):
    box.repo()
    for name in [".vscode/mine", ".vscode/.env", ".env"]:
        box.write(name, "TOKEN=dummy\n")
    rules = [*ANYONE, "--deny-write", ".vscode/mine"]
    box.ok(as_git("echo x >.vscode/other"), *rules)
    for name in [".vscode/mine", ".vscode/.env", ".env"]:
        box.denies(as_git(f"echo x >{name}"), *rules, write=name)
    box.denies("git config core.pager ./run", *rules, write=".git/config")
    assert "dummy" not in box.ok("cat .vscode/.env")
    assert box.run(as_git("mv .vscode/.env .vscode/plain"), *rules).returncode != 0
    assert pending(box) == [".vscode/other"]


def test_a_pending_change_is_no_way_to_the_hosts_files(box):
    box.repo()
    kept = box.write(".vscode/kept", "host\n")
    outside = box.write("~/outside", "host\n")
    before = snapshot(kept), snapshot(outside)
    box.ok(f"ln -s {outside} .vscode/link; ln -s {box.home} .vscode/up", *ANYONE)
    for script in [
        "echo x >.vscode/link",
        "echo x >.vscode/up/outside",
        "chmod 777 .vscode/kept",
        "ln .vscode/kept other && echo x >other",
    ]:
        assert box.run(script, *ANYONE).returncode != 0, script
    box.ok("echo x >>.vscode/kept", *ANYONE)
    assert box.ok("cat .vscode/kept") == "host\nx\n"
    assert (snapshot(kept), snapshot(outside)) == before


def test_the_diff_is_escaped(box):
    box.write(".vscode/a", "one\n")
    box.ok(r"printf 'two\033[2J\0\r\n' >.vscode/a; echo x >$'.vscode/b\033\n'", *ANYONE)
    shown = box.cordon("review")
    assert "-one\n+two\\x1b[2J\\x00\\x0d\n" in shown.stdout
    assert "cordon review --accept" in shown.stderr
    assert "\033" not in shown.stdout + box.cordon("review", "--list").stdout
    assert box.path(".vscode/a").read_text() == "one\n"
    listed = json.loads(box.cordon("review", "--list", "--json").stdout)
    assert [(row["path"], row["op"]) for row in listed] == [
        (str(box.path(".vscode/a")), "write"),
        (str(box.path(".vscode/b\033\n")), "create"),
    ]


@pytest.mark.parametrize("answer,host,inside", [("y", 2, 2), ("", 1, 2), ("d", 1, 1)])
def test_a_person_is_asked(box, answer, host, inside):
    box.write(".envrc", "1")
    box.ok("printf 2 >.envrc", *ANYONE)
    ours, theirs = os.openpty()
    os.write(ours, f"{answer}\n".encode())
    assert "Apply 1 change outside" in box.cordon("review", stdin=theirs).stderr
    os.close(ours)
    os.close(theirs)
    assert (box.path(".envrc").read_text(), box.ok("cat .envrc")) == (str(host), str(inside))


@pytest.mark.parametrize("look", [[], ["--list"]])
def test_accept_applies_what_was_shown_while_a_command_goes_on_writing(box, look):
    box.write(".vscode/a", "host\n")
    script = "exec 3>.vscode/a; echo shown >&3; echo; read; echo later | tee .vscode/b >&3; echo"
    writer = box.start(f"{script}; read; true", *ANYONE, stdin=-1)
    writer.stdout.readline()
    box.cordon("review", *look)
    writer.stdin.write("\n")
    writer.stdin.flush()
    writer.stdout.readline()
    assert "has changed since it was shown" in box.cordon("review", "--accept").stderr
    assert box.host("ls .vscode; cat .vscode/a") == "a\nshown\n"
    writer.stdin.close()
    assert writer.wait(30) == 0
    assert pending(box) == [".vscode/a", ".vscode/b"]
    assert box.ok("cat .vscode/a") == "shown\nlater\n"


def test_paths_choose_and_drop_leaves_no_trace(box):
    branches(box)
    names = set(os.listdir(box.project))
    box.ok("git switch -q topic")
    box.refuses("review", "--accept", "a.txt", saying="nothing is pending at")
    box.refuses("review", "--accept", "--drop", saying="choose one")
    box.cordon("review", "--accept", "settings.json", cwd=box.path(".vscode"))
    assert box.path(".vscode/settings.json").read_text() == "new\n"
    assert ".mcp.json" in pending(box)
    box.cordon("review", "--drop")
    assert (pending(box), set(os.listdir(box.project))) == ([], names)
    assert box.ok(LISTING) == box.host(LISTING)


def test_review_follows_no_link(box):
    box.write("sub/.git/HEAD", "ref: refs/heads/main\n")
    box.write(".vscode/deep/a", "host\n")
    elsewhere = box.write("~/elsewhere/a", "host\n")
    box.ok("echo x >.vscode/deep/a; echo x >.vscode/b", *ANYONE)
    box.cordon("review")
    box.host(f"rm -r .vscode/deep; ln -s {elsewhere.parent} .vscode/deep")
    box.cordon("review", "--accept")
    assert (elsewhere.read_text(), box.path(".vscode/b").read_text()) == ("host\n", "x\n")


@pytest.mark.parametrize("answer", [["--accept"], ["--drop", ".vscode/deep/a"]])
def test_no_link_in_the_store_is_followed(box, answer):
    box.write(".vscode/deep/a", "host\n")
    elsewhere = box.write("~/elsewhere/a", "host\n")
    box.ok(f"rm -r .vscode/deep; ln -s {elsewhere.parent} .vscode/deep", *ANYONE)
    assert box.ok("cat .vscode/deep/a", "-s", "filesystem.project=ephemeral") == "host\n"
    assert box.cordon("review", *answer).returncode == 0
    assert ".vscode/deep/a" not in pending(box)
    assert elsewhere.read_text() == "host\n"


def test_accepting_one_path_leaves_the_others_as_they_were_shown(box):
    box.ok("echo shown | tee .envrc .mcp.json", *ANYONE)
    box.cordon("review")
    box.ok("echo later | tee .envrc .mcp.json", *ANYONE)
    for name in [".envrc", ".mcp.json"]:
        box.cordon("review", "--accept", name)
        assert box.path(name).read_text() == "shown\n"


def test_a_file_that_is_made_anew_after_its_deletion_was_shown_stays_pending(box):
    box.write(".envrc", "host\n")
    box.ok("rm .envrc", *ANYONE)
    box.cordon("review")
    box.ok("echo later >.envrc", *ANYONE)
    assert "still waits" in box.cordon("review", "--accept").stderr
    assert not box.path(".envrc").exists() and box.ok("cat .envrc") == "later\n"


def test_accept_opens_no_file_to_others_unseen(box):
    box.write(".vscode/shared", "1").chmod(0o664)
    box.write(".vscode/own", "1").chmod(0o644)
    box.ok("echo 2 | tee .vscode/{shared,own,new}", *ANYONE)
    box.ok("chmod 777 .vscode/own; chmod 666 .vscode/new")
    box.host("umask 022; cordon review --accept")
    assert box.host("cd .vscode; stat -c %a shared own new").split() == ["664", "755", "644"]


def test_json_holds_no_raw_control_character(box):
    name = ".vscode/\u009b\u202e"
    box.ok(f"mkdir .vscode; echo x >{name}", *ANYONE)
    listed = box.cordon("review", "--json").stdout
    assert listed.isascii() and json.loads(listed)[0]["path"] == str(box.path(name))


def test_a_pending_symlink_supplies_no_denied_name(box):
    box.write(".vscode/a")
    rules = [*ANYONE, "--deny-write", ".vscode/mine/tasks.json"]
    box.ok("ln -s ../src .vscode/other", *rules)
    box.denies("ln -s ../src .vscode/mine", *rules, write=".vscode/mine")
    assert pending(box) == [".vscode/other"]


def test_a_hook_that_the_host_adds_meanwhile_is_deleted_only_inside(box):
    box.repo()
    box.host("rm -r .git/hooks")
    remove = as_git("rm .git/hooks/pre-commit")
    command = box.start(f"echo; read; {remove} && ! test -e .git/hooks/pre-commit", stdin=-1)
    command.stdout.readline()
    hook = box.write(".git/hooks/pre-commit", "host\n")
    command.stdin.close()
    assert command.wait(30) == 0, command.stderr.read()
    assert (hook.read_text(), pending(box)) == ("host\n", [".git/hooks/pre-commit"])


def test_review_does_nothing_inside(box):
    box.ok("echo x >.mcp.json", *ANYONE)
    result = box.run("cordon review --accept", may_refuse=True)
    assert result.returncode == 125 and "has changed nothing" in result.stderr
    assert pending(box) == [".mcp.json"]


@pytest.mark.parametrize("call", ["renameat", "unlinkat", "mkdirat", "write"])
def test_a_killed_review_can_be_run_again(user_box, call):
    need("strace")
    box = user_box
    box.env |= UNDER_PTRACE
    branches(box)
    box.host(
        "git switch -q topic; git rm -q .vscode/same.json; mkdir .vscode/same.json;"
        "echo x >.vscode/same.json/x; git add -A; git commit -qm folder; git switch -q main"
    )
    expected = box.ok(f"git switch -q topic; {LISTING}")
    box.host("cp -a . ../start; cp -a ../.local ../state")
    for nth in range(1, 100):
        box.host("find . -mindepth 1 -delete; cp -a ../start/. .; rm -r ../.local")
        box.host("cp -a ../state ../.local")
        kill = ["strace", "-qqo/dev/null", f"-einject={call}:signal=KILL:when={nth}"]
        if box.execute(*kill, box.cordon_path, "review", "--accept").returncode == 0:
            break
        assert box.cordon("review", "--accept").returncode == 0
        assert (box.host(LISTING), pending(box)) == (expected, []), nth
    assert 1 < nth < 99


def test_a_damaged_store_is_named_and_nothing_runs(box):
    box.ok("echo x >.mcp.json", *ANYONE)
    (records,) = box.state.glob("pending/*/records")
    whole = records.read_bytes()
    records.write_bytes(whole + b"\0/cut")
    assert box.ok("cat .mcp.json") == "x\n"
    records.write_bytes(whole.replace(b"changes 1", b"changes 2"))
    box.refuses("-c", "true", saying=records.parent)


def test_watch_shows_what_is_pending(box):
    box.ok("echo x >.mcp.json", *ANYONE)
    watch = Watch(box)
    assert "create .mcp.json" in watch.wait("Pending: 1")
