/* A decision in words: why, and what would change it. */
#include "base/cleanup.h"
#include "base/path.h"
#include "base/text.h"
#include "spec/decide.h"
#include "spec/quote.h"

char *rule_source(const struct policy *policy, const struct rule *rule)
{
	if (!rule->preset)
		return rule_origin(policy, rule);
	if (rule->layer == LAYER_DEFAULT)
		return str_copy("default");
	return str_format("the %.*s preset", (int)strcspn(rule->file, "."), rule->file);
}

static char *scope_reason(const struct policy *policy, const struct rule *rule)
{
	if (!rule)
		return str_copy("this root is read-only unless --root names it");
	auto_free char *origin = rule_source(policy, rule);
	return str_format("%s = %s by %s", key_name(rule->key), rule->value, origin);
}

char *decision_reason(const struct policy *policy, const struct decision *decision)
{
	static const struct {
		const char *with_rule;
		const char *without;
	} words[] = {
		[CAUSE_DEFAULT] = { "allowed by", "allowed by default" },
		[CAUSE_GRANTED] = { "allowed by", "allowed" },
		[CAUSE_PRIVATE] = { "the sandbox's own copy, by", "the sandbox's own copy" },
		[CAUSE_ON_THE_WAY] = { "on the way to the grant of", "on the way to the root" },
		[CAUSE_DENIED] = { "denied by", "denied" },
		[CAUSE_MASKED] = { "masked by", "masked" },
		[CAUSE_PROTECTED] = { "protected by", "protected: it is run or obeyed outside" },
		[CAUSE_GIT_CONFIG] = { "protected by", "protected: git obeys it" },
		[CAUSE_OUTSIDE] = { NULL, "outside the writable paths" },
		[CAUSE_HIDDEN] = { NULL, "the sandbox has its own folder here" },
		[CAUSE_UNLISTED] = { NULL, "not in the allowlist" },
	};
	if (decision->cause == CAUSE_SCOPE)
		return scope_reason(policy, decision->rule);
	if (!decision->rule || !words[decision->cause].with_rule)
		return str_copy(words[decision->cause].without);
	auto_free char *origin = rule_source(policy, decision->rule);
	return str_format("%s %s", words[decision->cause].with_rule, origin);
}

static enum key key_to_allow(const struct path_query *query)
{
	if (path_below(query->path, "/dev") && !path_within(query->path, "/dev/shm"))
		return KEY_DEVICE;
	return query->access == ACCESS_WRITE ? KEY_WRITE : KEY_READ;
}

/* A command that could write cordon's own folders could write its own rules. */
static bool opens_cordons(const struct policy *policy, enum key key, const char *path)
{
	const char *const own[] = { policy->places.config_dir, policy->places.state_dir };
	for (size_t i = 0; i < ARRAY_LEN(own); i++)
		if (own[i] &&
		    (path_within(path, own[i]) || (key != KEY_READ && path_below(own[i], path))))
			return true;
	return false;
}

char *path_rule(const struct policy *policy, enum key key, const char *path)
{
	if (policy->locked[key] || opens_cordons(policy, key, path))
		return NULL;
	struct buf line = { 0 };
	buf_format(&line, "[%s] %s = ", key_section(key), key_name(key));
	const bool root_is_project = !path_within(policy->places.home, policy->places.root);
	quote_short_path(&line, path, root_is_project ? policy->places.root : NULL,
			 policy->places.home);
	return buf_take(&line);
}

char *decision_path_remedy(const struct policy *policy, const struct path_query *query,
			   const struct decision *decision)
{
	if (decision->allowed || decision->cause == CAUSE_DENIED)
		return NULL;
	return path_rule(policy, key_to_allow(query), query->path);
}
