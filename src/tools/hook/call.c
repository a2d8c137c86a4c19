#include "tools/hook/call.h"

#include "base/cleanup.h"
#include "base/text.h"

/* Leaves *text NULL for an optional field that is missing or null. */
static int take_text(const json_t *object, const char *key, bool optional, const char **text,
		     struct error *err)
{
	const json_t *value = json_object_get(object, key);
	if (optional && (!value || json_is_null(value)))
		return 0;
	*text = json_string_value(value);
	if (!*text)
		return error_set(err, -EINVAL, "the agent's event has no text for \"%s\"", key);
	if (strlen(*text) != json_string_length(value))
		return error_set(err, -EINVAL, "\"%s\" holds a NUL character", key);
	return 0;
}

static int take_place(struct hook_call *call, struct error *err)
{
	int r = take_text(call->event, "session_id", false, &call->session, err);
	if (r == 0)
		r = take_text(call->event, "cwd", true, &call->cwd, err);
	if (r == 0 && call->cwd && call->cwd[0] != '/')
		return error_set(err, -EINVAL, "the event's \"cwd\" is not an absolute path");
	return r;
}

static int take_input(struct hook_call *call, struct error *err)
{
	const struct agent_tool *tool = call->tool;
	const json_t *input = json_object_get(call->event, "tool_input");
	if (!json_is_object(input))
		return error_set(err, -EINVAL, "the agent's event has no \"tool_input\" object");
	int r = take_text(input, tool->field, tool->optional, &call->value, err);
	if (r == 0)
		r = take_place(call, err);
	if (r < 0)
		return r;

	if (!call->value && tool->kind == TOOL_SHELL)
		call->tool = NULL;
	if (!call->value)
		call->value = ".";
	return 0;
}

int hook_call_parse(const struct agent *agent, const char *text, size_t len, struct hook_call *call,
		    struct error *err)
{
	json_error_t why;
	*call = (struct hook_call){ .agent = agent };
	call->event = json_loadb(text, len, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &why);
	if (!call->event)
		return error_set(err, -EINVAL, "standard input is no event of %s: %s", agent->title,
				 why.text);

	const char *event = NULL;
	const char *tool = NULL;
	int r = take_text(call->event, "hook_event_name", true, &event, err);
	if (event && (str_equal(event, EVENT_START) || str_equal(event, EVENT_END))) {
		call->moment = str_equal(event, EVENT_START) ? MOMENT_START : MOMENT_END;
		return take_place(call, err);
	}
	if (r == 0 && event && !str_equal(event, agent->event))
		r = error_set(err, -EINVAL, "the hook for %s serves the event %s, not %.100s",
			      agent->title, agent->event, event);
	if (r == 0)
		r = take_text(call->event, "tool_name", false, &tool, err);
	if (r < 0)
		return r;
	call->tool = agent_find_tool(agent, tool);
	return call->tool ? take_input(call, err) : 0;
}

void hook_call_free(struct hook_call *call)
{
	json_decref(call->event);
	*call = (struct hook_call){ 0 };
}

/* The length of the character at text if Rust's or JavaScript's trim() drops it, else 0. */
static size_t blank_len(const char *text)
{
	uint32_t c = 0;
	const size_t len = *text ? utf8_decode(text, strnlen(text, 4), &c) : 0;
	const bool blank = c == ' ' || (c >= '\t' && c <= '\r') || c == 0x85 || c == 0xa0 ||
			   c == 0x1680 || (c >= 0x2000 && c <= 0x200a) || c == 0x2028 ||
			   c == 0x2029 || c == 0x202f || c == 0x205f || c == 0x3000 || c == 0xfeff;
	return blank ? len : 0;
}

static const char *skip_blanks(const char *text)
{
	for (size_t len; (len = blank_len(text));)
		text += len;
	return text;
}

/* The length of text without its trailing blanks. */
static size_t trimmed_len(const char *text, size_t len)
{
	size_t end = 0;
	for (size_t at = 0; at < len;) {
		const size_t blank = blank_len(text + at);
		at += blank ? blank : 1;
		end = blank ? end : at;
	}
	return end;
}

/*
 * Finds a patch's next path from *at on. Codex trims these lines, so we must too, or miss a path.
 */
static bool next_patch_path(const char **at, size_t *len)
{
	static const char *const headers[] = { "*** Add File: ", "*** Update File: ",
					       "*** Delete File: ", "*** Move to: " };
	for (const char *line = *at; *line; line += strcspn(line, "\n")) {
		line = skip_blanks(line);
		for (size_t i = 0; i < ARRAY_LEN(headers); i++) {
			const char *path = str_after(line, headers[i]);
			if (!path)
				continue;
			*at = path;
			*len = trimmed_len(path, strcspn(path, "\n"));
			return true;
		}
	}
	return false;
}

void hook_call_paths(const struct hook_call *call, struct strv *paths)
{
	if (call->tool->kind != TOOL_PATCH) {
		strv_add(paths, call->value);
		return;
	}
	size_t len = 0;
	for (const char *at = call->value; next_patch_path(&at, &len); at += len)
		strv_take(paths, str_copy_n(at, len));
}

static char *decode_url(const char *text)
{
	const char *place = str_after(text, "file://");
	return text_decode_percents(place ? strchrnul(place, '/') : text);
}

void hook_call_readings(const struct hook_call *call, const char *path, struct strv *readings)
{
	const char *start = skip_blanks(path);
	auto_free char *trimmed = str_copy_n(start, trimmed_len(start, strlen(start)));
	const char *const forms[] = { path, trimmed,
				      *path == '@' ? path + 1 + strspn(path + 1, "/\\") : path };
	for (size_t i = 0; i < (call->agent->loose_paths ? ARRAY_LEN(forms) : 2); i++) {
		auto_free char *decoded = decode_url(forms[i]);
		if (!str_equal(forms[i], path))
			strv_add_unique(readings, forms[i]);
		if (call->agent->loose_paths && !str_equal(decoded, path))
			strv_add_unique(readings, decoded);
	}
}

void hook_call_with_paths(const struct hook_call *call, const struct strv *paths, struct buf *value)
{
	if (call->tool->kind != TOOL_PATCH) {
		buf_add_str(value, paths->items[0]);
		return;
	}
	const char *rest = call->value;
	vec_foreach(path, paths) {
		const char *at = rest;
		size_t len = 0;
		next_patch_path(&at, &len);
		buf_add(value, rest, (size_t)(at - rest));
		buf_add_str(value, *path);
		rest = at + len;
	}
	buf_add_str(value, rest);
}

void hook_call_tell(const char *text, struct buf *out)
{
	auto_json json_t *reply = json_pack("{s:{s:s, s:o}}", "hookSpecificOutput", "hookEventName",
					    EVENT_START, "additionalContext", json_text(text));
	json_add_line(out, reply, JSON_COMPACT);
}

int hook_call_reply(const struct hook_call *call, const char *value, enum permission permission,
		    struct buf *out, struct error *err)
{
	const struct agent *agent = call->agent;
	auto_json json_t *input =
		value ? json_copy(json_object_get(call->event, "tool_input")) : NULL;
	if (value && json_object_set_new(input, call->tool->field, json_string(value)) < 0)
		return error_set(err, -EILSEQ, "%s cannot be given a path that is not UTF-8: %s",
				 agent->title, value);

	const char *decision = NULL;
	if (permission == PERMISSION_ASK)
		decision = "ask";
	else if (agent->needs_allow || (permission == PERMISSION_ALLOW && agent->can_approve))
		decision = "allow";
	auto_json json_t *reply =
		json_pack("{s:{s:s, s:s*, s:O*}}", "hookSpecificOutput", "hookEventName",
			  agent->event, "permissionDecision", decision, agent->input_key, input);
	if (!reply)
		return error_errno(err, -ENOMEM, "cannot make the hook's reply");
	json_add_line(out, reply, JSON_COMPACT);
	return 0;
}
