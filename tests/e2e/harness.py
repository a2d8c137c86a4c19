"""A scratch home and project, in network and mount namespaces of the test's own.

Started as root, a test becomes an ordinary user and keeps root as its saved id, which no child
inherits. Started as anyone else, the tests share one private network and those that need root skip.

Exit status 125 means that cordon did not start the command. A test of a denial would then pass
without having tried anything, so that status fails the test, whichever program reports it. A test
that expects it calls Box.refuses, or passes may_refuse=True.
"""

import contextlib
import ctypes
import errno
import fcntl
import json
import os
import pwd
import re
import shutil
import socket
import struct
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

import processes

TOP = Path(__file__).parents[2]
BUILD = Path(os.environ.get("CORDON_BUILD", TOP / "build"))
PRIVILEGED = os.geteuid() == 0
SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"
# Under emulation or a sanitizer, every wait is this many times longer.
PATIENCE = float(os.environ.get("CORDON_TEST_PATIENCE", "1"))
CLONE_FS, CLONE_NEWNS, CLONE_NEWUSER, CLONE_NEWNET = 0x200, 0x20000, 0x10000000, 0x40000000
REFUSED = 125
# For the environment of a cordon that is traced: the check for leaks cannot run under ptrace.
UNDER_PTRACE = {"ASAN_OPTIONS": "detect_leaks=0"}
DENIAL_NOTE = re.compile(
    r"cordon: denied (read|write|connect) (.+?)(?: and \d+ more)?(?: \(.*|; to allow: .*)?$", re.M
)

libc = ctypes.CDLL(None, use_errno=True)


def checked(result):
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def new_network():
    checked(libc.unshare(CLONE_NEWNET))
    with socket.socket() as control:
        fcntl.ioctl(control, 0x8914, struct.pack("16sH22x", b"lo", 0x1))  # SIOCSIFFLAGS, IFF_UP
    Path("/proc/sys/net/ipv4/ip_unprivileged_port_start").write_text("0")


def leave_host_network():
    if not PRIVILEGED:
        uid, gid = os.geteuid(), os.getegid()
        checked(libc.unshare(CLONE_NEWUSER))
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{uid} {uid} 1")
        Path("/proc/self/gid_map").write_text(f"{gid} {gid} 1")
    new_network()


def become(uid, gid):
    os.setresuid(0, 0, 0)
    os.setresgid(gid, gid, gid)
    os.setgroups([])
    os.setresuid(uid, uid, 0)
    libc.prctl(4, 1, 0, 0, 0)  # PR_SET_DUMPABLE, which a change of ids clears


def remove(path):
    if not PRIVILEGED:
        subprocess.run(["chmod", "-R", "u+rwX", path], check=False, capture_output=True)
    subprocess.run(["rm", "-rf", "--one-file-system", path], check=False, capture_output=True)


def listed_programs():
    """Maps each name in .ci/programs.txt to its source."""
    lines = (TOP / ".ci/programs.txt").read_text().splitlines()
    return dict(line.split()[:2] for line in lines if line and not line.startswith("#"))


SOURCES = listed_programs()


def installed(name):
    """The folder in which ./dev test has installed a program of .ci/programs.txt."""
    prefix = BUILD.parent / "programs" / name
    if (prefix / "complete").exists():
        return prefix.resolve()
    if SOURCES[name] == "npm":
        pytest.skip(f"{name} is not installed")
    pytest.skip("a program from conda-forge is not installed; ./dev test needs micromamba for that")


def need(*programs):
    """Skips the test without them. Puts those of .ci/programs.txt first on the open box's PATH."""
    for program in programs:
        if program in SOURCES:
            Box.current.add_program(program)
        elif not shutil.which(program, path=SYSTEM_PATH):
            pytest.skip(f"{program} is not installed")


def wait_until(condition, seconds=10):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + seconds * PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)
    return value


def check_started(argv, status, stderr):
    # Not an assert: pytest.raises(AssertionError) and "except Exception" must not swallow it.
    if status == REFUSED:
        pytest.fail(f"unexpected exit {REFUSED} from {list(map(str, argv))}\n{stderr or ''}")


class Process(subprocess.Popen):
    """Fails the test on exit 125: when the test waits for it, or else when it is killed."""

    may_refuse = False

    def wait(self, timeout=None):
        status = super().wait(timeout)
        if status == REFUSED and not self.may_refuse:
            self.may_refuse = True  # to report it only once
            check_started(self.args, status, self.unread_stderr())
        return status

    def __exit__(self, *failure):
        self.kill()
        try:
            self.wait()  # before the pipes are closed, so that a failure can show stderr
        finally:
            super().__exit__(*failure)

    def unread_stderr(self):
        if not self.stderr or self.stderr.closed:
            return ""
        os.set_blocking(self.stderr.fileno(), False)
        with contextlib.suppress(BlockingIOError):
            return os.read(self.stderr.fileno(), 65536).decode(errors="replace")


def noted_denials(text):
    """The (operation, target) of each of cordon's denial notes in the text, as it spells them."""
    return DENIAL_NOTE.findall(text)


def snapshot(path):
    """What a refused write must leave as it was: the type, mode and content of a file or tree."""
    try:
        mode = path.lstat().st_mode
        if path.is_symlink():
            return mode, os.readlink(path)
        if path.is_dir():
            return mode, {entry.name: snapshot(entry) for entry in path.iterdir()}
        return mode, path.read_bytes() if path.is_file() else None
    except OSError as error:
        return errno.ENOENT if error.errno == errno.ENOTDIR else error.errno


class Box:
    """dir holds home, which holds project. Keyword arguments go to subprocess; env adds to self.env."""

    current: "Box"  # the one that was opened last

    def __init__(self, scratch, who):
        self.who = who
        self.bin = scratch / "bin"
        self.cordon_path = str(self.bin / "cordon")
        self.dir = Path(tempfile.mkdtemp(dir=scratch))
        self.home = self.dir / "home"
        self.project = self.home / "project"
        self.state = self.home / ".local/state/cordon"
        self.env = {"HOME": str(self.home), "PATH": f"{self.bin}:{SYSTEM_PATH}", "LANG": "C.UTF-8"}
        self.env |= {k: v for k, v in os.environ.items() if k.endswith("SAN_OPTIONS")}
        self.cleanup = contextlib.ExitStack()
        self.uid, self.gid = os.geteuid(), os.getegid()

    def __enter__(self):
        Box.current = self
        self.cleanup.callback(remove, self.dir)
        if PRIVILEGED:
            self.isolate()
        self.project.mkdir(parents=True)
        self.cleanup.callback(self.stop_sessions)
        return self

    def __exit__(self, *failure):
        self.cleanup.close()

    def isolate(self):
        mounts = os.open("/proc/thread-self/ns/mnt", os.O_RDONLY)
        self.cleanup.callback(os.close, mounts)
        self.cleanup.callback(os.chdir, os.getcwd())
        self.cleanup.callback(lambda: checked(libc.setns(mounts, CLONE_NEWNS)))
        self.cleanup.callback(libc.unshare, CLONE_FS)  # setns() refuses while a thread shares it
        checked(libc.unshare(CLONE_NEWNS))
        checked(libc.mount(None, b"/", None, 0x4000 | 0x40000, None))  # MS_REC | MS_PRIVATE
        new_network()
        network = os.open("/proc/thread-self/ns/net", os.O_RDONLY)
        self.cleanup.callback(os.close, network)
        self.cleanup.callback(processes.end_others_in, network)
        self.cleanup.callback(become, 0, 0)
        if self.who == "user":
            user = pwd.getpwnam("daemon")
            self.uid, self.gid = user.pw_uid, user.pw_gid
        os.chown(self.dir, self.uid, self.gid)
        self.dir.chmod(0o755)
        become(self.uid, self.gid)

    @contextlib.contextmanager
    def as_root(self):
        """For set-up that needs root. Mounts and addresses made here end with the test."""
        if not PRIVILEGED:
            pytest.skip("the set-up needs root")
        become(0, 0)
        try:
            yield
        finally:
            become(self.uid, self.gid)

    def add_program(self, name):
        """The test's user may be unable to reach the build, so the scratch folder gets a copy."""
        if SOURCES[name] == "npm":
            need("node")
        copy = self.bin.parent / "programs" / name
        with self.as_root() if PRIVILEGED else contextlib.nullcontext():
            if not copy.exists():
                prefix = installed(name)
                copy.parent.mkdir(exist_ok=True)
                linked = ["-l"] if prefix.stat().st_dev == copy.parent.stat().st_dev else []
                subprocess.run(["cp", "-a", *linked, prefix, copy], check=True)
        self.env["PATH"] = f"{copy}/bin:{self.env['PATH']}"

    def session_names(self):
        listed = self.cordon("session", "list", "--json", cwd="/")
        return [session["name"] for session in json.loads(listed.stdout or "[]")]

    def stop_sessions(self):
        if (self.state / "sessions").is_dir():
            for name in self.session_names():
                for verb in ["reset", "stop"]:
                    done = self.cordon("session", verb, "--", name, cwd="/", may_refuse=True)
                    # An MCP server may be removing its session just now, which can fail any step.
                    if done.returncode == REFUSED and name in self.session_names():
                        check_started(done.args, done.returncode, done.stderr)

    def options(self, cwd=None, env=None, **more):
        if "input" not in more:
            more.setdefault("stdin", subprocess.DEVNULL)
        if more.setdefault("text", True):
            more.setdefault("errors", "surrogateescape")
        merged = {k: str(v) for k, v in (self.env | (env or {})).items() if v is not None}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return pipes | {"cwd": cwd or self.project, "env": merged} | more

    def execute(self, *argv, timeout=60, may_refuse=False, **more):
        """Runs a program outside the sandbox."""
        options = self.options(**more)
        result = subprocess.run(argv, timeout=timeout * PATIENCE, check=False, **options)
        if not may_refuse:
            check_started(argv, result.returncode, result.stderr)
        return result

    def spawn(self, *argv, may_refuse=False, **more):
        """Starts a program outside the sandbox; it is killed when the test ends."""
        process = self.cleanup.enter_context(Process(argv, **self.options(**more)))
        process.may_refuse = may_refuse
        return process

    def host(self, script, **more):
        """Runs shell outside the sandbox. It must succeed; returns its output."""
        return succeeded(self.execute("bash", "-ec", script, **more))

    def cordon(self, *args, **more):
        return self.execute(self.cordon_path, *args, **more)

    def run(self, script, *args, **more):
        """cordon ARGS -c SCRIPT"""
        return self.cordon(*args, "-c", script, **more)

    def ok(self, script, *args, **more):
        """The same. It must succeed; returns its output."""
        return succeeded(self.run(script, *args, **more))

    def start(self, script, *args, **more):
        return self.spawn(self.cordon_path, *args, "-c", script, **more)

    def refuses(self, *args, saying, **more):
        """cordon ARGS must exit 125 with a message that contains saying. Returns the result."""
        result = self.cordon(*args, may_refuse=True, **more)
        assert result.returncode == REFUSED, f"exit {result.returncode}\n{result.stderr}"
        assert str(saying) in result.stderr, result.stderr
        return result

    def denies(self, script, *args, read=None, write=None, connect=None, fails=True, **more):
        """cordon ARGS -c SCRIPT must be denied the one path or HOST[:PORT] given. Returns the result.

        cordon's notes or its log must name exactly that target. The script must fail, unless fails
        is False. Seen from outside, a path to write must be as it was before, and the content of a
        file to read must not be in the output. Paths are spelled as for path().
        """
        given = {"read": read, "write": write, "connect": connect}
        ((op, target),) = [(op, target) for op, target in given.items() if target is not None]
        before = None if connect else snapshot(self.path(target))
        result = self.run(script, *args, **more)
        context = f"{script}\nexit {result.returncode}\n{result.stderr}"
        wanted = (op, target if connect else str(self.path(target)))
        if wanted not in self.denials_in_notes(result.stderr):
            logged = self.denials_in_log(*args, cwd=more.get("cwd"), env=more.get("env"))
            assert wanted in logged, f"no denial to {op} {target}, only {logged}: {context}"
        assert result.returncode != 0 or not fails, f"the script did not fail: {context}"
        if write:
            assert snapshot(self.path(target)) == before, f"{target} has changed: {context}"
        if read and isinstance(before, tuple) and isinstance(before[1], bytes):
            content = os.fsdecode(before[1]).strip()
            assert not content or content not in result.stdout, f"{target} was read: {context}"
        return result

    def denials_in_notes(self, text):
        notes = noted_denials(text)
        return [(op, name if op == "connect" else str(self.path(name))) for op, name in notes]

    def denials_in_log(self, *args, **more):
        """Those of the last command. The notes show only a few, and merge those with one remedy."""
        root = args[args.index("--root") :][:2] if "--root" in args else ()
        listed = self.cordon(*root, "log", "--json", "--last", "--denied", **more)
        found = []
        for record in map(json.loads, listed.stdout.split("\n")[:-1]):
            op = record["op"] if record["op"] in ("read", "connect") else "write"
            port = "" if record.get("port") in (None, 0, 80, 443) else f":{record['port']}"
            found.append((op, record["target"] + port))
        return found

    def path(self, path):
        """A relative path starts at the project, or with ~/ at the home."""
        path = str(path)
        return self.home / path[2:] if path.startswith("~/") else self.project / path

    def write(self, path, text=""):
        """Makes a file and its folders."""
        target = self.path(path)
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(text if isinstance(text, bytes) else text.encode())
        return target

    def repo(self, path="."):
        """Makes a repository on branch main with a.txt in one commit."""
        self.write("~/.gitconfig", "[user]\nname = Dev\nemail = dev@example.test\n")
        folder = self.write(Path(path) / "a.txt", "one\n").parent
        self.host("git init -qb main && git add a.txt && git commit -qm first", cwd=folder)
        return folder


def succeeded(result):
    assert result.returncode == 0, f"exit {result.returncode}\n{result.stdout}{result.stderr}"
    return result.stdout


def output(*argv, **more):
    return succeeded(subprocess.run(argv, capture_output=True, text=True, check=False, **more))
