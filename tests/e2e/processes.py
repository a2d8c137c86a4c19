"""Finding a test's own processes from outside the sandbox."""

import contextlib
import os
import signal
import uuid
from pathlib import Path


def marker():
    """A name for "exec -a" that no other process has."""
    return f"job-{uuid.uuid4().hex}"


def read(pid, name):
    try:
        return Path(f"/proc/{pid}/{name}").read_bytes()
    except OSError:
        return b""


def memory(pid):
    """All that a process has in readable mappings, but for a sanitizer's huge ones. Needs root."""
    parts = []
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as source:
        for line in read(pid, "maps").decode().splitlines():
            start, end = (int(address, 16) for address in line.split()[0].split("-"))
            if line.split()[1].startswith("r") and end - start <= 1 << 28 and start < 1 << 63:
                with contextlib.suppress(OSError):  # the kernel's own pages, such as [vvar]
                    parts.append(os.pread(source.fileno(), end - start, start))
    return b"".join(parts)


def pids():
    return [int(name) for name in os.listdir("/proc") if name.isdigit()]


def alive(name):
    """The processes whose argv[0] is name. A zombie has none."""
    return [pid for pid in pids() if read(pid, "cmdline").split(b"\0")[0] == name.encode()]


def status(pid):
    lines = read(pid, "status").decode(errors="replace").splitlines()
    return {key: value.strip() for key, _, value in (line.partition(":") for line in lines)}


def running(pid):
    return status(pid).get("State", "Z")[0] not in "ZX"


def family(*ancestors):
    """These processes and their living descendants."""
    parents = {pid: int(status(pid).get("PPid", 0)) for pid in pids()}
    found = list(ancestors)
    for member in found:
        found += [pid for pid, parent in parents.items() if parent == member and pid not in found]
    return [pid for pid in found if running(pid)]


def signal_all(pids, number):
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)


def end_others_in(network):
    """Kills what a test has left running in the network namespace that was made for it."""
    own = os.fstat(network)
    for pid in pids():
        with contextlib.suppress(OSError):
            if pid != os.getpid() and os.path.samestat(os.stat(f"/proc/{pid}/ns/net"), own):
                signal_all(family(pid), signal.SIGKILL)
