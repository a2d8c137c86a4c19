"""What the agents' presets open, seen with a shell. tests/agents runs the real programs."""

import pytest

from harness import succeeded

# The folder, and in it a login, a record, and a file that a later run outside would obey.
AGENTS = {
    "claude": (".claude", ".credentials.json", "projects/a.jsonl", "settings.json"),
    "codex": (".codex", "auth.json", "history.jsonl", "config.toml"),
    "gemini": (".gemini", "oauth_creds.json", "tmp/a.jsonl", "settings.json"),
    "copilot": (".copilot", "config.json", "session-state/a/events.jsonl", "settings.json"),
    "pi": (".pi/agent", "auth.json", "sessions/a.jsonl", "settings.json"),
    "qwen": (".qwen", ".env", "projects/a.jsonl", "trustedFolders.json"),
}
VARIABLES = {
    "claude": "CLAUDE_CONFIG_DIR",
    "codex": "CODEX_HOME",
    "gemini": "GEMINI_CLI_HOME",
    "copilot": "COPILOT_HOME",
    "pi": "PI_CODING_AGENT_DIR",
    "qwen": "QWEN_HOME",
}
MORE_LOGINS = """.local/share/opencode/opencode.db .local/share/opencode/opencode.db-wal
    .pi/agent/mcp-auth.json .pi/agent/oauth.json .copilot/mcp-secrets/a .qwen/settings.json
    .qwen/extension-secrets-v1.json .qwen/mcp-oauth-tokens-v2.json""".split()


def check_folder(box, name, folder, **more):
    login, record, settings = (box.write(f"{folder}/{file}", "dummy") for file in AGENTS[name][1:])
    box.denies(f"cat {login}", read=login, **more)
    assert box.ok(f"cat {login} && echo more >{record}", "-p", name, **more) == "dummy"
    assert record.read_text() == "more\n"
    box.denies(f"echo >{settings}", "-p", name, write=settings, **more)


@pytest.mark.parametrize("name", AGENTS)
def test_a_preset_opens_the_login_and_the_records(box, name):
    check_folder(box, name, f"~/{AGENTS[name][0]}")


@pytest.mark.parametrize("name", AGENTS)
def test_a_preset_follows_its_agents_variable(box, name):
    folder, login = AGENTS[name][:2]
    usual = box.write(f"~/{folder}/{login}", "dummy-other-account")
    env = {VARIABLES[name]: f"{box.dir}/moved/"}
    check_folder(box, name, box.dir / "moved" / (folder if name == "gemini" else ""), env=env)
    box.denies(f"cat {usual}", "-p", name, read=usual, env=env)
    assert f"${VARIABLES[name]}/" in succeeded(box.cordon("-p", name, "show", env=env))


@pytest.mark.parametrize(
    "name, variable, path",
    [
        ("claude", "CLAUDE_CONFIG_DIR", ".claude.json"),
        ("opencode", "XDG_DATA_HOME", "opencode/auth.json"),
    ],
)
def test_a_private_copy_follows_the_variable(box, name, variable, path):
    file = box.write(f"~/moved/{path}", "dummy\n")
    env = {variable: box.home / "moved"}
    box.denies(f"cat {file}", read=file, env=env)
    assert box.ok(f"echo more >>{file} && cat {file}", "-p", name, env=env) == "dummy\nmore\n"
    assert file.read_text() == "dummy\n"


@pytest.mark.parametrize("value", ["", "relative"])
def test_a_variable_without_an_absolute_path_moves_nothing(user_box, value):
    check_folder(user_box, "codex", "~/.codex", env={"CODEX_HOME": value})


@pytest.mark.parametrize(
    "name, path",
    [
        ("opencode", "~/.local/share/opencode/auth.json"),
        ("copilot", "~/.copilot/config.json"),
        ("pi", "~/.pi/agent/auth.json"),
    ],
)
def test_a_login_that_holds_settings_is_a_copy(box, name, path):
    login = box.write(path, "dummy\n")
    assert box.ok(f"echo more >>{path} && cat {path}", "-p", name) == "dummy\nmore\n"
    assert login.read_text() == "dummy\n"


@pytest.mark.parametrize(
    "name, record, obeyed",
    [
        ("copilot", "~/.copilot/session-state/a/plan.md", "extensions"),
        ("qwen", "~/.qwen/tmp/a/logs.json", "scheduled_tasks.json"),
    ],
)
def test_nothing_to_run_is_left_among_the_records(box, name, record, obeyed):
    path = box.write(record).with_name(obeyed)
    box.denies(f"echo more >{record}; mkdir {path} || echo >{path}", "-p", name, write=path)
    assert box.path(record).read_text() == "more\n"


def test_the_agents_other_stores_of_tokens_are_masked(box):
    paths = " ".join(str(box.write(f"~/{path}", "dummy-secret\n")) for path in MORE_LOGINS)
    assert box.host(f"cat {paths}").count("dummy-secret") == len(MORE_LOGINS)
    box.write("~/.pi/agent/settings.json", "open")
    assert box.run(f"cat {paths} ~/.pi/agent/settings.json").stdout == "open"
