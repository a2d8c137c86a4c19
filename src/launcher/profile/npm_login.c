#include "launcher/profile/npm_login.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "launcher/plan/sandbox_writable.h"
#include "launcher/profile/expand.h"
#include "launcher/util/resolve.h"
#include "spec/arena.h"
#include "spec/index.h"

enum {
	MAX_FILE_LEN = 64 << 10
};

struct expander {
	struct policy *policy;
	const struct rule *preset;
	char *const *environment;
	char *path; /* of the .npmrc, in the arena */
	size_t count;
};

char *npm_login_value(const char *text, const char *setting)
{
	auto_strv struct strv lines = { 0 };
	strv_split(&lines, text, '\n');
	const char *value = NULL;
	vec_foreach(line, &lines) {
		const char *rest = str_after(*line + strspn(*line, " \t"), setting);
		if (rest && rest[strspn(rest, " \t")] == '=')
			value = strchr(rest, '=') + 1;
	}
	if (!value)
		return NULL;
	value += strspn(value, " \t\"'");
	return str_copy_n(value, strcspn(value, " \t\r\"';#"));
}

/* The setting of a line such as "//HOST/PATH/:_authToken=TOKEN", to free; or NULL. */
static char *login_setting(const char *line, struct host *host)
{
	line += strspn(line, " \t");
	auto_free char *setting = str_copy_n(line, strcspn(line, "= \t"));
	const char *name = str_after(setting, "//");
	if (!name || !(str_ends_with(name, ":_authToken") || str_ends_with(name, ":_auth")))
		return NULL;
	const size_t len =
		strchr(name, '/') ? strcspn(name, "/") : (size_t)(strrchr(name, ':') - name);
	return host_parse(name, len, HOST_MAY_HAVE_PORT, host) == 0 ? ptr_take(setting) : NULL;
}

static struct rule *new_rule(const struct expander *expander, enum key key, const char *name,
			     const char *value)
{
	struct policy *policy = expander->policy;
	struct rule model = *expander->preset;
	model.key = key;
	model.name = arena_copy(&policy->arena, name);
	model.value = arena_copy(&policy->arena, value);
	return policy_new_rule(policy, &model);
}

/* Adds the rule that says where the token is. Returns its section's name, or NULL for none. */
static const char *add_source(struct expander *expander, const char *setting, const char *value)
{
	struct policy *policy = expander->policy;
	const char *reference = str_after(value, "${");
	auto_free char *variable =
		reference ? str_copy_n(reference, variable_name_len(reference)) : NULL;
	if (variable ? !environment_get(expander->environment, variable) : !*value)
		return NULL;
	policy_foreach(rule, policy, KEY_CREDENTIAL_VARIABLE)
		if (variable && str_equal(rule->value, variable))
			return rule->file == expander->preset->file ? rule->name : NULL;

	auto_free char *name = ++expander->count > 1 ? str_format("npm-login-%zu", expander->count)
						     : str_copy("npm-login");
	struct rule *rule = variable
				    ? new_rule(expander, KEY_CREDENTIAL_VARIABLE, name, variable)
				    : new_rule(expander, KEY_CREDENTIAL_FILE, name, expander->path);
	if (!variable)
		rule->pattern.base = expander->path;
	rule->address = arena_copy(&policy->arena, setting);
	policy_insert_rule(policy, rule);
	return rule->name;
}

static void add_login(struct expander *expander, const char *line)
{
	struct host host;
	auto_free char *setting = login_setting(line, &host);
	auto_free char *value = setting ? npm_login_value(line, setting) : NULL;
	const char *name = value ? add_source(expander, setting, value) : NULL;
	if (!name)
		return;
	struct policy *policy = expander->policy;
	auto_free char *text =
		host.port ? str_format("%s:%u", host.name, host.port) : str_copy(host.name);
	struct rule *rule = new_rule(expander, KEY_CREDENTIAL_HOSTS, name, text);
	rule->host = memcpy(arena_alloc(&policy->arena, sizeof(host)), &host, sizeof(host));
	policy_insert_rule(policy, rule);
}

static char *user_file(const struct policy *policy, char *const *environment)
{
	const char *moved = environment_get(environment, "npm_config_userconfig");
	moved = moved ? moved : environment_get(environment, "NPM_CONFIG_USERCONFIG");
	return moved ? path_absolute(policy->places.cwd, moved)
		     : path_join(policy->places.home, ".npmrc");
}

void npm_login_expand(struct policy *policy, char *const *environment)
{
	if (!policy->rules[KEY_LOGIN_OF].len)
		return;
	auto_free char *path = user_file(policy, environment);
	auto_buf struct buf text = { 0 };
	if (file_read(AT_FDCWD, path, MAX_FILE_LEN, &text) < 0)
		return;
	/* A line in it chooses both a variable and the host that gets the variable's value. */
	auto_writable_area struct writable_area area = writable_area_of(policy);
	if (sandbox_could_redirect(&area, path)) {
		strv_take(&policy->warnings,
			  str_format("npm-login does not use %s, since a sandboxed command could "
				     "have changed it; move it out of every writable folder",
				     path));
		return;
	}
	auto_resolved struct resolved found = path_resolve(path);
	struct expander expander = { policy, policy->rules[KEY_LOGIN_OF].items[0], environment,
				     arena_copy(&policy->arena, found.path), 0 };
	auto_strv struct strv lines = { 0 };
	strv_split(&lines, buf_str(&text), '\n');
	vec_foreach(line, &lines)
		add_login(&expander, *line);
}
