#include "tools/hook/own_commands.h"

#include "base/cleanup.h"
#include "base/path.h"
#include "base/text.h"
#include "launcher/log/shell_words.h"
#include "launcher/profile/expand.h"
#include "launcher/util/resolve.h"
#include "tools/hook/installs.h"

enum {
	MAX_DEPTH = 8
};

/* A server's definition may hold ${NAME} and ${NAME:-DEFAULT}. To free. */
static char *expand(const char *text)
{
	struct buf out = { 0 };
	for (const char *start; (start = strstr(text, "${")) && strchr(start, '}');) {
		const char *end = strchr(start, '}');
		auto_free char *name = str_copy_n(start + 2, variable_name_len(start + 2));
		const char *fallback = str_after(start + 2 + strlen(name), ":-");
		const char *value = getenv(name);
		buf_add(&out, text, (size_t)(start - text));
		if (value)
			buf_add_str(&out, value);
		else if (fallback)
			buf_add(&out, fallback, (size_t)(end - fallback));
		else
			buf_add(&out, start, (size_t)(end + 1 - start));
		text = end + 1;
	}
	buf_add_str(&out, text);
	return buf_take(&out);
}

static bool starts_server(const json_t *server, const struct strv *words)
{
	const json_t *arguments = json_object_get(server, "args");
	bool same = words->len == json_array_size(arguments) + 1;
	for (size_t i = 0; same && i < words->len; i++) {
		const char *word = json_string_value(i ? json_array_get(arguments, i - 1)
						       : json_object_get(server, "command"));
		auto_free char *expanded = word ? expand(word) : NULL;
		same = word && str_equal(expanded, words->items[i]);
	}
	return same;
}

/* Hooks, the status line and servers all have a "command", wherever in the file they stand. */
/* NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_DEPTH */
static bool defines(json_t *value, const char *command, const struct strv *words, int depth)
{
	const char *own = json_get_text(value, "command");
	if (own && (str_equal(own, command) || starts_server(value, words)))
		return true;
	for (size_t i = 0; depth < MAX_DEPTH && i < json_array_size(value); i++)
		if (defines(json_array_get(value, i), command, words, depth + 1))
			return true;
	for (void *at = json_object_iter(value); depth < MAX_DEPTH && at;
	     at = json_object_iter_next(value, at))
		if (defines(json_object_iter_value(at), command, words, depth + 1))
			return true;
	return false;
}

static void add_server_files(const struct agent *agent, const char *folder, struct strv *paths)
{
	const char *moved = environment_get(environ, agent->home_variable);
	const char *home = moved ? moved : environment_get(environ, "HOME");
	if (home)
		strv_take(paths, path_join(home, ".claude.json"));
	strv_add(paths, "/etc/claude-code/managed-mcp.json");
	auto_free char *dir = str_copy(folder);
	for (; *dir; *strrchr(dir, '/') = '\0')
		strv_take(paths, path_join(dir, ".mcp.json"));
}

/* A plugin or a skill brings its own definitions. The agent says from which folder they come. */
static bool comes_from_own_plugin(const struct agent *agent, const char *folder)
{
	const char *root = environment_get(environ, "CLAUDE_PLUGIN_ROOT");
	if (!root || *root != '/')
		return false;
	auto_free char *tidy = path_absolute("/", root);
	auto_free char *users = install_path(agent, LEVEL_USER, folder);
	auto_free char *home = path_parent(users);
	auto_free char *projects = path_join(folder, ".claude/skills");
	return path_below(tidy, home) || path_below(tidy, projects);
}

bool command_is_users_own(const struct agent *agent, const char *folder, const char *command)
{
	if (comes_from_own_plugin(agent, folder))
		return true;
	auto_strv struct strv paths = { 0 };
	for (enum install_level level = 0; level < LEVEL_COUNT; level++)
		settings_paths(agent, level, folder, &paths);
	add_server_files(agent, folder, &paths);
	/* The split is rough, so a command with anything that a shell would expand is not split. */
	auto_strv struct strv words = { 0 };
	if (shell_words_are_literal(command))
		shell_words_split(command, &words);
	vec_foreach(path, &paths) {
		auto_document struct document settings = { 0 };
		if (settings_read(*path, &settings) && defines(settings.value, command, &words, 0))
			return true;
	}
	return false;
}
