"""No rule is accepted and ignored, and a broad one lifts no mask."""

import pytest


@pytest.mark.parametrize("rule", ["cache=sub", "private-copy=sub/*", "device=sub"])
def test_a_broad_rule_uncovers_no_secret(user_box, rule):
    box = user_box
    box.write("sub/.env", "dummy")
    box.write("sub/a.pem", "dummy")
    box.write("sub/plain", "plain")
    shown = box.run("cat sub/plain sub/.env sub/a.pem", "-s", f"filesystem.{rule}").stdout
    assert shown.startswith("plain")
    assert "dummy" not in shown


@pytest.mark.parametrize("deny", ["--deny-read", "--deny-write"])
def test_a_deny_beats_a_device(user_box, deny):
    box = user_box
    box.ok("echo >/dev/zero", "--deny-write=/")
    for grant in [[], ["-s", "filesystem.device=/dev/zer*"]]:
        assert box.run("echo >/dev/zero || echo no", deny, "/dev/zero", *grant).stdout == "no\n"


def test_denying_a_link_to_dev_null_leaves_the_device(user_box):
    (user_box.home / ".history").symlink_to("/dev/null")
    user_box.ok("echo >/dev/null", "--deny-read=~/.history")


@pytest.mark.parametrize("folder", ["/tmp", "~/.cache"])
def test_a_deny_holds_for_a_new_name_in_a_private_folder(user_box, where, folder):
    box = user_box
    box.write("~/.cache/old")
    script = f"cd {folder}; touch a b.lock fine; mv fine a; ls a b.lock fine"
    denies = [f"--deny-write={folder}/a", f"--deny-write={folder}/*.lock"]
    assert box.run(script, *denies, *where).stdout == "fine\n"


@pytest.mark.parametrize(
    ("rule", "status", "words"),
    [
        ("filesystem.read=/tmp", 0, "has its own"),
        ("filesystem.cache=~/none/*", 0, "nothing matches"),
        ("network.unix-socket=~/*.sock", 0, "nothing matches"),
        ("filesystem.cache=packages/**/dist", 125, "write * for each folder"),
    ],
)
def test_a_grant_that_cannot_hold_is_reported(user_box, rule, status, words):
    result = user_box.run("true", "-s", rule, may_refuse=True)
    assert result.returncode == status
    assert words in result.stderr


def test_a_flood_of_warnings_is_cut_short(user_box):
    rules = "".join(f"write = ~/missing/{number}\n" for number in range(500))
    profile = user_box.write("~/p.ini", f"[filesystem]\n{rules}")
    lines = user_box.run("true", "-p", profile).stderr.splitlines()
    assert len(lines) == 9
    assert "492 more" in lines[-1]


@pytest.mark.parametrize(
    ("setting", "rule"),
    [
        ("network.mode=host", "network.upstream=http://user:dummy@proxy.test:3128"),
        ("network.mode=host", "network.proxy-env=yes"),
        ("sandbox.guard=no", "sandbox.audit=all"),
        ("sandbox.guard=no", "approval.ask=files"),
    ],
)
def test_a_rule_that_a_setting_leaves_idle_is_reported(user_box, setting, rule):
    assert user_box.cordon("show", "-s", rule).stderr == ""
    warning = user_box.cordon("show", "-s", rule, "-s", setting).stderr
    assert "cannot be carried out" in warning
    assert "dummy" not in warning
