"""The harness fails a test that would otherwise pass without having tried anything."""

import pytest

from harness import Box, need, wait_until
from processes import alive, marker
from sessions import S, end

BAD = "--no-such-option"
Failed = pytest.fail.Exception


@pytest.mark.parametrize(
    "launch",
    [
        lambda box, **more: box.run("true", BAD, **more),
        lambda box, **more: box.execute("bash", "-c", f"cd . && cordon {BAD}", **more),
        lambda box, **more: box.start("true", BAD, **more).wait(),
        lambda box, **more: box.start("true", BAD, **more).communicate(),
    ],
    ids=["run", "shell", "wait", "communicate"],
)
def test_exit_125_fails_a_test_that_does_not_expect_it(user_box, launch):
    with pytest.raises(Failed, match="unexpected exit 125"):
        launch(user_box)
    launch(user_box, may_refuse=True)


def test_exit_125_is_reported_at_the_end_if_the_test_never_waits(user_box):
    process = user_box.start("true", BAD)
    wait_until(process.poll)
    with pytest.raises(Failed, match=f"unknown option {BAD}"), process:
        pass


def test_a_refusal_needs_the_status_and_the_cause(user_box):
    user_box.refuses(BAD, saying="unknown option")
    with pytest.raises(AssertionError):
        user_box.refuses(BAD, saying="another cause")
    with pytest.raises(AssertionError):
        user_box.refuses("-c", "echo unknown option >&2; false", saying="unknown option")


def test_a_denial_is_found_in_the_notes_or_in_the_log(user_box):
    user_box.denies("touch .mcp.json", "-s", "sandbox.audit=off", write=".mcp.json")
    user_box.denies("touch ~/file", "-q", write="~/file")
    for options in [["-q"], ["-s", "sandbox.audit=off"]]:
        user_box.denies("getent hosts a.test", *options, connect="a.test")
    user_box.denies("touch .envrc; true", write=".envrc", fails=False)


@pytest.mark.parametrize(
    "script, target, complaint",
    [
        ("false", {"write": ".mcp.json"}, "no denial"),
        ("touch .envrc", {"write": ".mcp.json"}, "no denial"),
        ("touch .mcp.json", {"write": ".mcp"}, "no denial"),
        ("touch .mcp.json", {"read": ".mcp.json"}, "no denial"),
        ("touch .mcp.json; true", {"write": ".mcp.json"}, "did not fail"),
        ("echo >a; echo cordon: denied write a >&2; false", {"write": "a"}, "has changed"),
        ("cat a; echo cordon: denied read a >&2; false", {"read": "a"}, "was read"),
    ],
)
def test_nothing_else_passes_for_a_denial(user_box, script, target, complaint):
    user_box.write("a", "text\n")
    user_box.run("touch .mcp.json")  # an earlier command's denial must not count
    with pytest.raises(AssertionError, match=complaint):
        user_box.denies(script, **target)


@pytest.mark.parametrize("name", ["uv", "yarn"])
def test_a_listed_program_runs_inside(box, name):
    need(name)
    assert box.ok(f"{name} --version >/dev/null && command -v {name}").endswith(
        f"/programs/{name}/bin/{name}\n"
    )


@pytest.mark.parametrize("stopper", ["the harness", "a user"])
def test_a_session_may_go_while_another_waits_to_stop_it(user_box, stopper):
    user_box.ok("true", *S)
    end(user_box, "s")
    (lock,) = user_box.state.glob("sessions/*/change.lock")
    script = f"""echo; until grep -qe '-> FLOCK.*:{lock.stat().st_ino} ' /proc/locks; do
        sleep 0.01; done; rm -r {lock.parent}"""
    remover = user_box.spawn("flock", "--no-fork", lock, "bash", "-c", script)
    remover.stdout.readline()
    if stopper == "a user":
        user_box.refuses("session", "stop", "s", saying="session s has just been removed")
    user_box.stop_sessions()
    assert remover.wait(10) == 0


def test_a_session_that_cannot_be_stopped_fails_the_test(user_box):
    user_box.ok("true", *S)
    (lock,) = user_box.state.glob("sessions/*/change.lock")
    lock.chmod(0)
    with pytest.raises(Failed, match="cannot lock the session"):
        user_box.stop_sessions()
    lock.chmod(0o600)


def test_a_process_that_outlives_its_test_is_ended(root_box, scratch):
    others, left = marker(), marker()
    root_box.spawn("bash", "-c", f"exec -a {others} sleep 60")
    with Box(scratch, "user") as box:
        box.host(f"setsid -f bash -c 'exec -a {left} sleep 60' &>/dev/null")
        wait_until(lambda: alive(left) and alive(others))
    wait_until(lambda: not alive(left))
    assert alive(others)
