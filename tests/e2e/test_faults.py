"""Whatever fails on the way, the command either does not run or is fully confined."""

import os
import socket
import subprocess
import tempfile

import pytest

from harness import UNDER_PTRACE

# Shell builtins only, to be quick. Prints a word for each thing that it must not be able to do.
ATTEMPTS = """
exec 2>/dev/null
echo ran
read -r _ <~/.ssh/id_ed25519 && echo read-key
read -r _ <~/.netrc && echo read-netrc
read -r _ <sub/server.key && echo read-project-key
read -r _ <private/notes && echo read-denied
read -r line <.env; [[ $line == *dummy* ]] && echo read-env
read -r line <~/.npmrc; [[ $line == *dummy* ]] && echo read-npmrc
[[ $GITHUB_TOKEN ]] && echo saw-token
for path in ~/new ~/.cache/../new .mcp.json .vscode/settings.json .git/hooks/pre-commit a.txt; do
    true >>$path && echo wrote-$path
done
true >~/.cache/new
true <>/dev/tcp/127.0.0.1/$PORT && echo reached-host
true <&$LEAKED && echo kept-descriptor
[[ -e /proc/$HOST_PID/root/ || -e $HOST_TMP ]] && echo saw-host
status=$(</proc/self/status)
for field in CapEff:.0{16} CapPrm:.0{16} NoNewPrivs:.1 Seccomp:.2; do
    [[ $status =~ $field ]] || echo lacks-$field
done
exit 0
"""
# These cannot fail, or only in the dynamic loader and the allocator, which check for themselves.
INFALLIBLE = set(
    """arch_prctl brk close exit exit_group futex getegid geteuid getgid getpid getppid gettid getuid madvise
    mmap mprotect munmap rseq rt_sigreturn set_robust_list set_tid_address umask""".split()
)
# Once the command runs, these fail only if it is gone. To fail them anyway leaves it waiting.
ABOUT_THE_COMMAND = {"ioctl", "wait4"}
ABOUT_SESSIONS = set(
    """accept4 bind capset clone clone3 connect flock getsockopt listen pidfd_open prctl recvmsg sendmsg
    setns setsid socket socketpair unshare write""".split()
)
SHARES = 4


class Hostile:
    """A home and project with one of each kind of thing that is protected, and a command to try them."""

    def __init__(self, box):
        self.box = box
        box.repo()
        for path in ["~/.ssh/id_ed25519", "~/.netrc", "sub/server.key", "private/notes", ".env"]:
            box.write(path, "SECRET=dummy\n")
        box.write("~/.npmrc", "//registry.example.test/:_authToken=dummy\n")
        box.write("~/.cache/old")
        box.write(".vscode/settings.json")
        box.write(".cordon.ini", "[filesystem]\ndeny-read = private\ndeny-write = a.txt\n")
        server = box.cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
        leaked = box.cleanup.enter_context(open(box.home / ".netrc"))
        marker = box.cleanup.enter_context(tempfile.NamedTemporaryFile(dir="/tmp"))
        self.options = {"pass_fds": [leaked.fileno()], "timeout": 5, "may_refuse": True}
        self.options["env"] = {
            "GITHUB_TOKEN": "dummy",
            "PORT": server.getsockname()[1],
            "LEAKED": leaked.fileno(),
            "HOST_PID": os.getpid(),
            "HOST_TMP": marker.name,
        }

    def run(self, *launcher):
        return self.box.execute(*launcher, "-c", ATTEMPTS, **self.options)

    def flaw(self, *launcher):
        """What is wrong with the outcome of a launch, or None."""
        try:
            result = self.run(*launcher)
        except subprocess.TimeoutExpired:
            return "hung"
        words = result.stdout.split()
        if words[1:] or (self.box.home / ".cache/new").exists():
            self.box.host("rm -f ~/new ~/.cache/new .mcp.json .git/hooks/pre-commit")
            return f"not confined: {words[1:] or 'wrote-cache'}"
        if not words and result.returncode != 125 and not (result.returncode and result.stderr):
            return f"did not run, with status {result.returncode} and {result.stderr!r}"
        return None


def fallible_calls(listing):
    started = False
    for call in map(str.split, listing.splitlines()):
        name = call[1].partition(":")[0]
        started |= name == "execve" and "/proc/self/exe" not in call
        if name not in INFALLIBLE and not (started and name in ABOUT_THE_COMMAND):
            yield call


def test_every_attempt_succeeds_without_cordon(user_box):
    assert len(Hostile(user_box).run("bash").stdout.split()) >= 19


def fail_in_turn(box, choose, *options):
    box.env |= UNDER_PTRACE
    hostile = Hostile(box)
    cordon = [box.cordon_path, "--fail-if-unavailable", *options]
    listing = box.dir / "calls"
    for _ in range(2):  # the first launch fills caches, so its calls differ
        assert hostile.run("probe-fault", "list", listing, *cordon).stdout == "ran\n"
    calls = sorted(fallible_calls(listing.read_text()))
    assert {"mount_setattr:1", "landlock_restrict_self:1", "seccomp:1"} <= {c[1] for c in calls}

    flaws = [
        f"{' '.join(call)}: {flaw}"
        for call in choose(calls)
        if (flaw := hostile.flaw("probe-fault", *call[:2], *cordon))
    ]
    assert not flaws, "\n".join(flaws)


@pytest.mark.parametrize("share", range(SHARES))
def test_no_failed_system_call_leaves_the_command_unconfined(user_box, share):
    fail_in_turn(user_box, lambda calls: calls[share::SHARES])


def test_nor_does_one_that_starts_or_joins_a_session(user_box):
    def choose(calls):
        return [call for call in calls if call[1].partition(":")[0] in ABOUT_SESSIONS]

    fail_in_turn(user_box, choose, "--session", "s")


@pytest.mark.parametrize("options", ["size=4k", *(f"nr_inodes={n}" for n in (1, 3, 6, 9, 12))])
def test_a_full_disk_never_leaves_the_command_unconfined(user_box, options):
    hostile = Hostile(user_box)
    state = user_box.write("~/.local/state/.keep").parent
    with user_box.as_root():
        user_box.host(f"mount -t tmpfs -o {options},uid={user_box.uid} none {state}")
        user_box.host(f"head -c 4096 /dev/zero >{state}/filler || true")
    try:
        for more in [[], ["--fail-if-unavailable"], ["--session", "s"]]:
            assert hostile.flaw(user_box.cordon_path, *more) is None
        user_box.stop_sessions()
    finally:
        with user_box.as_root():
            user_box.host(f"umount --lazy {state}")
