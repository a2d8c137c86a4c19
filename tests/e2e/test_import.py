"""cordon import: the profile must decide as the settings did, or say where it does not."""

import json

import pytest

from harness import succeeded

CLAUDE = {
    "model": "opus",
    "env": {"SERVICE_TOKEN": "dummy-secret"},
    "permissions": {
        "allow": ["Bash(npm test *)", "WebFetch(domain:docs.example.com)", "Edit(~/notes/**)"],
        "deny": ["Read(./secrets/**)", "Read(*.sqlite)", "Edit(/go.sum)", "Read(//opt/private)"],
        "additionalDirectories": ["../lib"],
    },
    "sandbox": {
        "enabled": True,
        "failIfUnavailable": True,
        "excludedCommands": ["docker"],
        "filesystem": {"allowWrite": ["~/out, put"], "denyWrite": ["build"]},
        "network": {"allowedDomains": ["*.example.org"], "deniedDomains": ["bad.example.org"]},
        "credentials": {"envVars": [{"name": "MY_HANDLE", "mode": "deny"}]},
        "futureSetting": 1,
    },
}


def imported(box, settings, file="~/settings.json"):
    text = settings if isinstance(settings, (str, bytes)) else json.dumps(settings)
    return box.cordon("import", box.write(file, text))


def judge(box, settings, **more):
    profile = box.write("~/imported.ini", succeeded(imported(box, settings, **more)))

    def allowed(access, target):
        result = box.cordon("-p", profile, "why", access, target)
        assert result.returncode in (0, 1), result.stderr
        return result.returncode == 0

    return allowed


def test_claudes_settings_decide_alike(user_box):
    home = user_box.home
    for name in "~/notes/a", "~/lib/a", "~/out, put/a":
        user_box.write(name)
    allowed = judge(user_box, CLAUDE)
    assert allowed("connect", "docs.example.com") and allowed("connect", "a.example.org")
    assert not allowed("connect", "bad.example.org") and not allowed("connect", "example.net")
    for path in home / "notes/a", home / "lib/a", home / "out, put/a", "sub/go.sum", "sub/build":
        assert allowed("write", path), path
    for path in "secrets/a/b", "deep/x.sqlite", "/opt/private/x":
        assert not allowed("read", path), path
    assert not allowed("write", "go.sum") and not allowed("write", "build/x")
    env = {"MY_HANDLE": "x"}
    assert user_box.ok("echo ${MY_HANDLE-none}", "-p", home / "imported.ini", env=env) == "none\n"


def test_each_setting_left_out_is_named(user_box):
    result = imported(user_box, CLAUDE)
    left = [line.split(": ")[2] for line in result.stderr.splitlines() if "not carried" in line]
    assert left == [
        "env",
        "model",
        "permissions.allow Bash(npm test *)",
        "sandbox.excludedCommands docker",
        "sandbox.futureSetting",
    ]
    assert all(name in result.stdout for name in left)
    assert "fail-if-unavailable = yes" in result.stdout
    assert "dummy-secret" not in result.stdout + result.stderr


def test_a_grant_that_lifts_a_builtin_is_named(user_box):
    lifting = [".git/hooks", ".vscode", "~/.aws/sso", f"{user_box.home}/.ssh"]
    settings = {
        "filesystem": {"allowWrite": [".", "~/.npm", "src/hooks", *lifting]},
        "permissions": {"allow": ["Read(**/*.pem)", "Read(.claude/**)", "Read(src/**)"]},
    }
    said = imported(user_box, settings).stderr.splitlines()
    named = {line.split()[4].removeprefix("./") for line in said if "widened" in line}
    assert named == {*lifting, "**/*.pem"}


def test_srts_settings_decide_alike(user_box):
    user_box.write("src/a")
    odd = [{"path": "[x]*", "literal": True}, "$HOME"]
    files = {"allowWrite": ["src/"], "denyRead": ["~", *odd], "allowRead": ["."]}
    allowed = judge(user_box, {"filesystem": files, "network": {"allowLocalPorts": [5432]}})
    assert allowed("write", "src/a") and not allowed("write", "other")
    assert allowed("read", "xy") and not allowed("read", "[x]*") and not allowed("read", "$HOME")
    assert not allowed("read", user_box.write("~/diary"))
    assert allowed("connect", "localhost:5432") and not allowed("connect", "localhost:22")
    assert judge(user_box, {"filesystem": {"allowWrite": ["."]}})("write", "other")


def test_the_users_own_settings_start_beside_the_file(user_box):
    settings = {"permissions": {"deny": ["Read(/notes)"]}}
    allowed = judge(user_box, settings, file="~/.claude/settings.json")
    assert allowed("read", "notes") and not allowed("read", user_box.home / ".claude/notes")


def test_no_value_becomes_a_line_of_its_own(user_box):
    evil = "x\n[network]\nallow = evil.test"
    files = {"denyRead": [evil, "data"], "allowRead": ["data/open"]}
    settings = {evil: 1, "filesystem": files, "network": {"allowedDomains": [evil]}}
    assert imported(user_box, settings).stderr.count("not carried over") == 4
    assert not judge(user_box, settings)("connect", "evil.test")


def test_the_form_of_the_file_does_not_matter(user_box):
    expected = succeeded(imported(user_box, CLAUDE))
    pretty = json.dumps(CLAUDE, indent="\t", sort_keys=True)
    for text in "\ufeff" + pretty, pretty.replace("\n", "\r\n"), f"// mine\n{pretty} /* end */":
        assert succeeded(imported(user_box, text)) == expected
    assert succeeded(user_box.cordon("import", "-", input=pretty)) == expected


@pytest.mark.parametrize(
    "text, cause",
    [
        ("", "empty"),
        ('{\n"a": 1,\n}', "line 3: JSON allows no comma"),
        ('{"network": {"httpProxyPort": "80"}}', "must be a number"),
        ('{\n\u00a0"a": 1}', "only plain spaces"),
        ("{\u201ca\u201d: 1}", "plain double quotes"),
        ("{'a': 1}", "plain double quotes"),
        ("```json\n{}\n```", "Markdown fence"),
        ('{"caf\xe9": 1}'.encode("latin-1"), "save the file as UTF-8"),
        ("[]", "not a JSON object"),
        ("{}".encode("utf-16"), "UTF-16"),
        ('{"network": {}, "network": {}}', "duplicate"),
        ('{"filesystem": {"denyRead": "x"}}', '"filesystem.denyRead" must be a list'),
        ('{"permissions": {"deny": [1]}}', "permissions.deny"),
    ],
)
def test_a_bad_file_gives_no_profile(user_box, text, cause):
    file = user_box.write("~/settings.json", text)
    assert user_box.refuses("import", file, saying=cause).stdout == ""


@pytest.mark.parametrize("denied", ["{home}", "{home}/", "/{home}/**", "{home}/..", "~/*", "/"])
def test_a_deny_around_the_project_gives_a_profile_that_launches(box, denied):
    box.write("own", "open")
    diary = box.write("~/diary", "dummy")
    result = imported(box, {"filesystem": {"denyRead": [denied.format(home=box.home)]}})
    assert "became outside = system" in result.stderr
    profile = box.write("~/imported.ini", result.stdout)
    assert box.run(f"cat own {diary}", "-p", profile).stdout == "open"
    assert box.ok(f"cat own {diary}") == "opendummy"


def test_every_value_is_one_that_a_launch_accepts(user_box):
    paths = ["a{b}", "'q", "a\\b", "*/../x", "."]
    settings = {
        "filesystem": {"denyRead": paths, "allowWrite": []},
        "network": {"allowUnixSockets": ["~x"]},
        "credentials": {"envVars": [{"name": "A B", "mode": "deny"}]},
    }
    result = imported(user_box, settings)
    assert result.stderr.count("is no valid rule") == 3 and "project = none" in result.stdout
    assert user_box.ok("echo ran", "-p", user_box.write("~/i.ini", result.stdout)) == "ran\n"


def test_a_write_to_a_cache_leaves_the_hosts_copy_alone(box):
    cached = box.write("~/.cache/tool/f", "host\n")
    result = imported(box, {"filesystem": {"allowWrite": [".", "~/.cache", "~/.npm/_logs"]}})
    assert "changed: write = ~/.cache " in result.stderr and "cache = ~/.cache\n" in result.stdout
    profile = box.write("~/imported.ini", result.stdout)
    assert box.ok(f"echo new >>{cached} && cat {cached}", "-p", profile) == "host\nnew\n"
    assert cached.read_text() == "host\n"


def test_each_rule_that_widens_or_slows_is_named(user_box):
    settings = {
        "filesystem": {"allowWrite": [".", "src", "~/notes"]},
        "network": {"allowedDomains": ["*", "a.test"], "allowUnixSockets": ["/run/docker.sock"]},
        "permissions": {"deny": ["Read(//**/.env)", "Edit(~/**/x)", "Read(**/y)", "Read(~/a/*)"]},
    }
    said = [line.split() for line in imported(user_box, settings).stderr.splitlines()]
    assert {words[4] for words in said if words[1] == "slow:"} == {"/**/.env", "~/**/x"}
    widened = {words[4] for words in said if words[1] == "widened:"}
    assert widened == {"~/notes", "*", "/run/docker.sock"}
