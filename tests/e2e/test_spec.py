"""Init knows the spec and nothing else, acts only on a whole one, and "show --spec" prints it."""

import json
import subprocess

import pytest

from harness import UNDER_PTRACE, succeeded
from processes import family, memory, read
from sessions import S, keeper

SECRETS = ["variable", "key", "dotenv", "npmrc", "upstream"]


def named(pids, name):
    (pid,) = [pid for pid in pids if read(pid, "cmdline") == f"{name}\0".encode()]
    return pid


def secrets_in(box, pid):
    with box.as_root():
        content = memory(pid)
    assert b"cordon" in content
    return {name for name in SECRETS if f"dummy-{name}-secret".encode() in content}


def test_no_secret_of_the_callers_is_in_the_memory_of_a_process_inside(box, where):
    box.repo()
    box.write("~/.ssh/id_ed25519", "dummy-key-secret")
    box.write(".env", "TOKEN=dummy-dotenv-secret\n")
    box.write("~/.npmrc", "//registry.example.test/:_authToken=dummy-npmrc-secret\n")
    upstream = ["--set", "network.upstream=http://dev:dummy-upstream-secret@127.0.0.1:3128"]
    env = {"GITHUB_TOKEN": "dummy-variable-secret"}
    command = box.start("echo; read -r", *where, *upstream, env=env, stdin=subprocess.PIPE)
    command.stdout.readline()

    inside = [named(family(command.pid), "cordon init")]
    if where:
        inside.append(named(family(keeper(box)), "cordon session"))
    for pid in inside:
        assert secrets_in(box, pid) == set()
        with box.as_root():
            assert read(pid, "environ") == b""
    assert secrets_in(box, command.pid) >= {"variable", "upstream"}


@pytest.mark.parametrize("offset", [1, 40, 1000, 9000])
def test_a_damaged_spec_stops_the_launch(user_box, where, offset):
    box = user_box
    box.env |= UNDER_PTRACE
    launch = [box.cordon_path, *where, "-c", "touch ran"]
    result = box.execute("probe-fault", "0", f"damage:{offset}", *launch, may_refuse=True)
    assert result.returncode == 125 and "cannot read the sandbox's spec" in result.stderr
    assert not (box.project / "ran").exists()
    succeeded(box.execute("probe-fault", "0", "none", *launch))
    assert (box.project / "ran").exists()


def test_a_spec_of_several_megabytes_arrives_whole(user_box):
    content = "0123456789abcdef" * 200_000
    user_box.write("~/large", content)
    assert user_box.ok("cat ~/large", "--set", "filesystem.private-copy=~/large") == content


def test_the_printed_spec_has_the_mounts_that_a_command_finds(box, where):
    box.repo()
    for path in ".vscode/tasks.json", "server.key", "~/.ssh/id_ed25519", "~/.cache/old":
        box.write(path)
    found = {line.split()[4] for line in box.ok("cat /proc/self/mountinfo", *where).splitlines()}
    spec = json.loads(succeeded(box.cordon("show", "--spec", "--json", *where)))
    kinds = {mount["path"]: mount["kind"] for mount in spec["mounts"]}
    in_home = {path for path in found if path.startswith(f"{box.home}/")}
    assert in_home == {path for path in kinds if path.startswith(f"{box.home}/")}
    for path, kind in {".": "writable", ".vscode": "protected", "server.key": "mask"}.items():
        assert kinds[str(box.project / path)] == kind
    assert spec["guarded"] == [{"access": "guarded", "path": str(box.project)}]
    writable = {row["path"] for row in spec["landlock"] if row["access"] == "write"}
    assert "/tmp" in writable and str(box.project) not in writable
    inside = set(box.ok("env -0", *where).split("\0"))
    assert {f"{row['name']}={row['value']}" for row in spec["environment"]} <= inside


def test_the_printed_spec_shows_no_secret_and_no_escape_sequence(user_box):
    user_box.write("\x1b[2J.key")
    options = ["--set", "environment.keep=GITHUB_TOKEN", "--allow-host", "site.test"]
    options += ["--set", "network.upstream=http://dev:dummy@127.0.0.1:3128"]
    env = {"GITHUB_TOKEN": "dummy", "NPM_TOKEN": "dummy"}
    for form in [], ["--json"]:
        text = succeeded(user_box.cordon("show", "--spec", *form, *options, env=env))
        assert "GITHUB_TOKEN" in text and "[2J.key" in text and "site.test" in text
        assert "dummy" not in text and "NPM_TOKEN" not in text and "\x1b" not in text
    user_box.refuses("show", "--spec", "--markdown", saying="--markdown")
    assert not (user_box.state / "sessions").exists()
    succeeded(user_box.cordon("show", "--spec", *S))
    assert not (user_box.state / "sessions").exists()
