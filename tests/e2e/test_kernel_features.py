"""Kernels that report a Landlock ABI, and lack a part of it. probe-lack fakes them from outside."""

import errno
import json
import socket

import pytest

from forge import BEARER, LOGGED_IN, Forge
from harness import UNDER_PTRACE, need, succeeded
from listeners import listen, was_called
from machine import landlock_abi, refusing
from options import LENIENT

LACKS = {
    "refer": f"fs={1 << 13}",
    "truncate": f"fs={1 << 14}",
    "unix": f"fs={1 << 16}",
    "read": f"fs={1 << 2}",
    "bind": "net=1",
    "connect": "net=2",
    "abstract": "scope=1",
    "signal": "scope=2",
    "killable wait": f"seccomp={1 << 5}",
}


def lacking(*names):
    variables = map("=".join, UNDER_PTRACE.items())
    return ["env", *variables, "probe-lack", *(LACKS[name] for name in names), "--"]


def connect(address):
    return f'python3 -Sc "import socket; socket.socket(socket.AF_UNIX).connect({address!r})"'


@pytest.mark.parametrize("name", ["truncate", "unix", "bind", "connect", "abstract", "signal"])
def test_a_launch_does_without_one_part_and_reports_the_abi(user_box, name):
    box = user_box
    report = box.dir / "report.json"
    script = "touch .mcp.json ~/outside; touch made"
    options = ["--fail-if-unavailable", "--report", report, "-c", script]
    succeeded(box.execute(*lacking(name), "cordon", *options))
    assert box.host("ls -A; ls ~") == "made\nproject\n"
    assert json.loads(report.read_text())["layers"]["landlock_abi"] == landlock_abi()


def test_cordons_own_commands_work_where_the_guard_refuses_openat2(box):
    host = [*lacking("truncate"), "cordon"]
    box.write("src/kept", "old\n")
    box.write(".cordon.ini", "[filesystem]\ndeny-read = *.secret\n")
    call = "import ctypes as c; c.CDLL(None, use_errno=1).syscall(437, 0, 0, 0, 0); print(c.get_errno())"
    script = f"python3 -Sc '{call}'; cordon check >&2 && rm -r src"
    assert succeeded(box.execute(*host, "-c", script)) == f"{errno.ENOSYS}\n"
    assert not box.path("src").exists()
    succeeded(box.execute(*host, "undo"))
    assert box.path("src/kept").read_text() == "old\n"


def test_the_proxy_and_the_gateway_do_without_them(user_box):
    Forge(user_box)
    host = lacking("unix", "bind", "signal")
    result = user_box.execute(*host, "cordon", "-c", f"{BEARER} https://site.test/user")
    assert (result.stdout, result.stderr) == (LOGGED_IN, "")


@pytest.mark.parametrize("name", ["refer", "read", "killable wait"])
def test_a_part_that_the_guard_needs_is_missed_aloud(user_box, name):
    box, host = user_box, lacking(name)
    result = box.execute(*host, "cordon", "-c", "touch ~/outside; mkdir a; touch b; ln b a")
    assert result.returncode == 0 and not (box.home / "outside").exists()
    assert "warning: running without" in result.stderr and "the guard" in result.stderr
    result = box.execute(*host, "cordon", "--fail-if-unavailable", "-c", ":", may_refuse=True)
    assert result.returncode == 125 and "the guard" in result.stderr


def test_without_the_right_for_sockets_the_hosts_are_masked(box):
    path = f"{box.project}/service.sock"
    server = listen(box, socket.AF_UNIX, path)
    cordon = [*lacking("unix"), "cordon"]
    assert box.execute(*cordon, "-c", connect(path)).returncode == 1 and not was_called(server)
    succeeded(box.execute(*cordon, "--set", f"network.unix-socket={path}", "-c", connect(path)))
    assert was_called(server)
    checks = json.loads(box.execute(*cordon, "doctor", "--json").stdout)["checks"]
    assert [check["status"] for check in checks if check["name"] == "host-sockets"] == ["limited"]


def test_without_the_right_to_truncate_the_guard_refuses_it(box):
    """Without namespaces, no read-only mount does so."""
    outside, inside = box.write("~/outside", "text"), box.write("inside", "text")
    cordon = [*refusing("namespaces"), *lacking("truncate"), "cordon", *LENIENT]
    box.execute(*cordon, "--", "perl", "-e", "truncate $_, 0 for @ARGV", outside, inside)
    assert (outside.read_text(), inside.read_text()) == ("text", "")


@pytest.mark.parametrize("name", ["abstract", "signal"])
def test_one_scope_holds_without_the_other(box, name):
    if landlock_abi() < 6:
        pytest.skip("this kernel's Landlock has no scopes")
    server = listen(box, socket.AF_UNIX, "\0service")
    victim = box.spawn("sleep", "60")
    script = f"{connect(chr(0) + 'service')}; kill {victim.pid}"
    cordon = [*refusing("namespaces"), *lacking(name), "cordon", *LENIENT]
    result = box.execute(*cordon, "-c", script)
    assert was_called(server) == (name == "abstract")
    if name == "signal":
        assert victim.wait(10) == -15
    else:
        assert result.returncode == 1 and victim.poll() is None


def test_a_read_rule_opens_no_socket_where_landlock_cannot_close_it(box):
    need("socat")
    path = box.write(f"/tmp/{box.dir.name}/file").with_name("socket")
    server = listen(box, socket.AF_UNIX, str(path))

    def connects(*rule):
        script = f"socat -u /dev/null UNIX-CONNECT:{path}"
        box.execute(*lacking("unix"), box.cordon_path, *rule, "-c", script)
        return was_called(server)

    assert connects("--set", f"network.unix-socket={path}")
    assert not connects("--read", path)
