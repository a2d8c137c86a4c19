#include "tools/hook/install.h"

#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "launcher/log/shell_words.h"
#include "launcher/util/shell_quote.h"
#include "tools/hook/call.h"

/* Only status 2 blocks a call. Without this, removing cordon would let commands run unsandboxed. */
static const char line_end[] = " || exit 2";

char *install_line(const struct agent *agent, const char *self, const struct strv *words)
{
	struct buf line = { 0 };
	text_shell_quote(&line, self);
	buf_format(&line, " hook %s", agent->name);
	vec_foreach(word, words) {
		buf_add_char(&line, ' ');
		text_shell_quote(&line, *word);
	}
	buf_add_str(&line, line_end);
	return buf_take(&line);
}

bool install_names_cordon(const char *program)
{
	const char *slash = strrchr(program, '/');
	return str_after(slash ? slash + 1 : program, "cordon");
}

/* Whether a handler is cordon's hook for this agent, wherever the binary is installed. */
static bool is_ours(const struct agent *agent, const json_t *handler, const char *line)
{
	const char *command = json_get_text(handler, "command");
	auto_free char *words = str_format(" hook %s", agent->name);
	const char *at = command ? strstr(command, words) : NULL;
	if (!at || (at[strlen(words)] && at[strlen(words)] != ' '))
		return false;
	auto_free char *program = str_copy_n(command, (size_t)(at - command));
	return install_names_cordon(program) || (line && str_equal(command, line));
}

static json_t *make_group(const struct agent *agent, const char *event, const char *line)
{
	auto_buf struct buf names = { 0 };
	for (const struct agent_tool *tool = agent->tools; tool->name; tool++)
		buf_format(&names, "%s%s", names.len ? "|" : "", tool->name);
	return json_pack("{s:s*, s:[{s:s, s:s}]}", "matcher",
			 event == agent->event ? buf_str(&names) : NULL, "hooks", "type", "command",
			 "command", line);
}

/*
 * Counts cordon's handlers in {"hooks": {EVENT: [{"hooks": [HANDLER]}]}}. Sets *found to the last
 * one, or to the largest enclosing part of the settings that holds nothing else.
 */
static size_t find_ours(const struct agent *agent, const char *event, json_t *settings,
			const char *line, struct json_path *found)
{
	json_t *events = json_object_get(settings, "hooks");
	const json_t *groups = json_object_get(events, event);
	size_t count = 0;
	for (size_t g = 0; g < json_array_size(groups); g++) {
		json_t *group = json_array_get(groups, g);
		const json_t *handlers = json_object_get(group, "hooks");
		for (size_t h = 0; h < json_array_size(handlers); h++) {
			if (!is_ours(agent, json_array_get(handlers, h), line))
				continue;
			count++;
			*found = json_path_member((struct json_path){ 0 }, settings, "hooks");
			*found = json_path_element(json_path_member(*found, events, event), g);
			if (json_array_size(handlers) > 1)
				*found = json_path_element(json_path_member(*found, group, "hooks"),
							   h);
			else if (json_array_size(groups) == 1)
				found->len = json_object_size(events) == 1 ? 1 : 2;
		}
	}
	return count;
}

static int add_group(const char *event, struct document *settings, json_t *group, struct error *err)
{
	struct json_path path = { 0 };
	json_t *events = json_object_get(settings->value, "hooks");
	const json_t *groups = json_object_get(events, event);
	auto_json json_t *fresh = json_pack("{s:[O]}", event, group);
	if (!events)
		return document_append(settings, path, "hooks", fresh, err);
	if (!json_is_object(events))
		return error_set(err, -EBADMSG, "\"hooks\" is not an object");

	path = json_path_member(path, settings->value, "hooks");
	if (!groups)
		return document_append(settings, path, event, json_object_get(fresh, event), err);
	if (!json_is_array(groups))
		return error_set(err, -EBADMSG, "\"%s\" is not a list", event);
	return document_append(settings, json_path_member(path, events, event), NULL, group, err);
}

static bool has_group(const char *event, const json_t *settings, const json_t *group)
{
	const json_t *groups = json_object_get(json_object_get(settings, "hooks"), event);
	for (size_t i = 0; i < json_array_size(groups); i++)
		if (json_equal(json_array_get(groups, i), group))
			return true;
	return false;
}

static int edit_event(const struct agent *agent, const char *event, struct document *settings,
		      const char *line, struct error *err)
{
	auto_json json_t *group = line ? make_group(agent, event, line) : NULL;
	if (line && !group)
		return error_set(err, -EILSEQ, "the hook's command is not UTF-8: %s", line);
	struct json_path path = { 0 };
	if (find_ours(agent, event, settings->value, line, &path) == 1 &&
	    has_group(event, settings->value, group))
		return 0;

	int r = 0;
	while (r == 0 && find_ours(agent, event, settings->value, line, &path))
		r = document_remove(settings, path, err);
	return r < 0 || !group ? r : add_group(event, settings, group, err);
}

const char *install_find_prefix(const struct agent *agent, const json_t *settings)
{
	const char *name = agent->prefix_variable;
	return name ? json_get_text(json_object_get(settings, "env"), name) : NULL;
}

static int remove_prefix(const struct agent *agent, struct document *settings, struct error *err)
{
	json_t *variables = json_object_get(settings->value, "env");
	struct json_path path = json_path_member((struct json_path){ 0 }, settings->value, "env");
	if (json_object_size(variables) > 1)
		path = json_path_member(path, variables, agent->prefix_variable);
	return document_remove(settings, path, err);
}

/* program is NULL to take the prefix out. */
static int edit_prefix(const struct agent *agent, struct document *settings, const char *program,
		       struct error *err)
{
	const char *name = agent->prefix_variable;
	const char *old = install_find_prefix(agent, settings->value);
	if (!name || (old && program && str_equal(old, program)))
		return 0;
	if (old && !install_names_cordon(old))
		return program ? error_set(
					 err, -EEXIST,
					 "%s is set to another program, and there can be only one",
					 name)
			       : 0;
	const int r = old ? remove_prefix(agent, settings, err) : 0;
	if (r < 0 || !program)
		return r;

	const struct json_path top = { 0 };
	const json_t *variables = json_object_get(settings->value, "env");
	auto_json json_t *fresh = json_pack("{s:s}", name, program);
	if (!variables)
		return document_append(settings, top, "env", fresh, err);
	if (!json_is_object(variables))
		return error_set(err, -EBADMSG, "\"env\" is not an object");
	return document_append(settings, json_path_member(top, settings->value, "env"), name,
			       json_object_get(fresh, name), err);
}

int install_edit(const struct agent *agent, struct document *settings, const char *line,
		 struct error *err)
{
	const char *const events[] = { agent->event, EVENT_START, EVENT_END };
	int r = 0;
	for (size_t i = 0; r == 0 && i < ARRAY_LEN(events); i++)
		r = edit_event(agent, events[i], settings, line, err);
	auto_strv struct strv words = { 0 };
	shell_words_split(line ? line : "", &words);
	return r < 0 ? r : edit_prefix(agent, settings, words.len ? words.items[0] : NULL, err);
}

void install_find_lines(const struct agent *agent, const json_t *settings, struct strv *lines)
{
	const json_t *groups = json_object_get(json_object_get(settings, "hooks"), agent->event);
	for (size_t g = 0; g < json_array_size(groups); g++) {
		const json_t *handlers = json_object_get(json_array_get(groups, g), "hooks");
		for (size_t h = 0; h < json_array_size(handlers); h++)
			if (is_ours(agent, json_array_get(handlers, h), NULL))
				strv_add(lines, json_field(json_array_get(handlers, h), "command"));
	}
}

void install_find_conflicts(const json_t *settings, struct strv *warnings)
{
	if (json_is_true(json_object_get(settings, "disableAllHooks")))
		strv_add(warnings, "\"disableAllHooks\" is set there, so the hook will not run");
	if (json_is_false(json_object_get(json_object_get(settings, "hooksConfig"), "enabled")))
		strv_add(warnings,
			 "\"hooksConfig.enabled\" is false there, so the hook will not run");
	if (json_is_true(json_object_get(json_object_get(settings, "sandbox"), "enabled")))
		strv_add(warnings,
			 "turn \"sandbox.enabled\" off: cordon cannot start in that sandbox");
}

static int store(const char *path, const struct document *settings, bool remove_if_empty)
{
	auto_free char *dir = path_parent(path);
	if (remove_if_empty && str_equal(settings->text.data, "{}\n")) {
		const int r = or_errno(unlink(path));
		(void)rmdir(dir); /* if it held nothing else */
		return r;
	}
	struct stat st = { .st_mode = 0644 };
	const bool existed = stat(path, &st) == 0;
	int r = dir_make_all(AT_FDCWD, dir, 0777);
	if (r == 0)
		r = file_replace(path, settings->text.data, settings->text.len, st.st_mode & 0777);
	/* Under sudo, the file must stay its owner's. */
	if (r == 0 && existed && st.st_uid != geteuid() && geteuid() == 0)
		r = or_errno(lchown(path, st.st_uid, st.st_gid));
	return r;
}

int install_file(const struct agent *agent, const char *path, const char *line,
		 bool remove_if_empty, struct strv *warnings, struct error *err)
{
	auto_buf struct buf text = { 0 };
	int r = file_read(AT_FDCWD, path, DOCUMENT_MAX_LEN, &text);
	if (r < 0 && r != -ENOENT)
		return error_errno(err, r, "cannot read %s", path);

	auto_document struct document settings = { .comments = agent->settings_comments };
	r = document_parse(&settings, buf_str(&text), text.len, err);
	/* An install always drops a byte order mark, for which some agents ignore the file. */
	auto_free char *before = str_copy(buf_str(line ? &text : &settings.text));
	if (r == 0)
		r = install_edit(agent, &settings, line, err);
	if (r < 0)
		return error_set(err, r, "%s: %s; nothing was changed, so mend it and try again",
				 path, err->text);
	if (line)
		install_find_conflicts(settings.value, warnings);
	if (str_equal(before, settings.text.data))
		return 0;
	r = store(path, &settings, remove_if_empty);
	return r < 0 ? error_errno(err, r, "cannot write %s", path) : 1;
}
