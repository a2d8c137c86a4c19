#include "tools/hook/rules.h"

#include <fnmatch.h>

#include "base/cleanup.h"
#include "base/text.h"
#include "tools/hook/installs.h"

/* Skips assignments, shell keywords and wrappers such as env, up to the program's name. */
static const char *skip_preamble(const char *part)
{
	static const char *const leads[] = { "! ",     "{ ",	  "if ",    "then ",	"elif ",
					     "else ",  "while ",  "until ", "do ",	"time ",
					     "nohup ", "exec ",	  "env ",   "command ", "xargs ",
					     "nice ",  "timeout " };
	for (;;) {
		const size_t len = strcspn(part, " ");
		/* A word that begins with a digit is the argument of timeout or nice. */
		bool lead = memchr(part, '=', len) || strspn(part, "-0123456789");
		for (size_t i = 0; i < ARRAY_LEN(leads); i++)
			lead = lead || str_after(part, leads[i]);
		if (!lead || !part[len])
			return part;
		part += len + 1;
	}
}

static void end_part(struct buf *part, struct strv *parts)
{
	if (str_ends_with(buf_str(part), " "))
		buf_resize(part, part->len - 1);
	if (!part->len)
		return;
	strv_add(parts, part->data);
	strv_add(parts, skip_preamble(part->data));
	buf_resize(part, 0);
}

/* The simple commands, unquoted and with single blanks. It errs towards finding too many. */
static void split_command(const char *command, struct strv *parts)
{
	auto_buf struct buf part = { 0 };
	char quote = 0;
	for (const char *c = command; *c; c++) {
		const bool substitutes = quote != '\'' && (*c == '`' || str_after(c, "$("));
		if (*c == '\\' && c[1] && quote != '\'') {
			if (*++c != '\n')
				buf_add_char(&part, *c);
		} else if (substitutes || *c == '\n' || (!quote && strchr(";&|()", *c))) {
			/* A lone quote in a comment or here-document must not hide later lines. */
			quote = 0;
			end_part(&part, parts);
		} else if (*c == quote) {
			quote = 0;
		} else if (!quote && strchr("'\"", *c)) {
			quote = *c;
		} else if (!strchr(" \t", *c)) {
			buf_add_char(&part, *c);
		} else if (part.len && part.data[part.len - 1] != ' ') {
			buf_add_char(&part, ' ');
		}
	}
	end_part(&part, parts);
}

/* Only "*" is a wildcard. A last word of "*", also spelled "git push:*", may match nothing. */
static void rule_globs(const char *pattern, struct strv *globs)
{
	const bool open = str_ends_with(pattern, " *") || str_ends_with(pattern, ":*");
	const size_t len = strlen(pattern) - (open ? 2 : 0);
	auto_buf struct buf glob = { 0 };
	for (size_t i = 0; i < len; i++) {
		if (strchr("?[", pattern[i]))
			buf_add_char(&glob, '\\');
		buf_add_char(&glob, pattern[i]);
	}
	strv_add(globs, buf_str(&glob));
	if (open)
		strv_take(globs, str_format("%s *", buf_str(&glob)));
}

bool rule_names_command(const char *rule, const char *command)
{
	const char *inner = str_after(rule, "Bash(");
	if (!inner || !str_ends_with(inner, ")"))
		return false;
	auto_free char *pattern = str_copy_n(inner, strlen(inner) - 1);
	auto_strv struct strv globs = { 0 };
	auto_strv struct strv parts = { 0 };
	rule_globs(pattern, &globs);
	strv_add(&parts, command);
	split_command(command, &parts);
	vec_foreach(glob, &globs)
		vec_foreach(part, &parts)
			if (fnmatch(*glob, *part, 0) == 0)
				return true;
	return false;
}

static const char *find_rule(const json_t *settings, const char *list, const char *command)
{
	const json_t *rules = json_object_get(json_object_get(settings, "permissions"), list);
	for (size_t i = 0; i < json_array_size(rules); i++) {
		const char *rule = json_string_value(json_array_get(rules, i));
		if (rule && rule_names_command(rule, command))
			return rule;
	}
	return NULL;
}

/* An unreadable file has no rules, as for the agent itself. */
static enum permission check_file(const char *path, const char *command, struct error *err)
{
	auto_document struct document document = { 0 };
	if (!settings_read(path, &document))
		return PERMISSION_DEFAULT;
	const char *rule = find_rule(document.value, "deny", command);
	if (!rule)
		return find_rule(document.value, "ask", command) ? PERMISSION_ASK
								 : PERMISSION_DEFAULT;
	error_set(err, -EACCES, "the rule %s in %s denies this command", rule, path);
	return PERMISSION_DENY;
}

enum permission rules_check(const struct agent *agent, const char *project, const char *command,
			    struct error *err)
{
	auto_strv struct strv files = { 0 };
	for (enum install_level level = 0; level < LEVEL_COUNT; level++)
		settings_paths(agent, level, project, &files);
	enum permission strictest = PERMISSION_DEFAULT;
	vec_foreach(file, &files) {
		const enum permission permission = check_file(*file, command, err);
		strictest = permission > strictest ? permission : strictest;
	}
	return strictest;
}
