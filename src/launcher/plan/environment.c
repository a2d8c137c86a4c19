/* The command's environment. */
#include "base/cleanup.h"
#include "base/path.h"
#include "base/text.h"
#include "launcher/plan/project.h"
#include "launcher/secrets/secret.h"

int plan_scrub_environment(struct plan *plan, struct error *err)
{
	(void)err;
	auto_buf struct buf name = { 0 };
	for (char *const *entry = plan->given_environment; entry && *entry; entry++) {
		const char *equals = strchr(*entry, '=');
		if (!equals)
			continue;
		buf_resize(&name, 0);
		buf_add(&name, *entry, (size_t)(equals - *entry));
		if (variable_reaches_command(plan->policy, name.data, equals + 1))
			strv_add(&plan->spec.environment, *entry);
		else
			strv_add(&plan->spec.withheld_variables, name.data);
	}
	plan_mend_git_environment(plan);
	plan_setenv(plan, "CORDON", "1");
	return 0;
}

/* git stops looking for its repository at the edge of a file system, such as an overlay. */
static bool overlay_parts_root_from_git(const struct plan *plan)
{
	const char *work_tree = plan->project->own.work_tree;
	auto_free char *of_home = path_join(plan->policy->places.home, ".git");
	if (!work_tree)
		return plan->has_home_overlay && access(of_home, F_OK) == 0;
	return !str_equal(work_tree, plan->policy->places.root) &&
	       (plan->policy->settings.project == PROJECT_EPHEMERAL ||
		plan_needs_overlay_at(plan, work_tree));
}

int plan_finish_environment(struct plan *plan, struct error *err)
{
	if (overlay_parts_root_from_git(plan))
		plan_setenv(plan, "GIT_DISCOVERY_ACROSS_FILESYSTEM", "1");
	policy_foreach(rule, plan->policy, KEY_SET) {
		const char *equals = strchr(rule->value, '=');
		if (!equals)
			return error_set(err, -EINVAL, "cannot set %s: write it as NAME=VALUE",
					 rule->value);
		auto_free char *name = str_copy_n(rule->value, (size_t)(equals - rule->value));
		plan_setenv(plan, name, equals + 1);
	}
	plan_add_git_helpers(plan);
	plan_hide_from_git(plan);
	return 0;
}
