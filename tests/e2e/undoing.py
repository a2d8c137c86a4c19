"""What the tests of undo share."""

import json
import os
import stat

from harness import succeeded


def tree(top):
    """Each path's mode, time and content. git sets its objects' times unseen, so they have none."""
    found = {}
    for folder, folders, files in os.walk(top):
        for path in [folder, *(os.path.join(folder, name) for name in folders + files)]:
            status = os.lstat(path)
            if stat.S_ISLNK(status.st_mode):
                content = os.readlink(path)
            elif stat.S_ISREG(status.st_mode) and os.access(path, os.R_OK):
                with open(path, "rb") as file:
                    content = file.read()
            else:
                content = None
            time = "/objects/" not in path and status.st_mtime_ns
            found[os.path.relpath(path, top)] = (status.st_mode, time, content)
    return found


def differences(found, expected):
    return sorted(
        path for path in found.keys() | expected.keys() if found.get(path) != expected.get(path)
    )


def runs(box, *args, **more):
    """The newest first."""
    return json.loads(succeeded(box.cordon("undo", "--list", "--json", *args, **more)))


def undo(box, *args, **more):
    """It must succeed; returns what it said."""
    result = box.cordon("undo", *args, **more)
    succeeded(result)
    return result.stderr


def store_bytes(box):
    return sum(path.lstat().st_blocks * 512 for path in (box.state / "undo").glob("*/**/*"))
