#include "launcher/ask/answers.h"

#include "base/cleanup.h"
#include "base/path.h"
#include "base/text.h"
#include "launcher/profile/source.h"
#include "proxy/decide_host.h"

static bool preset_reads(const struct policy *policy, const char *name, const char *file)
{
	struct profile_source source;
	bool found = false;
	(void)source_read_preset(policy, name, &source);
	vec_foreach(rule, &source.rules)
		found |= str_equal((*rule)->file, file);
	source_free_preset(&source);
	return found;
}

/* A preset's rule was granted by the line that includes the preset, or one that includes it. */
static bool is_still_granted(const struct policy *policy, const struct grants *stored,
			     const struct rule *rule)
{
	if (grants_have(stored, rule->key, rule->value))
		return true;
	if (!rule->preset)
		return false;
	vec_foreach(grant, stored)
		if (grant->key == KEY_INCLUDE && preset_reads(policy, grant->value, rule->file))
			return true;
	return false;
}

/* We cannot tell which of several grants allowed the access, so none may have been revoked. */
static bool path_still_granted(const struct policy *policy, const struct grants *stored,
			       const struct event *question)
{
	static const enum key keys[] = { KEY_WRITE, KEY_WRITE_ONLY, KEY_READ };
	const size_t keys_len = ARRAY_LEN(keys) - !str_equal(question->op, "read");
	bool any = false;
	for (size_t i = 0; i < keys_len; i++) {
		policy_foreach(rule, policy, keys[i]) {
			if (rule->layer != LAYER_GRANT ||
			    !pattern_covers(&rule->pattern, question->target,
					    question->flags & EVENT_IS_DIR))
				continue;
			if (!is_still_granted(policy, stored, rule))
				return false;
			any = true;
		}
	}
	return any;
}

/* Whether the grant with which the sandbox was started is still there. */
static bool launch_grant_remains(const struct policy *policy, const struct grants *stored,
				 const struct event *question)
{
	if (!str_equal(question->op, "connect"))
		return path_still_granted(policy, stored, question);
	const struct decision decision =
		decide_host(policy, NULL, question->target, question->port).decision;
	return decision.allowed && decision.rule && is_still_granted(policy, stored, decision.rule);
}

/* A rule that the user wrote covers a folder's content. A stored answer covers only its path. */
static bool tool_rule_covers(const struct policy *policy, const struct grants *stored,
			     const struct event *question)
{
	const bool is_dir = question->flags & EVENT_IS_DIR;
	policy_foreach(rule, policy, grant_key(question)) {
		if (rule->layer != LAYER_GRANT
			    ? pattern_covers(&rule->pattern, question->target, is_dir)
			    : pattern_matches(&rule->pattern, question->target, is_dir) &&
				      is_still_granted(policy, stored, rule))
			return true;
	}
	return false;
}

static bool may_be_protected(const struct policy *policy, const char *name)
{
	static const enum key keys[] = { KEY_PROTECT, KEY_PROTECT_GIT };
	for (size_t i = 0; i < ARRAY_LEN(keys); i++)
		policy_foreach(rule, policy, keys[i])
			if (name_matches(rule->value, name))
				return true;
	return name[0] == '.';
}

/*
 * Approving a folder also approves writes below it, except to dot files and protected names. A
 * command could otherwise use the approval to plant a hook or an editor's task file.
 */
static bool folder_covers(const struct policy *policy, const struct given_answer *given,
			  const struct event *question)
{
	if (given->key != KEY_WRITE || !str_equal(given->reason, question->reason) ||
	    !path_below(question->target, given->target))
		return false;
	auto_strv struct strv names = { 0 };
	strv_split(&names, path_relative(question->target, given->target), '/');
	vec_foreach(name, &names)
		if (may_be_protected(policy, *name))
			return false;
	return true;
}

static bool was_granted(const struct answers *answers, const struct grants *stored,
			const struct event *question)
{
	const enum key key = grant_key(question);
	auto_free char *value = grant_value(question);
	if (value && grants_have(stored, key, value))
		return true;
	vec_foreach(given, &answers->given) {
		if (given->key != key || (given->stored && !grants_have(stored, key, given->value)))
			continue;
		if (value && given->value ? str_equal(value, given->value)
					  : str_equal(question->target, given->target))
			return true;
		if (folder_covers(answers->policy, given, question))
			return true;
	}
	if (question->flags & EVENT_TOOL)
		return tool_rule_covers(answers->policy, stored, question);
	return (question->flags & EVENT_RECHECK) &&
	       launch_grant_remains(answers->policy, stored, question);
}

static bool may_ask(const struct policy *policy, const struct event *question)
{
	if (question->flags & EVENT_TOOL)
		return policy->settings.ask & ASK_TOOLS;
	return policy->settings.ask &
	       (str_equal(question->op, "connect") ? ASK_NETWORK : ASK_FILES);
}

int answers_recall(const struct answers *answers, const struct event *question, struct error *err)
{
	auto_grants struct grants stored = { 0 };
	int r = grants_read(answers->policy->places.grants_file, &stored, err);
	if (r == 0)
		r = grants_read(answers->session_file, &stored, err);
	if (r < 0)
		return r;
	if (was_granted(answers, &stored, question))
		return RECALL_YES;
	return may_ask(answers->policy, question) ? RECALL_ASK : RECALL_NO;
}

const char *answers_file(const struct answers *answers, enum user_answer answer)
{
	if (answer == ANSWER_ALWAYS)
		return answers->policy->places.grants_file;
	return answer == ANSWER_SESSION ? answers->session_file : NULL;
}

int answers_add(struct answers *answers, const struct event *question, enum user_answer answer,
		struct error *err)
{
	struct given_answer given = {
		.key = grant_key(question),
		.value = grant_value(question),
		.target = str_copy(question->target),
		.reason = str_copy(question->reason),
	};
	const char *file = answers_file(answers, answer);
	int r = 0;
	if (file && given.value)
		r = grants_add(file, given.key, given.value, err);
	else if (file)
		r = error_set(
			err, -EINVAL,
			"cannot store the grant, as no profile can spell %s; it holds for this command",
			question->target);
	given.stored = file && r == 0;
	vec_push(&answers->given, given);
	return r;
}

void answers_free(struct answers *answers)
{
	vec_foreach(given, &answers->given) {
		free(given->value);
		free(given->target);
		free(given->reason);
	}
	free(answers->given.items);
	answers->given = (__typeof__(answers->given)){ 0 };
}
