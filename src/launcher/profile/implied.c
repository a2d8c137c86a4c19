/* Rules that a written rule implies, such as the same mask in a folder that a variable moves. */
#include "base/cleanup.h"
#include "base/path.h"
#include "base/text.h"
#include "launcher/profile/expand.h"
#include "launcher/profile/load.h"
#include "launcher/profile/source.h"
#include "spec/index.h"

static void add_copy(struct profile_source *source, const struct rule *rule, const char *base)
{
	rules_add(&source->rules, policy_derive_rule(source->policy, rule, base));
}

/* Some tools obey XDG's variables and some do not, so both places are covered. */
static void copy_to_xdg_dir(struct profile_source *source, const struct rule *rule)
{
	const char *in_home = path_relative(rule->pattern.base, source->policy->places.home);
	for (const struct xdg_dir *dir = xdg_dirs; in_home && dir->variable; dir++) {
		const char *rest = path_relative(in_home, dir->in_home);
		const char *moved =
			rest ? environment_get(source->environment, dir->variable) : NULL;
		if (!moved || *moved != '/')
			continue;
		auto_free char *base = path_absolute(moved, rest);
		if (!str_equal(base, rule->pattern.base))
			add_copy(source, rule, base);
	}
}

/* KUBECONFIG may list several files. The rule keeps the first. */
static void copy_to_listed_files(struct profile_source *source, struct rule *rule)
{
	char *rest = rule->pattern.base;
	strsep(&rest, ":");
	for (const char *path; (path = strsep(&rest, ":"));) {
		auto_free char *base = path_absolute("/", path);
		if (*path == '/' && !path_within(base, "/dev"))
			add_copy(source, rule, base);
	}
}

static bool is_bare_name(const struct rule *rule)
{
	const char *glob = rule->pattern.glob;
	const char *slash = strchr(rule->value, '/');
	return glob && str_after(glob, "**/") && (!slash || !slash[1]);
}

/* A bare name in a deny holds at any depth of the root, wherever the option was typed. */
static void copy_to_root(struct profile_source *source, const struct rule *rule)
{
	const char *root = source->policy->places.root;
	if (is_bare_name(rule) && !path_within(root, rule->pattern.base))
		add_copy(source, rule, root);
}

static void mask_own_file(struct profile_source *source, const struct rule *rule)
{
	static char purpose[] = "it holds the password of the upstream proxy";
	const struct rule model = {
		.key = KEY_MASK,
		.layer = rule->layer,
		.value = rule->file,
		.file = rule->file,
		.line = rule->line,
		.purpose = purpose,
		.pattern.base = rule->file,
	};
	rules_add(&source->rules, policy_new_rule(source->policy, &model));
}

static void mask_credential_file(struct profile_source *source, const struct rule *rule)
{
	static char purpose[] = "it holds a credential, which the proxy fills in";
	struct rule model = *rule;
	model.key = KEY_MASK;
	model.name = NULL;
	model.purpose = purpose;
	rules_add(&source->rules, policy_new_rule(source->policy, &model));
}

void source_add_implied(struct profile_source *source, struct rule *rule)
{
	const enum key key = rule->key;
	if ((key == KEY_MASK || key == KEY_MIXED) && str_equal(rule->value, "$KUBECONFIG"))
		copy_to_listed_files(source, rule);
	if (key == KEY_MASK || key == KEY_TOOL_STATE || key_serves_copy(key))
		copy_to_xdg_dir(source, rule);
	if ((key == KEY_DENY_READ || key == KEY_DENY_WRITE) && source->layer == LAYER_OPTION)
		copy_to_root(source, rule);
	if (key == KEY_UPSTREAM && strchr(rule->value, '@') &&
	    strv_has(&source->open_files, rule->file))
		mask_own_file(source, rule);
	if (key == KEY_CREDENTIAL_FILE)
		mask_credential_file(source, rule);
}

/* Whether a relative path in this rule was taken from the root. */
static bool starts_at_root(const struct rule *rule)
{
	return !rule->derived && rule->layer != LAYER_PROJECT &&
	       (rule->layer != LAYER_OPTION || is_bare_name(rule));
}

void policy_repeat_denies(struct policy *policy, const char *dir, char *const *environment)
{
	const struct expansion how = { dir, policy->places.home, environment, .any_depth = true };
	for (enum key key = KEY_DENY_READ; key <= KEY_DENY_WRITE; key++)
		policy_foreach(rule, policy, key) {
			struct pattern there;
			struct error err;
			if (starts_at_root(rule) &&
			    expand_pattern(rule->value, &how, &policy->arena, &there, &err) == 0 &&
			    !str_equal(there.base, rule->pattern.base))
				policy_add_alias(policy, rule, there.base);
		}
}
