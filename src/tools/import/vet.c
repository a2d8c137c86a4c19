#include "tools/import/vet.h"

#include "base/cleanup.h"
#include "base/path.h"
#include "base/text.h"
#include "launcher/plan/plan.h"
#include "launcher/profile/value.h"
#include "spec/arena.h"

struct vetting {
	struct draft *draft;
	const struct policy *policy;
	const char *project;
	struct arena *arena;
	struct VEC(struct pattern) read_denied;
};

/* Adds "KIND: KEY = VALUE what". */
static void remark(const struct vetting *vetting, const char *kind, const struct rule *rule,
		   const char *what)
{
	auto_free char *line =
		str_format("%s: %s = %s %s", kind, key_name(rule->key), rule->value, what);
	strv_add_unique(vetting->draft->remarks, line);
}

/* Whether the glob matches at any depth of the path. */
static bool contains_match(const char *path, const char *glob)
{
	for (; *path; path += strcspn(path, "/"), path += *path == '/')
		if (glob_cover_len(glob, path))
			return true;
	return false;
}

static bool names_builtin(const struct policy *policy, enum key builtin, const char *path)
{
	policy_foreach(rule, policy, builtin) {
		auto_free char *glob =
			str_format("%s%s", builtin == KEY_PROTECT_GIT ? ".git/" : "", rule->value);
		if (contains_match(path, glob) || (builtin == KEY_MASK && path[0] == '/' &&
						   pattern_covers(&rule->pattern, path, true)))
			return true;
	}
	return false;
}

/* "mask", "protection" or NULL. */
static const char *lifted_by(const struct policy *policy, const struct rule *rule)
{
	if (names_builtin(policy, KEY_MASK, rule->value) ||
	    names_builtin(policy, KEY_SECRET, rule->value))
		return "mask";
	if (rule->key == KEY_WRITE && (names_builtin(policy, KEY_PROTECT, rule->value) ||
				       names_builtin(policy, KEY_PROTECT_GIT, rule->value)))
		return "protection";
	return NULL;
}

static bool is_in_cache(const struct policy *policy, const struct pattern *pattern)
{
	policy_foreach(cache, policy, KEY_TOOL_CACHE)
		if (cache->pattern.base && !pattern->glob &&
		    path_within(pattern->base, cache->pattern.base))
			return true;
	return false;
}

/* Whether a deny-read would close the project or the home folder, so that nothing could start. */
static bool closes_all(const struct vetting *vetting, const struct pattern *pattern)
{
	return pattern_covers(pattern, vetting->project, true) ||
	       pattern_covers(pattern, vetting->policy->places.home, true) ||
	       (!pattern->glob && str_equal(pattern->base, "/Users"));
}

/* Each vet_*() returns whether the rule stays as it is. */

static bool vet_deny(struct vetting *vetting, const struct rule *rule)
{
	const struct pattern *pattern = &rule->pattern;
	if (rule->key == KEY_DENY_READ && closes_all(vetting, pattern)) {
		const bool is_project = !pattern->glob &&
					str_equal(pattern->base, vetting->project) &&
					!strchr("/~", *rule->value);
		draft_add(vetting->draft, is_project ? KEY_PROJECT : KEY_OUTSIDE,
			  is_project ? "none" : "system");
		remark(vetting, "changed", rule,
		       is_project ? "is the project, so it became project = none"
				  : "would cover the project, so it became outside = system");
		return false;
	}
	if (pattern->glob && strstr(pattern->glob, "**") &&
	    !path_within(pattern->base, vetting->project)) {
		auto_free char *what = str_format(
			"slows every launch, which must search all of %s; name a narrower folder, or "
			"write %s for the project alone",
			pattern->base, pattern->glob);
		remark(vetting, "slow", rule, what);
	}
	if (rule->key == KEY_DENY_READ)
		vec_push(&vetting->read_denied, *pattern);
	return true;
}

static bool is_overridden(const struct vetting *vetting, const struct rule *rule)
{
	vec_foreach(denied, &vetting->read_denied)
		if (pattern_covers(denied, rule->pattern.base, true))
			return true;
	return false;
}

static bool vet_grant(struct vetting *vetting, const struct rule *rule)
{
	const char *lifted = lifted_by(vetting->policy, rule);
	if (rule->key == KEY_READ && is_overridden(vetting, rule)) {
		remark(vetting, "not carried over", rule,
		       "lies in a deny-read, which beats every allow; narrow that");
		return false;
	}
	if (lifted) {
		auto_free char *what =
			str_format("names a built-in %s, and lifts it for every command", lifted);
		remark(vetting, "widened", rule, what);
		return true;
	}
	if (rule->key != KEY_WRITE || path_within(rule->pattern.base, vetting->project))
		return true;
	if (is_in_cache(vetting->policy, &rule->pattern)) {
		draft_add(vetting->draft, KEY_CACHE, rule->value);
		remark(vetting, "changed", rule,
		       "would let a command poison the host's real cache, so it became a cache rule");
		return false;
	}
	remark(vetting, "widened", rule,
	       "lets every command change the host's files outside the project; for a tool's own "
	       "folder, prefer cache =");
	return true;
}

static bool vet_value(struct vetting *vetting, enum key key, const char *value)
{
	struct rule rule = { .key = key, .value = arena_copy(&vetting->arena, value) };
	const struct expansion how = { vetting->project, vetting->policy->places.home,
				       .any_depth = key == KEY_DENY_READ || key == KEY_DENY_WRITE };
	struct error err;
	if (value_parse(&rule, &how, &vetting->arena, &err) < 0) {
		auto_free char *what = str_format("is no valid rule: %s", err.text);
		remark(vetting, "not carried over", &rule, what);
		return false;
	}
	if (key == KEY_UNIX_SOCKET && socket_leads_outside(value))
		remark(vetting, "widened", &rule,
		       "leads round the sandbox: it acts outside for whoever asks");
	if (key == KEY_ALLOW && *value == '*' && value[1] != '.')
		remark(vetting, "widened", &rule,
		       "lets a command send data to any host; name the hosts");
	if (key == KEY_READ || key == KEY_WRITE)
		return vet_grant(vetting, &rule);
	return !how.any_depth || vet_deny(vetting, &rule);
}

static void vet_key(struct vetting *vetting, enum key key)
{
	struct strv kept = { 0 };
	vec_foreach(value, &vetting->draft->values[key])
		if (vet_value(vetting, key, *value))
			strv_add(&kept, *value);
	strv_free(&vetting->draft->values[key]);
	vetting->draft->values[key] = kept;
}

void draft_vet(struct draft *draft, const struct policy *policy, const char *project)
{
	struct vetting vetting = { draft, policy, project, NULL, { 0 } };
	vet_key(&vetting, KEY_DENY_READ); /* first, since it overrides read rules */
	for (enum key key = 0; key < KEY_COUNT; key++)
		if (key != KEY_DENY_READ)
			vet_key(&vetting, key);
	free(vetting.read_denied.items);
	arena_free(vetting.arena);
}
