#include "launcher/supervisor/gate.h"

#include "base/cleanup.h"
#include "launcher/host/remedy.h"

static bool refuse(const struct shortfall *shortfall)
{
	remedy_say(shortfall->refusal, shortfall->code);
	return false;
}

static void warn(const struct shortfall *shortfall, const char *layer, const char *lost)
{
	if (shortfall->refusal)
		say("warning: running without %s, so %s; see cordon doctor", layer, lost);
}

static void warn_all(const struct plan *plan, const struct survey *survey)
{
	const struct layers *layers = &plan->spec.layers;
	warn(&survey->namespaces, "namespaces",
	     layers->landlock_abi
		     ? "the network, /tmp and the host's processes are open, and secrets in the project "
		       "are not masked"
		     : "no file, process or host is protected");
	warn(&survey->network, "a network namespace", "every host can be reached");
	warn(&survey->seccomp, "seccomp", "system calls are not filtered");
	if (!layers->landlock_abi)
		warn(&survey->guard, "Landlock and the guard",
		     "protected names can be created, git's configuration is read-only, changes are not "
		     "logged, and a credential file that the host replaces is unmasked");
	else
		warn(&survey->guard, "the guard",
		     "protected names can be created, git's configuration is read-only, and changes are "
		     "not logged");
}

static bool refuse_rule(const struct plan *plan, const struct rule *rule, const char *layer,
			const struct shortfall *shortfall)
{
	auto_free char *origin = rule_origin(plan->policy, rule);
	say("%s: %s = %s needs %s, which %s", origin, key_name(rule->key), rule->value, layer,
	    shortfall->refusal ? "this host does not allow" : "[sandbox] guard = no turns off");
	return refuse(shortfall);
}

bool gate_admits(const struct plan *plan, const struct survey *survey)
{
	const struct policy *policy = plan->policy;
	const struct settings *settings = &policy->settings;
	if (settings->strictness == STRICT_YES && survey->guard.refusal) {
		say("this host does not allow %s, and fail-if-unavailable is set",
		    survey->guard.refusal == REFUSAL_LANDLOCK ? "Landlock or the guard"
							      : "the guard");
		return refuse(&survey->guard);
	}
	if (plan->needs_guard && !plan->spec.layers.guard) {
		if (settings->strictness != STRICT_NO)
			return refuse_rule(plan, plan->needs_guard, "the guard", &survey->guard);
		auto_free char *origin = rule_origin(policy, plan->needs_guard);
		say("warning: %s: without the guard, %s = %s holds only in part", origin,
		    key_name(plan->needs_guard->key), plan->needs_guard->value);
	}
	/* Going on would change the real project, or lose what the session is for. */
	if (!plan->spec.layers.namespaces && settings->project == PROJECT_EPHEMERAL)
		return refuse_rule(plan, policy->rules[KEY_PROJECT].items[0], "namespaces",
				   &survey->namespaces);
	if (!plan->spec.layers.namespaces && plan->spec.session_dir) {
		say("a session needs namespaces, which this host does not allow");
		return refuse(&survey->namespaces);
	}
	const struct rule *opening = policy_opening_rule(policy);
	if (opening && !plan->spec.layers.network)
		return refuse_rule(plan, opening, "a network namespace",
				   survey->network.refusal ? &survey->network
							   : &survey->namespaces);
	warn_all(plan, survey);
	return true;
}
