"""cordon undo: what it restores, when it refuses, and what it shows."""

import os
import signal
import subprocess

import pytest

import machine
from harness import succeeded, wait_until
from people import Approver, notes
from undoing import differences, runs, tree, undo

LARGE = "large\n" * 100_000


@pytest.fixture
def project(box):
    box.repo()
    box.write(".gitignore", "*.o\n")
    for path in ["src/main.c", "src/deep/util.c", "docs/guide.md"]:
        box.write(path, f"{path}\n")
    box.host("git add -A; git commit -qm more; git branch other")
    for path, text in {"src/new.c": "untracked\n", "src/main.o": "\0", "big": LARGE}.items():
        box.write(path, text)
    box.write("a.txt", "edited\n")
    box.write("empty")
    box.host("ln -s src/main.c link; ln -s nowhere dangling; mkdir hollow; mkfifo pipe")
    box.host("chmod 750 src/deep; chmod 711 src/new.c; chmod 444 docs/guide.md")
    return box


COMMANDS = [
    "rm -rf src docs big empty link dangling hollow pipe",
    "git reset --hard HEAD~",
    "git clean -fdx",
    "git stash -u",
    "git checkout -qb new && git commit -qam work && git branch -D other && git gc -q --prune=now",
    "git config user.name Other && git remote add origin https://app.test/x",
    "git clone -q . sub && git worktree add -q tree other",
    "echo x >>big; echo y >a.txt; truncate -s 2 src/main.c; touch empty; sed -i s/src/x/ src/deep/*",
    "mv src lib; echo x >lib/main.c; mkdir src; mv big src; mv lib/deep docs; rm docs/deep/util.c",
    "mv a.txt swap; mv big a.txt; mv swap big",
    "mv big src/main.c; rm -r docs; mv src docs; echo file >src; ln -sfn docs link",
    "rm -r src; ln -s docs src; rm a.txt; mkdir a.txt; touch a.txt/x; chmod 555 a.txt",
    "ln big twin; echo x >twin",
    "cp -p a.txt /tmp/time; echo EDITED >a.txt; touch -r /tmp/time a.txt",
    "mkdir -p node_modules; mv a.txt node_modules; rm -r node_modules",
    "rm empty; exec 3<a.txt; rm a.txt; echo junk >/proc/self/fd/3",
    "mv big moved; ln moved big",
]


@pytest.mark.parametrize("script", COMMANDS)
def test_undo_restores_the_tree_and_can_be_undone(project, script):
    before = tree(project.project)
    project.ok(script)
    after = tree(project.project)
    assert differences(after, before)
    assert ("not restored" in undo(project)) == ("node_modules" in script)
    assert differences(tree(project.project), before) == []
    assert "not restored" not in undo(project, runs(project)[0]["run"][:6])
    assert differences(tree(project.project), after) == []
    assert [run["undone"] for run in runs(project)] == [False, True, False]
    undo(project)
    assert differences(tree(project.project), before) == []
    assert project.cordon("undo").returncode == 1


def test_a_new_repository_is_removed(box):
    box.write("a.txt", "one\n")
    before = tree(box.project)
    box.ok("git init -q && git add a.txt")
    assert "not restored" not in undo(box)
    assert differences(tree(box.project), before) == []


def test_unreadable_files_and_hard_links_come_back(box):
    box.write("closed", "small\n").chmod(0)
    box.write("large", LARGE).chmod(0o200)
    os.link(box.write("one", "shared\n"), box.path("two"))
    before = tree(box.project)
    box.ok("rm -f closed large; echo x >>one; echo y >>two")
    assert "\n+++ b/two\n@@ -1,3 +1 @@\n" in succeeded(
        box.cordon("undo", "--diff", "--only", "two")
    )
    undo(box)
    assert differences(tree(box.project), before) == []
    assert box.host("chmod u+r closed large; cat closed large") == "small\n" + LARGE
    assert box.path("one").samefile(box.path("two"))


def test_hard_links_with_one_inode_number_on_two_disks_are_told_apart(box):
    for disk in "a", "b":
        box.path(disk).mkdir()
        machine.fresh(box, box.path(disk))
        os.link(box.write(f"{disk}/one", f"on {disk}\n"), box.path(f"{disk}/two"))
    assert box.path("a/one").stat().st_ino == box.path("b/one").stat().st_ino
    box.ok("for file in a/one b/one a/two b/two; do echo more >>$file; done")
    assert box.path("b/one").read_text() == "on b\nmore\nmore\n"
    undo(box)
    assert box.host("cat a/one a/two b/one b/two") == "on a\non a\non b\non b\n"


def test_commands_that_change_nothing_are_passed_over(project):
    project.ok("rm -r src")
    project.host("touch -d 2020-01-01 docs/guide.md")
    project.ok("git status; echo x >scratch; rm scratch; exec 3<>big; rmdir docs || true")
    assert len(runs(project)) == 1
    undo(project)
    assert project.path("src/new.c").exists()


def test_a_file_that_has_changed_since_stops_the_undo(project):
    project.ok("echo 1 >a.txt; rm big; mkdir new; echo 1 >new/file; rm -r docs")
    project.host("echo 2 >a.txt; echo mine >new/mine; echo mine >big")
    before = tree(project.project)
    refusal = project.refuses("undo", saying="--force")
    changed = [line.split()[-1] for line in notes(refusal) if "changed since" in line]
    assert changed == ["a.txt", "big", "new/mine"]
    assert differences(tree(project.project), before) == []

    undo(project, "--force")
    assert project.path("a.txt").read_text() == "edited\n" and not project.path("new").exists()
    undo(project, runs(project)[0]["run"])
    assert differences(tree(project.project), before) == []


def test_a_refreshed_index_is_no_change_but_a_staged_file_is(project):
    index = project.path(".git/index")
    original = index.read_bytes()
    project.ok("git add a.txt")
    staged = index.read_bytes()
    project.host("touch -d 2020-01-01 src/main.c; git status; git add src/new.c")
    project.refuses("undo", saying="changed since: .git/index")
    project.host("git rm -q --cached src/new.c")
    assert index.read_bytes() != staged
    undo(project)
    assert index.read_bytes() == original


def test_an_earlier_run_can_be_undone_if_no_later_one_touched_its_files(project):
    for script in ["rm big", "echo 1 >a.txt", "echo 2 >a.txt"]:
        project.ok(script)
    _, second, first = [run["run"] for run in runs(project)]
    project.refuses("undo", second, saying="changed since: a.txt")
    undo(project, first)
    assert (project.path("big").read_text(), project.path("a.txt").read_text()) == (LARGE, "2\n")
    assert project.cordon("undo", first).returncode == 1
    project.refuses("undo", "nonsense", saying="cordon undo --list")


def test_only_restores_one_path_and_leaves_the_rest_for_later(project):
    before = tree(project.project)
    project.ok("rm -r src; mv docs manual; echo x >manual/new")
    undo(project, "--only", "src/deep/util.c")
    assert project.host("find src -type f") == "src/deep/util.c\n"
    project.refuses("undo", "--only", "docs/guide.md", saying="use --only docs")
    assert project.cordon("undo", "--only", "a.txt").returncode == 1
    undo(project, "--only", "docs")
    assert project.host("ls docs") == "guide.md\n"
    undo(project)
    assert differences(tree(project.project), before) == []


def test_diff_is_a_patch_that_does_the_same(project):
    project.write(".env", "TOKEN=dummy\n")
    script = "rm link src/main.*; echo x >>a.txt; echo new >new; mv big moved; echo A=b >.env"
    project.ok(f"{script}; mv docs manual; git add a.txt", "--write", ".env")
    after = tree(project.project)
    shown = project.cordon("undo", "--diff")
    assert differences(tree(project.project), after) == [] and "dummy" not in shown.stdout
    assert [line.split()[5] for line in sorted(notes(shown))] == [".env", ".git", "manual"]
    project.host("git apply", input=succeeded(shown))
    expected = "edited\nsrc/main.c\n" + LARGE
    assert project.host("cat a.txt link big; [ ! -e new ]; [ ! -e moved ]") == expected


def test_list_shows_time_command_and_changes(project):
    assert "no command has changed" in undo(project, "--list")
    script = "rm big; echo x >a.txt; mv docs manual; touch $'new\\e[2J' # $API_TOKEN"
    project.ok(
        script.replace("$API_TOKEN", "dummy-value-123"), env={"API_TOKEN": "dummy-value-123"}
    )
    (run,) = runs(project)
    changes = [run[key] for key in ["deleted", "changed", "renamed", "created"]]
    assert changes == [["big"], ["a.txt"], ["docs"], ["new\x1b[2J"]] and not run["partial"]
    text = succeeded(project.cordon("undo", "--list"))
    assert text.startswith(f"{run['run'][:8]}  {run['time'][:10]} ") and "rm big; echo" in text
    assert "\x1b" not in text and "dummy-value" not in text
    assert run["run"] in succeeded(project.cordon("log", "--json"))


def test_a_session_is_undone_as_a_whole(project):
    before = tree(project.project)
    for script in ["mv src lib", "echo 1 >lib/main.c; git commit -qam x", "rm -r lib/deep"]:
        project.ok(script, "--session", "s")
    project.ok("echo other >other", "--session", "t")
    undo(project, "--session", "s")
    assert differences(tree(project.project), before) == ["other"]
    assert project.cordon("undo", "--session", "s").returncode == 1


def test_an_edit_between_two_commands_of_a_session_is_not_lost(project):
    project.ok("echo 1 >a.txt", "--session", "s")
    project.write("a.txt", "mine\n")
    project.ok("echo 2 >>a.txt", "--session", "s")
    project.refuses("undo", "--session", "s", saying="changed since: a.txt")
    undo(project, env={"CORDON_SESSION": "s"})
    assert project.path("a.txt").read_text() == "mine\n"


def test_a_jobs_changes_take_their_place_in_the_order(box):
    file = box.write("file", "0\n")
    job = "until [ -e /tmp/go ]; do sleep 0.02; done; echo job >file"
    box.ok(f"echo 1 >file; ({job}) &>/dev/null &", "--session", "s")
    box.ok("echo 2 >file", "--session", "s")
    box.ok("touch /tmp/go", "--session", "s")
    wait_until(lambda: [run["running"] for run in runs(box)] == [False] * 3)
    for content in ["2\n", "1\n", "0\n"]:
        undo(box)
        assert file.read_text() == content


def test_a_running_job_holds_back_only_the_undo_of_its_own_files(box):
    box.write("other", "old\n")
    job = "until [ -e /tmp/stop ]; do echo line; sleep 0.02; done"
    box.ok(f"exec >log 2>&1; ({job}) &", "--session", "s")
    box.ok("rm other")
    undo(box)
    assert box.path("other").read_text() == "old\n"
    box.refuses("undo", "--force", saying="is still running")
    box.refuses("undo", "--session", "s", saying="is still running")
    box.ok("touch /tmp/stop", "--session", "s")
    wait_until(lambda: not any(run["running"] for run in runs(box)))
    undo(box, "--session", "s")
    assert not box.path("log").exists()


def test_what_a_job_writes_as_its_command_ends_is_no_conflict(box):
    job = "for i in {1..100000}; do echo line; done"
    box.ok(f"exec >log 2>&1; ({job}) & until [ -s log ]; do :; done", "--session", "s")
    wait_until(lambda: not any(run["running"] for run in runs(box)))
    undo(box, "--session", "s")
    assert not box.path("log").exists()


def test_a_file_that_a_failed_open_has_truncated_comes_back(box):
    file = box.write("file", "old\n")
    program = """import os, resource
resource.setrlimit(resource.RLIMIT_NOFILE, (3, 3))
os.open("file", os.O_RDONLY | os.O_TRUNC)"""
    assert "Too many open files" in box.cordon("--", "python3", "-c", program).stderr
    assert file.read_text() == ""
    undo(box)
    assert file.read_text() == "old\n"


def test_commands_that_overlap_are_undone_in_the_order_of_their_changes(box):
    file = box.write("file", "0\n")
    slow = box.start("echo 1 >file; echo ready; read -r", stdin=subprocess.PIPE)
    slow.stdout.readline()
    box.ok("echo 2 >file")
    box.refuses("undo", saying="is still running")
    slow.communicate("\n")
    box.refuses("undo", runs(box)[1]["run"], saying="changed since: file")
    for content in ["1\n", "0\n"]:
        undo(box)
        assert file.read_text() == content


def test_other_writable_folders_and_subfolders_share_the_history(project):
    project.write("~/shared/note", "old\n")
    project.write("~/single", "old\n")
    rules = ["--write", "~/shared", "--write", "~/single"]
    project.ok(
        "rm main.c ~/shared/note; sed -i s/old/new/ ~/single", *rules, cwd=project.path("src")
    )
    undo(project)
    assert project.host("cat src/main.c ~/shared/note ~/single") == "src/main.c\nold\nold\n"


def test_a_single_file_that_was_deleted_comes_back(box):
    single = box.write("~/single", "old\n")
    box.ok("rm ~/single", "--write", "~/single")
    assert "not restored" not in undo(box) and single.read_text() == "old\n"


def test_what_a_rule_opens_beside_a_pending_change_comes_back(box):
    rule = ["-s", "filesystem.write=.vscode/*.json"]
    box.write(".vscode/gone.json", "old\n")
    box.write(".vscode/waits", "old\n")
    script = "rm .vscode/waits .vscode/gone.json; echo x >.vscode/new.json"
    box.ok(script, *rule, "-s", "filesystem.protected=review")
    (run,) = runs(box)
    assert (run["deleted"], run["created"]) == ([".vscode/gone.json"], [".vscode/new.json"])
    assert "not restored" not in undo(box, *rule)
    assert box.host("cd .vscode; grep . *") == "gone.json:old\nwaits:old\n"


@pytest.mark.parametrize("later", ["git branch keep", "git tag keep; git pack-refs"])
def test_a_later_branch_keeps_the_commit_that_is_undone(project, later):
    project.ok("git commit -qam work")
    project.host(later)
    undo(project)
    assert project.host("git log -1 --format=%s; git show keep:a.txt") == "more\nedited\n"
    project.host("git fsck")


def test_undo_follows_no_symlink(project):
    outside = project.write("~/outside/deep/keep", "mine\n").parents[1]
    before = tree(outside)
    project.ok("rm src/deep/util.c; touch src/deep/keep")
    project.host("rm -r src; ln -s ~/outside src")
    project.refuses("undo", saying="changed since: src/deep")
    assert "not restored: src/deep/util.c" in undo(project, "--force", "--write", "~/outside")
    assert differences(tree(outside), before) == []


def test_undo_writes_nothing_that_a_command_could_not(project):
    settings = project.write(".mcp.json", "old\n")
    project.ok("echo new | tee .mcp.json a.txt big", "--write", ".mcp.json")
    said = undo(project, "--deny-write", "big")
    assert "not restored: .mcp.json" in said and "not restored: big" in said
    assert project.host("cat .mcp.json big a.txt") == "new\nnew\nedited\n"
    undo(project, runs(project)[1]["run"], "--write", ".mcp.json")
    assert (settings.read_text(), project.path("big").read_text()) == ("old\n", LARGE)


def test_settings_that_the_guard_takes_back_are_named(project):
    project.host("git clone -q . nested; git -C nested config core.editor vi")
    before = tree(project.project)
    project.ok("rm -rf nested")
    said = undo(project)
    assert "not restored: nested/.git/config" in said and "with --write PATH" in said
    undo(project, runs(project)[1]["run"], "--write", "nested/.git/config")
    assert project.path("nested/.git/config").read_bytes() == before["nested/.git/config"][2]


@pytest.mark.parametrize("script", ["echo new >.mcp.json", "rm .mcp.json"])
@pytest.mark.parametrize("redoes", [False, True])
def test_a_step_that_only_becomes_pending_is_not_counted(user_box, script, redoes):
    box = user_box
    box.write(".mcp.json", "old\n")
    box.ok(f"{script}; touch other", "--write", ".mcp.json")
    if redoes:
        undo(box, "--write", ".mcp.json")
    said = undo(box, runs(box)[0]["run"], "-s", "filesystem.protected=review")
    assert "not restored: .mcp.json" in said and "in part: 1 path put back" in said


def test_the_undo_of_a_pull_names_the_pending_changes_that_stay(user_box):
    box = user_box
    box.repo()
    box.host("git clone -q . ~/up; cd ~/up; echo {} >.mcp.json; git add .; git commit -qm x")
    box.ok("git pull -q ~/up main")
    assert "cordon review --drop" in undo(box)
    succeeded(box.cordon("review", "--drop"))
    assert box.ok("git status -s; git rev-list --count HEAD") == "1\n"
    box.ok("touch new")
    assert "pending" not in undo(box)
    assert f"nothing to undo in {box.project}" in box.cordon("undo").stderr


@pytest.mark.parametrize("answer", ["deny", "once"])
def test_a_person_is_asked_before_a_protected_file_comes_back(user_box, answer):
    settings = user_box.write(".mcp.json", "old\n")
    user_box.ok("rm .mcp.json", "--write", ".mcp.json")
    approver = Approver(user_box, "files", answer)
    said = undo(user_box)
    assert approver.questions
    assert settings.exists() == ("not restored" not in said) == (answer == "once")


def test_a_closed_folder_is_named_with_the_remedy(user_box):
    user_box.ok("mkdir -p 'a b/c'; touch 'a b/c/d'; chmod 0 'a b/c' 'a b'")
    refusal = user_box.refuses("undo", saying="is closed")
    user_box.host(refusal.stderr.split("open it with: ")[1])
    undo(user_box)
    assert list(user_box.project.iterdir()) == []


def test_ctrl_c_leaves_an_undo_that_can_be_finished(user_box):
    box = user_box
    box.host("mkdir many; cd many; seq 5000 | xargs touch")
    before = tree(box.project)
    box.ok("rm -r many")
    argv = ["env", "--default-signal", box.cordon_path, "undo"]
    process = box.spawn(*argv, may_refuse=True, start_new_session=True)
    wait_until(box.path("many").exists)
    os.killpg(process.pid, signal.SIGINT)
    assert "run it again" in process.communicate()[1] and process.returncode == 125
    undo(box)
    assert differences(tree(box.project), before) == []


def test_a_later_commit_is_seen_on_a_branch_that_is_named_like_gits_objects(project):
    project.host("git branch objects/a/b")
    project.ok("seq 200 | xargs touch; git branch -f objects/a/b HEAD~")
    project.host("git branch -f objects/a/b HEAD")
    project.refuses("undo", saying="changed since: .git/refs/heads/objects/a/b")


@pytest.mark.parametrize("script", ["rm server.key", "mv server.key x", "mv server.key x; rm x"])
def test_a_restored_secret_is_masked_again_and_a_commands_own_is_not(box, script):
    box.write("server.key", "dummy\n")
    box.ok(script, "--write", "server.key")
    undo(box)
    assert box.path("server.key").read_text() == "dummy\n"
    box.denies("cat server.key", read="server.key")
    box.ok("echo 1 >own.key")
    box.ok("echo 2 >own.key")
    undo(box)
    assert box.ok("cat own.key") == "1\n"


def test_a_sandbox_can_neither_undo_nor_reach_the_store(project):
    project.ok("rm big")
    (folder,) = project.state.glob("undo/*/*-*")
    assert folder.stat().st_mode & 0o077 == 0 and (folder / "1").read_text() == LARGE
    result = project.run("cordon undo", may_refuse=True)
    assert "does not work inside a sandbox" in result.stderr and not project.path("big").exists()
    assert project.run(f"cat {folder}/1 || rm -r {folder}").returncode and folder.exists()


def test_a_deleted_file_cannot_be_changed_in_the_store(project):
    reopen = (
        "exec 3<big; rm big; echo x >/proc/self/fd/3; ln -L /proc/self/fd/3 again; echo x >again"
    )
    project.ok(f"({reopen}) || true")
    undo(project)
    assert project.path("big").read_text() == LARGE


@pytest.mark.parametrize(
    "script, is_noted",
    [
        ("rm -r tracked", False),
        ("git rm -qr tracked", False),
        ("rm untracked/1 untracked/2", False),
        ("for file in built/*; do echo new >$file; done", False),
        ("mkdir new; sleep 0.05; cp untracked/* new; mv new moved; rm -r moved", False),
        ("rm -r untracked", True),
        ("git clean -qfd", True),
        ("git reset -q --hard", True),
    ],
)
def test_a_note_offers_undo_when_git_cannot_help(user_box, script, is_noted):
    box = user_box
    box.repo()
    fill = "for i in {1..30}; do echo $i | tee tracked/$i edited/$i untracked/$i; done"
    box.host(
        f"mkdir tracked edited untracked built; {fill}; git add tracked edited; git commit -m x"
    )
    box.host("for i in {1..30}; do echo more >>edited/$i; printf '\\0' >built/$i; done")
    lines = notes(box.run(script))
    assert len(lines) == is_noted
    if is_noted:
        box.host(lines[0].split("run: ")[1])
        assert box.host("cat untracked/30 edited/30") == "30\n30\nmore\n"


def test_a_checkout_that_stopped_half_way_is_offered_undo(project):
    project.host("git checkout -q other; echo 2 | tee src/main.c docs/new; git add docs src/main.c")
    project.host("git commit -qm other; git checkout -q main")
    before = tree(project.project)
    result = project.run("git checkout -q other", "--deny-write", "src/main.c")
    (line,) = [line for line in notes(result) if "cordon undo" in line]
    project.host(line.split("back: ")[1])
    assert differences(tree(project.project), before) == []
