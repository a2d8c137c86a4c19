#include "launcher/log/login_remedy.h"

#include "base/cleanup.h"
#include "base/path.h"
#include "base/text.h"
#include "launcher/log/mentions.h"
#include "launcher/log/shell_words.h"
#include "proxy/address.h"
#include "proxy/decide_request.h"

#define GITHUB_RULE "[sandbox] include = github-login"
#define NPM_RULE "[sandbox] include = npm-login"

enum {
	GIT_FATAL_STATUS = 128,
	GH_LOGIN_STATUS = 4,
};

static bool runs(const struct evidence *evidence, const char *program)
{
	auto_strv struct strv words = { 0 };
	shell_words_split(evidence->command, &words);
	vec_foreach(word, &words)
		if (str_equal(path_name(*word), program))
			return true;
	return false;
}

static struct login_remedy remedy_of(const struct policy *policy, const char *rule,
				     bool is_in_force)
{
	const bool can_add =
		!policy->locked[KEY_CREDENTIAL_HOSTS] && !policy->settings.host_network;
	return (struct login_remedy){ is_in_force, can_add && !is_in_force ? rule : NULL };
}

static struct login_remedy github_remedy(const struct policy *policy)
{
	const struct host forge = { .name = LOGIN_FORGE, .port = HTTPS_PORT };
	return remedy_of(policy, GITHUB_RULE,
			 request_rule_for(policy, KEY_CREDENTIAL_HOSTS, &forge));
}

struct login_remedy login_remedy_for_file(const struct evidence *evidence, const char *path)
{
	const struct policy *policy = evidence->plan->policy;
	const char *name = path_name(path);
	const char *in_home = path_relative(path, policy->places.home);
	if (mentions_name(evidence, name))
		return (struct login_remedy){ 0 };
	if (in_home && str_equal(in_home, ".npmrc"))
		return remedy_of(policy, NPM_RULE, policy->rules[KEY_LOGIN_OF].len);
	if (str_ends_with(path, "/gh/hosts.yml") ||
	    (evidence->reached_forge &&
	     (str_equal(name, ".git-credentials") || str_ends_with(path, "/git/credentials"))))
		return github_remedy(policy);
	return (struct login_remedy){ 0 };
}

struct login_remedy login_remedy_for_variable(const struct evidence *evidence, const char *name)
{
	const bool is_githubs = str_equal(name, "GH_TOKEN") || str_equal(name, "GITHUB_TOKEN");
	return is_githubs && (runs(evidence, "gh") || evidence->reached_forge) &&
			       !strstr(evidence->command, name)
		       ? github_remedy(evidence->plan->policy)
		       : (struct login_remedy){ 0 };
}

void login_remedy_note(const struct evidence *evidence)
{
	const bool may_lack_login = (evidence->status == GIT_FATAL_STATUS &&
				     evidence->reached_forge && runs(evidence, "git")) ||
				    (evidence->status == GH_LOGIN_STATUS && runs(evidence, "gh"));
	const char *rule = may_lack_login ? github_remedy(evidence->plan->policy).rule : NULL;
	if (rule && !recorder_has_remedy(evidence->recorder, rule))
		recorder_infer(
			evidence->recorder,
			&(struct event){
				.kind = EVENT_DENY,
				.op = "login",
				.target = LOGIN_FORGE,
				.reason =
					"logins stay outside the sandbox; perhaps none was needed",
				.remedy = rule });
}
