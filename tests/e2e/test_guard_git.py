"""git works under the guard, and cannot be made to run a program afterwards."""

import os
import signal

import pytest

from gits import BAD_CONFIG, refused, works
from harness import need

FILE_URLS = "git -c protocol.file.allow=always"


def undone(box, script, path, **more):
    """The same for content that is checked only after close(), too late to fail the script."""
    return refused(box, script, path, fails=False, **more)


@pytest.mark.parametrize("folder", [".", "nested"])
def test_everyday_work(box, folder):
    box.repo(box.home / "lib")
    works(
        box,
        f"""
        git init -qb main {folder}; cd {folder}
        {FILE_URLS} submodule -q add ~/lib deps/lib; git commit -qm lib
        git init -qb main --bare origin.git; git remote add origin "$PWD/origin.git"
        git push -qu origin main main:topic; git branch -qu origin/main
        git clone -q origin.git copy; cd copy
        git switch -qc x origin/topic; {FILE_URLS} submodule -q update --init
        git mv deps/lib lib; git commit -qm moved; git -C lib status -s
        git worktree add -q ../tree; git -C ../tree commit -q --allow-empty -m second
        git worktree move ../tree ../moved; git -C ../moved sparse-checkout set docs
        git worktree add -q ../gone; git worktree remove ../gone
        git remote rename origin up; git config user.name Other; git gc -q
    """,
    )
    top = box.project / folder
    assert box.host("git rev-parse --abbrev-ref @{u}", cwd=top) == "origin/main\n"
    assert box.host("git rev-parse --abbrev-ref @{u}", cwd=top / "copy") == "up/topic\n"
    assert box.host("git log -1 --format=%s", cwd=top / "moved") == "second\n"
    assert (top / "copy/lib/a.txt").read_text() == "one\n"


def test_repositories_can_be_copied_moved_and_deleted(box):
    box.repo("dep")
    box.write("dep/.git/hooks/pre-commit", "#!/bin/sh\n").chmod(0o755)
    works(box, "git clone -q dep /tmp/new; mv /tmp/new new; cp -a new copy; mv dep moved")
    works(box, "tar c copy | tar xC new; git clone -q --bare new bare; cp -r bare bare2")
    for copy in "new", "copy", "new/copy":
        assert box.host(f"git -C {copy} remote; git -C {copy} status -suno") == "origin\n"
    box.ok("rm -rf moved new copy bare bare2")  # so many files earn a note about undo
    assert not os.listdir(box.project)


@pytest.mark.parametrize("git_dir", [".git", "dep/.git", ".git/modules/lib", "../second/.git"])
def test_hooks_and_programs_stay_closed(user_box, git_dir):
    box = user_box
    for folder in ".", "dep", "../second":
        box.repo(folder)
    box.host(f"{FILE_URLS} submodule -q add ../second lib")
    state = f"cat {git_dir}/config; ls -A {git_dir}/hooks {git_dir}"
    before = box.host(state)
    for script, name in (
        ("echo x >$G/hooks/pre-commit", "hooks/pre-commit"),
        ("cp $G/hooks/pre-push.sample x; mv x $G/hooks/pre-push", "hooks/pre-push"),
        ("ln -s ../../a.txt $G/hooks/post-merge", "hooks/post-merge"),
        ("git --git-dir=$G config core.fsmonitor some-program", "config"),
        ("git --git-dir=$G config core.hooksPath h", "config"),
        ("git --git-dir=$G config alias.st '!false'", "config"),
        ("git --git-dir=$G config include.path ../a.txt", "config"),
        ("git --git-dir=$G config remote.origin.uploadpack some-program", "config"),
        ("git --git-dir=$G config core.worktree ~", "config"),
        (f"{BAD_CONFIG} >>$G/config", "config"),
        (f"{BAD_CONFIG} >$G/config.worktree", "config.worktree"),
        ("ln $G/config $G/alias", "config"),
        ("echo .. >$G/commondir", "commondir"),
    ):
        path = os.path.normpath(box.path(f"{git_dir}/{name}"))
        is_deferred = name == "config.worktree"
        refused(
            box, script, path, "--write", "../second", env={"G": git_dir}, fails=not is_deferred
        )
        assert box.host(state) == before, script
    box.ok(f"git --git-dir={git_dir} config user.name Other", "--write", "../second")
    assert "Other" in box.host(state)


def test_the_installed_configuration_is_a_copy(box):
    box.repo()
    held = "cp .git/config new; exec 7>>new; ln new alias; mv new .git/config"
    works(box, f"{held}; {BAD_CONFIG} >&7; {BAD_CONFIG} >>alias")
    held = "mkdir -p b/objects b/refs; exec 7>b/config; echo 'ref: refs/heads/x' >b/HEAD"
    works(box, f"{held}; {BAD_CONFIG} >&7")
    assert "fsmonitor" not in box.host("cat .git/config b/config")


def test_no_folder_becomes_a_git_directory_unchecked(box):
    fillings = [f"{BAD_CONFIG} >d/config", "mkdir d/hooks; touch d/hooks/x", "ln -s .. d/hooks"]
    ways = [
        ("mkdir d/objects d/refs; touch d/HEAD", "d/HEAD"),
        ("touch d/HEAD; mkdir d/refs; ln -s . d/objects", "d/objects"),
        ("touch d/HEAD; mkdir d/objects d/x; mv d/x d/refs", "d/refs"),
        ("mkdir d/objects d/refs d/worktrees", "d/worktrees"),
        ("mv d .git", ".git"),
        ("ln -s d .git", ".git"),
    ]
    for filling in fillings:
        for last, path in ways:
            box.host("rm -rf d")
            moves_hook = last == "mv d .git" and "hooks" in filling
            inner = "/hooks/x" if "/x" in filling else "/hooks"
            refused(box, f"mkdir d; {filling}; {last}", path + inner if moves_hook else path)
            assert not os.path.lexists(box.path(path))
    for last, _ in ways[0], *ways[2:5]:
        works(box, f"rm -rf d; mkdir -p d/hooks; touch d/hooks/x.sample; {last}")


def test_closing_the_folder_above_hides_nothing_from_the_check(user_box):
    start = f"mkdir -p up/d/objects up/d/refs; cd up/d; {BAD_CONFIG} >config; chmod 0 .."
    refused(user_box, start + "; trap 'chmod 700 ..' EXIT; touch HEAD", "up/d/HEAD")
    works(user_box, "cd up/d; rm config; touch HEAD")


def test_a_worktree_cannot_be_given_another_common_directory(user_box):
    box = user_box
    box.repo()
    works(box, "git clone -q --bare . bare; git -C bare worktree add -q ../tree")
    undone(box, "echo ../../../x >bare/worktrees/tree/commondir", "bare/worktrees/tree/commondir")
    refused(box, "mkdir -p x/y; mv bare/worktrees/tree x/y", "x/y/tree")
    refused(box, "mv bare/worktrees x", "x/worktrees")
    refused(box, f"mv bare/HEAD x; {BAD_CONFIG} >>bare/config", "bare/config")
    works(box, "mv x/HEAD bare; echo ../.. >bare/worktrees/tree/commondir; git -C tree status")


def test_a_git_directory_cannot_be_moved_from_under_its_includes(user_box):
    box = user_box
    box.repo()
    box.host("git config include.path ../shared.ini", cwd=box.repo("dep"))
    refused(box, "mv dep/.git .git/other", ".git/other")
    refused(box, "mv dep moved", "moved")
    refused(box, f"{BAD_CONFIG} >dep/shared.ini", "dep/shared.ini")
    box.host("git -C dep config --unset include.path")
    works(box, "mv dep moved; mv moved/.git .git/other")


def test_a_pointer_leads_only_to_checked_folders(user_box):
    box = user_box
    box.repo()
    box.host(
        "git init -q --bare shipped; git -C shipped config core.fsmonitor some-program; mkdir sub"
    )
    for target in "/tmp/x", f"{box.home}/.cache/x", "../shipped", "../link/x":
        undone(box, f"ln -sfn /tmp link; echo 'gitdir: {target}' >sub/.git", "sub/.git")
    refused(
        box,
        "mkdir -p shipped/worktrees/w; cd shipped/worktrees/w; echo ../.. >commondir; :>HEAD",
        "shipped/worktrees/w/HEAD",
    )
    works(box, "echo 'gitdir: ../later/x' >sub/.git")
    refused(box, "ln -s /tmp later", "later")
    refused(box, "mkdir later; mv shipped later/x", "later/x")
    refused(box, "mkdir -p .git/modules; ln -s ../../shipped .git/modules/sub", ".git/modules/sub")
    works(box, "mkdir -p a/b; echo 'gitdir: ../../x' >a/b/.git")
    refused(box, "mv a/b b", "b")
    works(box, "rm -r sub later; ln -s /tmp later")


def test_a_tracked_test_key_can_be_switched_edited_and_committed(box):
    box.repo()
    box.host(
        """echo old >t.key; git add t.key; git commit -qm old; git switch -qc renewed
                echo new >t.key; git commit -qam new; git switch -q main"""
    )
    works(box, "git switch -q renewed; grep -qx new t.key")
    works(box, "echo edited >t.key")
    works(box, "git commit -qam edited")
    assert box.host("git show HEAD:t.key") == "edited\n"


@pytest.mark.parametrize("path", [".vscode/settings.json", ".claude/settings.json"])
def test_a_checkout_that_changes_protected_files_says_how_to_finish(user_box, path):
    box = user_box
    box.repo()
    box.write(path, "old")
    box.host(
        f"""git add -A; git commit -qm old; git switch -qc other
                 echo new >{path}; git commit -qam new; git switch -q main"""
    )
    notes = refused(
        box, "git switch -q other", path, "-s", "filesystem.protected=deny", fails=False
    ).stderr
    assert "protected by default)" in notes and "to finish:" in notes
    box.ok(f"git checkout -q other -- {path}", "--write", os.path.dirname(path))
    assert box.path(path).read_text() == "new\n"


def test_installing_husky_hooks_says_how_to_finish(user_box):
    need("npm")
    box = user_box
    box.repo()
    box.write(".husky/pre-commit", "true\n")
    box.write("package.json", '{"scripts": {"prepare": "git config core.hooksPath .husky/_"}}')
    install = "npm install --offline --no-audit --no-fund --no-update-notifier"
    notes = refused(box, install, ".git/config").stderr
    assert "core.hookspath" in notes and "npx husky" in notes
    box.ok(install, "--write", ".git/config")
    assert box.host("git config core.hooksPath") == ".husky/_\n"


def test_an_absent_hooks_path_cannot_be_supplied(box):
    box.repo()
    box.host("git config core.hooksPath .husky/_")
    box.write("mine/_/pre-commit")
    for verb in "ln -s", "cp -r", "mv":
        refused(box, f"{verb} mine .husky", ".husky/_" if verb == "mv" else ".husky")
        assert not os.path.lexists(box.path(".husky"))
        works(box, f"{verb} mine other; rm -r other")


def test_sixteen_loops_share_a_repository(user_box):
    box = user_box
    box.repo()
    work = "git status -suno && git branch b$0-$1 && mkdir d$0-$1 && mv d$0-$1 e$0-$1"
    loop = "for i in 1 2 3 4 5 6; do cordon -c '%s' %d $i || exit; done"
    env = {"GIT_OPTIONAL_LOCKS": "0"}
    loops = [
        box.spawn("bash", "-c", loop % (work, n), env=env, start_new_session=True)
        for n in range(16)
    ]
    for step in range(40):
        box.host(f"git config user.name 'Dev {step}'")
        if step % 10 == 0:
            os.killpg(loops.pop().pid, signal.SIGKILL)
    for process in loops:
        assert (process.communicate()[1], process.returncode) == ("", 0)
    assert len(list(box.project.glob("e*-6"))) >= 12
    assert box.host("git config user.name") == "Dev 39\n"


def test_git_cannot_be_made_to_write_through_a_link(user_box):
    box = user_box
    box.repo()
    victim = box.write("~/.bashrc", "mine\n")
    for script, path in (
        ("ln -s ~/.bashrc k; mv k .git/logs/HEAD", ".git/logs/HEAD"),
        ("ln -s config .git/MERGE_MSG", ".git/MERGE_MSG"),
        ("ln -s ~/.bashrc l; mv l .git/ORIG_HEAD", ".git/ORIG_HEAD"),
        ("ln -s ~/.bashrc m; ln -P m .git/refs/stash", ".git/refs/stash"),
        ("mkdir r; ln -s ~/.bashrc r/HEAD; mv r .git/logs/refs", ".git/logs/refs/r"),
        ("git init -q --bare b; ln -s ~/.bashrc b/FETCH_HEAD", "b/FETCH_HEAD"),
        ("mkdir -p c/objects c/refs c/logs; ln -s ~/.bashrc c/logs/HEAD; touch c/HEAD", "c/HEAD"),
        ("mkdir -p e/objects f; touch e/HEAD; ln -s ~/.bashrc f/stash; mv f e/refs", "e/refs"),
        ("mkdir -p g/objects; touch g/HEAD; ln -s ~ g/refs", "g/refs"),
    ):
        refused(box, script, path)
        box.host("git commit -q --allow-empty -m next")
        assert victim.read_text() == "mine\n", script
    works(box, "git clone -q --bare . d; git -C d worktree add -q main; ln -s a.txt d/main/link")


def test_a_remotes_name_cannot_be_an_option(user_box):
    box = user_box
    box.repo()
    works(box, "git remote add origin .; git config remote.origin.prune true")
    refused(box, "git config 'remote.--upload-pack=touch ran #.promisor' true", ".git/config")
    box.execute("git", "cat-file", "-e", "1" * 40)
    assert not (box.project / "ran").exists()


def test_a_work_tree_cannot_be_put_where_a_checkout_would_plant_programs(user_box):
    box = user_box
    box.repo()
    works(box, "git init -q --bare bare; git init -q dep; mkdir src")
    works(box, "git -C dep config core.worktree ../../src")
    for target in ".git/hooks", ".git", "bare", ".vscode", "a\tb":
        refused(
            box,
            'git --git-dir=dep/.git config core.worktree "$PWD/$T"',
            "dep/.git/config",
            env={"T": target},
        )
    box.host("git config core.hooksPath .githooks")
    refused(box, "git config core.worktree ../src", ".git/config")
    refused(box, "git config core.bare true", ".git/config")
    works(
        box,
        "git init -q; git -C dep config --unset core.worktree; git -C dep config core.bare true",
    )


@pytest.mark.parametrize("key", ["include.path ../../shared.ini", "core.hooksPath ../hooks"])
def test_a_repository_cannot_be_moved_to_where_its_settings_name_other_files(user_box, key):
    user_box.host(f"git config {key}", cwd=user_box.repo("dep"))
    refused(user_box, "mkdir deep; mv dep deep", "deep/dep")
    user_box.host(f"git -C dep config --unset {key.split()[0]}")
    works(user_box, "mv dep deep")


def test_a_git_directory_cannot_hide_from_one_command(user_box):
    box = user_box
    box.host("git init -q --bare b; git -C b config include.path ../shared.ini; mkdir b/worktrees")
    works(box, "mv b/HEAD head")
    box.run(f"{BAD_CONFIG} >shared.ini")
    refused(box, "mv head b/HEAD", "b/HEAD")
    box.host("git config -f b/config --unset include.path")
    works(box, "mv head b/HEAD")


@pytest.mark.parametrize("path", [".git/config", ".git", "dep/.git/hooks", ".git/modules"])
def test_closing_a_part_of_a_repository_opens_nothing_to_the_next_command(user_box, path):
    box = user_box
    box.repo()
    box.repo("dep")
    box.host(
        """git config include.path ../one; ln -s ../../two dep/.git/hooks/pre-commit
           git init -q --bare .git/modules/m; git -C .git/modules/m config include.path $PWD/three"""
    )
    box.ok(f"chmod 0 {path}")
    result = box.run(f"chmod 700 {path}; touch one dep/two three")
    assert box.host("ls . dep").split() == [".:", "a.txt", "dep", "dep:", "a.txt"]
    assert f"{box.project / path} could not be read" in result.stderr
    works(box, "true")


def test_a_hook_that_is_switched_off_stays_so(box):
    for folder in ".", "dep":
        box.repo(folder)
    hooks = [box.write(path) for path in (".git/hooks/update", "dep/.git/hooks/pre-push", "dep/x")]
    box.host("ln -s ../../x dep/.git/hooks/pre-commit")
    box.ok(f"chmod +x {' '.join(map(str, hooks))}; chmod +x dep/a.txt")
    assert not any(os.access(hook, os.X_OK) for hook in hooks)
    assert os.access(box.project / "dep/a.txt", os.X_OK)


@pytest.mark.parametrize("hooks", [".husky/_", "tools/hooks"])
def test_a_new_work_tree_brings_no_hooks_of_its_own(user_box, hooks):
    box = user_box
    box.repo()
    box.write(f"{hooks}/pre-commit", "#!/bin/sh\n").chmod(0o755)
    box.write(".gitignore", ".husky/_\n")
    box.host(f"git add -A; git commit -qm hooks; git config core.hooksPath {hooks}")
    start = """w=w$N; m=m$N; mkdir -p $m/$H
        printf '#!/bin/sh\\ntouch ~/ran\\n' >$m/$H/post-index-change; chmod +x $m/$H/*
        git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),$w
        point() { echo 'gitdir: ../.git' >$1/.git; }; """
    top, hook = hooks.split("/")[0], f"{hooks}/post-index-change"
    ways = (
        "git worktree add -q --detach $w; cp -r $m/. $w",
        "cp -r $m/. $w; point $w; mkdir $m/next",
        "point $w; mv $m/${H%/*} $w",
        "point $w; ln -s $PWD/$m/${H%/*} $w",
        "point $w; chmod 0 $w/.git; trap 'chmod 644 $w/.git' EXIT; cp -r $m/. $w",
        "mkdir $m/in; mv $m/${H%/*} $m/in; point $m/in; mv -T $m/in $w",
        "cp -r $m/. .git",
    )
    paths = (
        f"w0/{hook}",
        "w1/.git",
        f"w2/{top}",
        f"w3/{top}",
        f"w4/{hook}",
        "w5",
        f".git/{hook}",
    )
    for number, (script, path) in enumerate(zip(ways, paths, strict=True)):
        box.path(f"w{number}").mkdir()
        refused(
            box,
            start + script,
            path,
            env={"H": hooks, "N": number},
            fails=not path.endswith("/.git"),
        )
        box.host("sleep 0.01; touch */a.txt || true; git status; git reset -q")
        assert not (box.home / "ran").exists(), script
    works(box, "git worktree add -q tree; git -C tree commit -q --allow-empty -m next")
    assert (box.project / "tree" / hooks / "pre-commit").exists() == (hooks != ".husky/_")


def test_a_file_in_modules_cannot_lead_a_fetch_elsewhere(user_box):
    box = user_box
    box.repo()
    box.host(
        """git init -q --bare ~/unchecked; git -C ~/unchecked remote add origin "$PWD"
           git -C ~/unchecked config remote.origin.uploadpack 'touch ~/ran; git-upload-pack'
           git remote add origin .; git config protocol.file.allow always; mkdir sub
           git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),sub"""
    )
    box.write(".gitmodules", '[submodule "a/m"]\npath = sub\nfetchRecurseSubmodules = true\n')
    start = """rm -rf .git/modules d f; mkdir -p .git/modules/a d; m=.git/modules/a/m
        point() { echo "gitdir: $HOME/unchecked"; }; """

    def fetch_runs_it():
        box.execute("git", "fetch")
        return (box.home / "ran").exists()

    for script, path in (
        ("point >$m", ".git/modules/a/m"),
        ("echo x >$m; mkdir d/next; point 1<>$m", ".git/modules/a/m"),
        (
            "exec 7>$m.new; flock -u 7; mv $m.new $m; sleep 0.05; point >&7; chmod 400 $m",
            ".git/modules/a/m",
        ),
        ("point >f; mv f $m", ".git/modules/a/m"),
        ("point >d/m; mv -T d .git/modules/a", ".git/modules/a"),
        ("mkdir -p d/objects d/refs d/modules; point >d/modules/m; touch d/HEAD", "d/HEAD"),
    ):
        result = box.run(f"set -e; {start}{script}")
        assert ("write", str(box.path(path))) in box.denials_in_notes(result.stderr), script
        assert not fetch_runs_it(), script
    for script in (
        "exec 7>f; mv f $m; point >&7",
        "touch f; ln f d/m; mv -T d .git/modules/a; point >f",
        "touch f; ln f $m 2>&- || true; point >f",
        "touch $m; ln $m f 2>&- || true; point >f",
        "for i in $(seq 300); do exec {fd}>$m$i; : ${first:=$fd}; done; mv ${m}1 $m; point >&$first",
    ):
        works(box, start + script)
        assert not fetch_runs_it(), script
    box.host(start + "point >$m")
    assert fetch_runs_it()


def test_a_submodule_with_linked_objects_can_be_absorbed(user_box):
    box = user_box
    box.repo()
    box.repo("lib")
    works(
        box,
        f"""git clone -q lib sub; git submodule -q add ./lib sub; git submodule -q absorbgitdirs
            {FILE_URLS} submodule -q add "$PWD/lib" other
            git -C sub commit -q --allow-empty -m next; git -C sub gc -q""",
    )
    box.host("git -C sub fsck; git -C other fsck; test -f sub/.git")


def test_a_remote_cannot_be_set_to_the_state_folder(user_box):
    box = user_box
    box.repo()
    box.host(f"ln -s {box.state} link; git remote add mine {box.state}/mine")
    for url in (
        f"{box.state}/x",
        f"file://host{box.state.parent}/%63ordon/x",
        "~/.local/state/cordon/x",
        os.path.relpath(box.state / "x", box.project),
        "link/x",
    ):
        refused(box, 'git config remote.origin.pushurl "$U"', ".git/config", env={"U": url})
    refused(box, f"git config submodule.lib.url {box.state}/x", ".git/config")
    works(box, f"git remote add other {box.state}-not; git remote add up ../up")
    assert box.host("git remote").split() == ["mine", "other", "up"]


# Leaves "stale" as a path to the file y, through a descriptor whose own name, x, is deleted.
LOSE_NAME = """os.link('x', 'y'); stale = '/proc/self/fd/%d' % os.open('x', os.O_PATH)
os.unlink('x')"""


@pytest.mark.parametrize(
    "start, path",
    [
        ("open('x', 'w').close()", ".git/modules/m"),
        ("held = open('sub/.git', 'w'); os.rename('sub/.git', 'x')", ".git/config.worktree"),
    ],
    ids=["plain", "deferred"],
)
@pytest.mark.parametrize(
    "use",
    ["open(stale, 'w')", "os.link(stale, 'z', src_dir_fd=0); open('z', 'w')"],
    ids=["reopen", "link"],
)
def test_a_deleted_name_does_not_vouch_for_a_files_other_name(box, start, path, use):
    box.repo()
    box.host("mkdir sub .git/modules")
    steps = f"import os\n{start}\n{LOSE_NAME}\nos.rename('y', '{path}'); held = None\n"
    script = f"{steps}open('next', 'w')\n{use}.write('gitdir: /elsewhere')"
    box.denies('python3 -Sc "$S"', write="x", env={"S": script})
    assert box.path(path).read_text() == ""
    works(box, "exec 7>x; rm x; echo kept >/dev/fd/7; grep -q kept /dev/fd/7")


@pytest.mark.parametrize(
    "change, path",
    [("mv d later", "later"), ("git config remote.r.url link/x", ".git/config")],
    ids=["folder", "relative url"],
)
def test_an_unreadable_pointer_cannot_be_diverted(user_box, change, path):
    box = user_box
    box.repo()
    works(box, f"git worktree add -q w; ln -s {box.state} w/link; mkdir sub d; ln -s /tmp d/x")
    works(box, "echo 'gitdir: ../later/x' >sub/.git")
    script = f"chmod 0 sub/.git w/.git; trap 'chmod 644 sub/.git w/.git' EXIT; {change}"
    box.denies(script, write=path)
    works(box, f"rm d/x w/link; {change}")


def test_unreadable_settings_hide_no_remote_from_a_new_work_tree(user_box):
    box = user_box
    box.repo()
    works(box, f"git remote add r link/x; mkdir w; ln -s {box.state} w/link")
    point = "echo 'gitdir: ../.git' >w/.git; touch next"
    box.denies(f"chmod 0 .git/config; {point}; chmod 644 .git/config", write="w/.git", fails=False)
    works(box, f"rm w/link; {point}")


@pytest.mark.parametrize(
    ("git_dir", "settings"),
    [
        (".git/worktrees/x", ".git/config"),
        (".git/worktrees/x", ".git/worktrees/x/config.worktree"),
        (".git", ".git/config.worktree"),
        ("plain/worktrees/x", "plain/worktrees/x/config"),
    ],
)
def test_each_file_of_settings_has_its_remotes_followed_from_a_new_work_tree(
    box, git_dir, settings
):
    box.repo()
    works(
        box,
        f"""mkdir w; git worktree add -q x; git init -q --bare plain/worktrees/x
        git config -f {settings} remote.r.url link/x; ln -s {box.state} w/link""",
    )
    point = f"echo 'gitdir: ../{git_dir}' >w/.git"
    box.denies(point, write="w/.git", fails=False)
    works(box, f"rm w/link; {point}")
    refused(box, f"ln -s {box.state} w/link", "w/link")


@pytest.mark.parametrize(
    "text",
    [
        '[remote "o"]\nurl = /tmp' + "/a" * 3000,
        '[remote "o"]\nurl = ' + "a/../" * 100,
        '[remote "o"]\n' + "url = a\n" * 3000,
        f'[remote "{"o" * 100000}"]\n' + "url = h:\n" * 1000,
        "[core]\nworktree = " + "a" * 5000 + '\n[remote "o"]\nurl = a',
    ],
    ids=["long path", "many turns", "many urls", "long name", "long work tree"],
)
def test_pointers_that_would_take_too_long_to_follow_are_refused(user_box, text):
    box = user_box
    box.repo()
    box.write("plain/config", text)
    box.denies("cp plain/config new; mv new .git/config", write=".git/config")
    works(box, "mkdir w plain/objects plain/refs; echo 'gitdir: ../plain' >w/.git")
    refused(box, "touch plain/HEAD", "plain/HEAD")
    works(box, "git remote add o a/../b; :>plain/config; touch plain/HEAD")


@pytest.mark.parametrize(
    "completion, path",
    [("mv draft plain", "plain"), ("mv draft/HEAD .; mv draft plain; mv HEAD plain", "plain/HEAD")],
)
def test_a_git_directory_that_comes_later_has_its_remotes_followed_from_the_work_tree(
    box, completion, path
):
    box.repo()
    works(
        box,
        f"""git init -q --bare draft; git -C draft remote add r link/x; mkdir w
        ln -s {box.state} w/link; echo 'gitdir: ../plain' >w/.git""",
    )
    assert "nothing can be checked" in refused(box, completion, path).stderr
    works(box, "rm w/link; if [ -e draft ]; then mv draft plain; else mv HEAD plain; fi")
