#include "launcher/profile/agent.h"

#include "base/cleanup.h"
#include "base/path.h"
#include "base/text.h"

static const struct agent_tool claude_tools[] = {
	{ "Bash", TOOL_SHELL, "command", false },
	{ "Monitor", TOOL_SHELL, "command", true },
	{ "PowerShell", TOOL_FOREIGN_SHELL, "command", false },
	{ "Read", TOOL_READ, "file_path", false },
	{ "Glob", TOOL_READ, "path", true },
	{ "Grep", TOOL_SEARCH, "path", true },
	{ "Write", TOOL_WRITE, "file_path", false },
	{ "Edit", TOOL_WRITE, "file_path", false },
	{ "MultiEdit", TOOL_WRITE, "file_path", false },
	{ "NotebookEdit", TOOL_WRITE, "notebook_path", false },
	{ 0 },
};

static const struct agent_tool codex_tools[] = {
	{ "Bash", TOOL_SHELL, "command", false },
	{ "view_image", TOOL_READ, "path", false },
	{ "apply_patch", TOOL_PATCH, "command", false },
	{ 0 },
};

static const struct agent_tool gemini_tools[] = {
	{ "run_shell_command", TOOL_SHELL, "command", false },
	{ "read_file", TOOL_READ, "file_path", false },
	{ "list_directory", TOOL_READ, "dir_path", true },
	{ "glob", TOOL_READ, "dir_path", true },
	{ "grep_search", TOOL_SEARCH, "dir_path", true },
	{ "write_file", TOOL_WRITE, "file_path", false },
	{ "replace", TOOL_WRITE, "file_path", false },
	{ 0 },
};

const struct agent agents[] = {
	{
		.name = "claude",
		.title = "Claude Code",
		.event = "PreToolUse",
		.input_key = "updatedInput",
		.settings = ".claude/settings.local.json",
		.shared_settings = ".claude/settings.json",
		.user_settings = "settings.json",
		.managed_settings = "/etc/claude-code/managed-settings.d/cordon.json",
		.more_managed_settings =
			"/etc/claude-code/managed-settings.json:/etc/claude-code/managed-settings.d/*.json",
		.install_note =
			"Its own permission rules work as before. Restart it if it is running.\n",
		.prefix_variable = "CLAUDE_CODE_SHELL_PREFIX",
		.session_variable = "CLAUDE_CODE_SESSION_ID",
		.nested_settings = ".claude/skills",
		.tools = claude_tools,
		.project_variable = "CLAUDE_PROJECT_DIR",
		.home = ".claude",
		.home_variable = "CLAUDE_CONFIG_DIR",
		.notes = "plans:projects",
		.tmp_prefix = "/tmp/claude-",
		.search_filter = "glob",
		.can_approve = true,
		.keeps_folder = true,
		.has_rules = true,
	},
	{
		.name = "codex",
		.title = "Codex",
		.event = "PreToolUse",
		.input_key = "updatedInput",
		.settings = ".codex/hooks.json",
		.user_settings = "hooks.json",
		.managed_settings = "/etc/codex/hooks.json",
		.install_note =
			"Codex takes a rewritten command only with permissionDecision \"allow\", so the hook approves\n"
			"each one. Its prefix_rule lines and its approval policy see only the cordon command. A new\n"
			"work tree is covered only by --user. Two steps remain:\n"
			"  1. Start codex, trust this project, and trust the hook in /hooks. Until then Codex skips it.\n"
			"  2. Then use `codex --sandbox danger-full-access`: cordon cannot start in Codex's own sandbox.\n",
		.tools = codex_tools,
		.own_command = "apply_patch",
		.home = ".codex",
		.home_variable = "CODEX_HOME",
		.notes = "",
		.reads_main_checkout = true,
		.needs_allow = true,
		.can_approve = true,
	},
	{
		.name = "gemini",
		.title = "Gemini CLI",
		.event = "BeforeTool",
		.input_key = "tool_input",
		.settings = ".gemini/settings.json",
		.user_settings = "settings.json",
		.managed_settings = "/etc/gemini-cli/settings.json",
		.install_note =
			"Gemini CLI runs a project's hook only in a folder that you have trusted. Its policies on\n"
			"commands (commandPrefix, commandRegex, tools.allowed and tools.exclude) see only the cordon\n"
			"command, so \"always allow\" for one command covers them all.\n",
		.tools = gemini_tools,
		.project_variable = "GEMINI_PROJECT_DIR",
		.start_up_file = ".env",
		.home = ".gemini",
		.home_variable = "GEMINI_CLI_HOME",
		.moves_user_home = true,
		.notes = "tmp",
		.search_filter = "include_pattern",
		.settings_comments = true,
		.loose_paths = true,
	},
	{ 0 },
};

const struct agent *agent_find(const char *name)
{
	for (const struct agent *agent = agents; agent->name; agent++)
		if (str_equal(agent->name, name))
			return agent;
	return NULL;
}

const struct agent_tool *agent_find_tool(const struct agent *agent, const char *name)
{
	for (const struct agent_tool *tool = agent->tools; tool->name; tool++)
		if (str_equal(tool->name, name))
			return tool;
	return NULL;
}

char *agent_home(const struct agent *agent, const char *user_home)
{
	const char *moved = agent->home_variable ? getenv(agent->home_variable) : NULL;
	if (!moved || !*moved)
		return path_absolute(user_home, agent->home);
	auto_free char *dir = path_absolute(user_home, moved);
	return path_join(dir, agent->moves_user_home ? agent->home : "");
}
