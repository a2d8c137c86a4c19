"""Each remedy is the narrowest rule with which the same command passes; else the note says what helps.

test_silent_denials.py does the same for masks, ports, sockets and variables.
"""

import os
import re
import socket

import pytest

from harness import need
from listeners import listen, was_called
from people import configure, hidden, notes, records, remedy_of, serve


def only_rule(box, script, *args, **more):
    """The failed script's notes offer one rule, with which it passes. Returns "key = value"."""
    result = box.run(script, *args, **more)
    offers = [note for note in notes(result) if "; to allow: " in note]
    assert result.returncode != 0 and len(offers) == 1, result.stderr
    box.ok(script, *args, *remedy_of(offers[0]), **more)
    return offers[0].split("] ")[-1]


@pytest.mark.parametrize(
    "script, rule, made",
    [
        ("echo x > ~/notes.txt", "write = ~/notes.txt", "~/notes.txt"),
        ("mkdir -p ~/out/a && echo x > ~/out/a/f", "write = ~/out", "~/out/a/f"),
        ("echo x > ~/.toolrc", "write = ~/.toolrc", "~/.toolrc"),
        ("echo x > ~/old/Cargo.lock", "write = ~/old/Cargo.lock", "~/old/Cargo.lock"),
        ("echo x > .vscode/tasks.json", "write = .vscode/tasks.json", ".vscode/tasks.json"),
        ("echo x > ~/.aws/credentials", "write = ~/.aws/credentials", "~/.aws/credentials"),
        ("echo x > ~/.aws/new", "write = ~/.aws", "~/.aws/new"),
    ],
)
def test_a_write_gets_the_rule_that_lets_it_reach_the_host(box, where, script, rule, made):
    for path in ("~/old/Cargo.toml", ".vscode/settings.json", "~/.aws/credentials"):
        box.write(path, "dummy")
    assert only_rule(box, script, *where) == rule
    assert box.path(made).read_text() == "x\n"


@pytest.mark.parametrize(
    "script, file",
    [
        ("sed -i s/one/two/ .vscode/settings.json", ".vscode/settings.json"),
        ("cd .vscode && sed -i s/one/two/ s*.json", ".vscode/settings.json"),
        ("f=~/list; echo two > $f.tmp && mv $f.tmp $f", "~/list"),
        ("git config --global alias.two log", "~/.gitconfig"),
    ],
)
def test_a_temporary_name_gets_the_rule_for_the_file_that_it_replaces(box, script, file):
    for path in (".vscode/settings.json", ".vscode/tasks.json", "~/list"):
        box.write(path, "one\n")
    assert only_rule(box, script) == f"write = {file}"
    assert "two" in box.path(file).read_text()


def test_a_letter_in_a_temporary_name_names_no_file(user_box):
    for name in ("a", "long"):
        user_box.write(f"~/docs/{name}")
    script = "echo x > ~/docs/sedaaaaaa && mv ~/docs/sedaaaaaa ~/docs/long"
    assert only_rule(user_box, script) == "write = ~/docs/long"


def test_a_rule_for_one_file_hides_no_denial_of_its_neighbour(box):
    paths = [box.write(f"~/docs/{name}", "one\n") for name in ("open", "closed")]
    script, rule = "sed -i s/one/two/ ~/docs/closed", ["-s", "filesystem.write=~/docs/open"]
    assert only_rule(box, script, *rule) == "write = ~/docs/closed"
    assert [path.read_text() for path in paths] == ["one\n", "two\n"]


def test_allow_last_takes_the_file_and_not_its_lock(user_box):
    paths = [user_box.write(f"~/docs/{name}", "one\n") for name in ("a", "b")]
    script = "sed -i s/one/two/ ~/docs/a; sed -i s/one/two/ ~/docs/b"
    assert user_box.run(script).returncode != 0
    assert user_box.cordon("allow", "--last", "--yes").returncode == 0
    user_box.ok(script)
    assert [path.read_text() for path in paths] == ["two\n"] * 2


@pytest.mark.parametrize("script", ["touch ~/_tmp_599", "mktemp -p ~", "mktemp -d -p ~"])
def test_a_temporary_name_alone_gets_no_rule(box, script):
    (note,) = notes(box.run(script))
    assert "to allow" not in note and "made in /tmp" in note
    box.ok(script.replace("~", "/tmp"))


@pytest.mark.parametrize(
    "script, folder",
    [
        ("mkdir -p ~/.config/tool && echo x > ~/.config/tool/rc", "~/.config/tool"),
        ("mkdir -p ~/.sometool/db && echo x > ~/.sometool/db/f", "~/.sometool"),
        ("sed -i s/one/two/ ~/.oldtool/sub/rc", "~/.oldtool"),
        ("mkdir -p ~/.local/lib/tool", "~/.local/lib"),
    ],
)
@pytest.mark.parametrize("has_config", [False, True])
def test_a_tools_folder_becomes_a_cache(box, script, folder, has_config):
    old = box.write("~/.oldtool/sub/rc", "one")
    if has_config:
        box.write("~/.config/other/rc")
    assert only_rule(box, script) == f"cache = {folder}"
    assert old.read_text() == "one" and box.path(folder).exists() == (folder == "~/.oldtool")


@pytest.mark.parametrize(
    "tool, setter, getter",
    [
        ("go", "env -w GOFLAGS=-x", "env GOFLAGS"),
        ("pnpm", "config set --global init-author-name x", "config get init-author-name"),
    ],
)
def test_a_tools_settings_go_to_a_cache(user_box, tool, setter, getter):
    need(tool)
    assert only_rule(user_box, f"{tool} {setter}") == f"cache = ~/.config/{tool}"
    rule = ["-s", f"filesystem.cache=~/.config/{tool}"]
    assert user_box.ok(f"{tool} {getter}", *rule).endswith("x\n")
    assert not user_box.path("~/.config").exists()


def test_what_the_user_cannot_write_outside_is_no_denial(user_box):
    library = user_box.write("~/lib/module.py").parent
    script = f"PYTHONPATH={library} python3 -c 'import module; exit(1)'"
    assert "__pycache__" in notes(user_box.run(script))[0]
    with user_box.as_root():
        os.chown(library, 0, 0)
    for failing in (script, "touch /_tmp_599", "echo x >> /etc/passwd", "mkdir /run/new"):
        result = user_box.run(failing)
        assert result.returncode != 0 and not notes(result)
        assert not records(user_box, "deny", "--last")


@pytest.mark.parametrize(
    "script",
    [
        "echo x > ~/.config/cordon/config.ini",
        "touch ~/.config/cordon/new.ini",
        "touch ~/.local/state/cordon/new",
        "ls ~/.local/state/cordon",
    ],
)
def test_cordons_own_folders_get_no_rule(box, script):
    configure(box, "")
    (note,) = notes(box.run(script))
    assert "cordon" in note[7:] and "to allow" not in note


@pytest.mark.parametrize("name, rule", [("meter", "device = /dev/meter"), ("kfd", "include = gpu")])
def test_a_device_of_the_host(user_box, name, rule):
    with user_box.as_root():
        user_box.host(
            "mkdir dev; mount -t tmpfs -o mode=755 tmpfs dev; mkdir dev/pts dev/shm;"
            "cp -a /dev/{null,zero,full,random,urandom,tty,ptmx,fd} dev;"
            f"mknod -m 666 dev/{name} c 1 3; mount --move dev /dev"
        )
    script = "python3 -c \"open('/dev/{}', 'rb+')\""
    assert only_rule(user_box, script.format(name)) == rule
    assert not notes(user_box.run(script.format("absent")))


def serve_as(box, *hosts):
    serve(box)
    configure(box, "".join(f"resolve = {host}=127.0.0.1\n" for host in hosts))


@pytest.mark.parametrize(
    "host, rule",
    [
        ("app.test", "allow = app.test"),
        ("pypi.org", "include = python"),
        ("github.com", "include = github"),
        ("storage.googleapis.com", "allow = storage.googleapis.com"),
        ("api.anthropic.com", "allow = api.anthropic.com"),
    ],
)
def test_a_host_gets_the_preset_that_is_made_for_it(box, where, host, rule):
    serve_as(box, host)
    assert only_rule(box, f"curl -sf http://{host}/", *where) == rule
    assert records(box, "deny")[0]["remedy"].endswith(rule)


def test_allow_last_offers_the_node_preset_for_npms_registry(user_box):
    need("npm")
    web = serve(user_box)
    user_box.write("~/.npmrc", "registry=http://app.test/\n")
    assert user_box.run(web.fetch).returncode != 0
    assert "include = node" in user_box.cordon("allow", "--last", "--yes").stdout
    user_box.ok(web.fetch)


@pytest.mark.parametrize(
    "has_agent, second",
    [(False, "filesystem.read=~/.ssh/config"), (True, "sandbox.include=ssh-agent")],
)
def test_an_ssh_alias_gets_the_rule_for_its_host(user_box, where, has_agent, second):
    need("ssh")
    if has_agent:
        user_box.env["SSH_AUTH_SOCK"] = str(user_box.home / "agent")
        listen(user_box, socket.AF_UNIX, user_box.env["SSH_AUTH_SOCK"])
    serve(user_box)
    server = listen(user_box, socket.AF_INET, ("127.0.0.1", 2222))
    settings = "Host other\n HostName other.test\nHost a work\n\tHostName app.test\n\tPort=2222\n"
    user_box.write("~/.ssh/config", settings)
    script = hidden(
        user_box,
        "test -e ~/.ssh/config && settings=~/.ssh/config;"  # ssh ignores $HOME
        "ssh -F ${settings:-none} -v -o ConnectTimeout=1 work 2>&1 | grep -q 'Connection established'",
    )
    found = [note for note in notes(user_box.run(script, *where)) if "; to allow: " in note]
    rules = [word for note in found for word in remedy_of(note)]
    assert set(rules[1::2]) == {second, "network.allow=app.test:2222"}
    assert not was_called(server)
    user_box.ok(script, *rules)


def test_an_ssh_alias_is_found_in_an_included_file(user_box):
    user_box.write("~/.ssh/config", "Include more/*\n")
    user_box.write("~/.ssh/more/a", "Host app.test-work\nHostName app.test\n")
    (note,) = notes(user_box.run("getent hosts app.test-work"))
    assert note.endswith("allow = app.test:22")
    (note,) = notes(user_box.run("getent hosts app.test-work", "--deny-read", "~/.ssh"))
    assert note.endswith("allow = app.test-work")


@pytest.mark.parametrize(
    "command",
    ["pull", "pull --no-rebase", "pull --rebase", "cherry-pick origin/main", "reset --hard @{u}"],
)
def test_the_advice_finishes_what_git_left_half_done(user_box, command):
    box = user_box
    box.write("~/up/.claude/settings.json", "1")
    upstream = box.repo("~/up")
    box.host("git add -A; git commit -qm one; git clone -q . ~/project", cwd=upstream)
    box.host("for f in a.txt new .claude/{new,settings.json}; do echo 2 > $f; done", cwd=upstream)
    box.host("git add -A; git commit -qm two", cwd=upstream)
    box.host("git fetch -q")
    if command != "pull":
        box.host("touch mine; git add mine; git commit -qm mine")
    advice = notes(box.run(f"git {command}", "-s", "filesystem.protected=deny"))[-1]
    assert f"repeat the {command.split()[0]}" in advice
    box.host(f"{re.search('`(.*?)`', advice)[1]}; git {command}")
    assert box.host("git status --porcelain; cat new .claude/settings.json") == "2\n2\n"
    assert box.path("mine").exists() == (command not in ("pull", "reset --hard @{u}"))


@pytest.mark.parametrize("command", ["rebase main", "rebase -f main~1"])
def test_the_advice_finishes_a_rebase_that_stopped_among_its_commits(user_box, command):
    box = user_box
    box.repo()
    box.write(".claude/settings.json", "1\n")
    box.host("git add -A; git commit -qm one; git branch topic; touch theirs")
    box.host("git add -A; git commit -qm theirs; git switch -q topic")
    # The last step undoes the protected change, so that git can check out the new base.
    for step in ("touch a", "echo 2 | tee new .claude/*", "echo 1 > .claude/settings.json"):
        box.host(f"{step}; git add -A; git commit -qm '{step}'")
    advice = notes(box.run(f"git {command}", "-s", "filesystem.protected=deny"))[-1]
    stash, resume = re.findall("`(.*?)`", advice)
    assert box.path(".git/rebase-merge").exists()
    box.host(f"{stash}; {resume}", env={"GIT_EDITOR": "true"})
    assert box.host("git status --porcelain; cat new .claude/settings.json") == "2\n1\n"
    assert box.host("git branch --show-current; git rev-list --count main..") == "topic\n3\n"


def test_a_hook_in_a_scratch_repository_is_told_where_it_may_be(box):
    script = "d=$(mktemp -d -p {}); git init -q $d && echo true > $d/.git/hooks/pre-commit"
    box.write("scratch/keep")
    advice = notes(box.run(script.format("scratch")))[-1]
    assert "make it in /tmp" in advice and advice.endswith("[filesystem] cache = scratch")
    box.ok(script.format("/tmp"))
    box.ok(script.format("scratch"), "-s", "filesystem.cache=scratch")
    assert not list(box.project.glob("scratch/*/.git/hooks/pre-commit"))
