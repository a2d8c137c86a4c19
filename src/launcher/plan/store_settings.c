/* A tool's settings that lie in its masked credential store. The command gets a filtered copy. */
#include "base/cleanup.h"
#include "base/path.h"
#include "base/text.h"
#include "launcher/plan/edits.h"
#include "launcher/plan/project.h"
#include "launcher/plan/ssh_config.h"
#include "launcher/secrets/credentials.h"
#include "launcher/secrets/mixed.h"

enum {
	MAX_SETTINGS_LEN = 256 << 10 /* a larger one stays masked */
};

static bool is_masked(const struct plan *plan, const char *path, mode_t type)
{
	return plan_decide(plan, ACCESS_READ, path, type).cause == CAUSE_MASKED;
}

/* Returns false if the file must stay as it is: masked, or readable because a rule names it. */
static bool filter(const struct plan *plan, const struct rule *rule, const char *place,
		   const struct resolved *found, struct buf *out)
{
	auto_buf struct buf text = { 0 };
	if (found->type != S_IFREG || !is_masked(plan, place, S_IFREG) ||
	    plan_decide(plan, ACCESS_READ, found->path, S_IFREG).cause == CAUSE_DENIED ||
	    !text_read_no_symlinks(found->path, MAX_SETTINGS_LEN, &text))
		return false;
	if (rule->key == KEY_MIXED)
		return mixed_keep_settings(plan->policy, buf_str(&text), out);
	credentials_remove(plan->policy, settings_format_of(place), buf_str(&text), out);
	return true;
}

static void add_copy(struct plan *plan, const char *path, const struct rule *rule)
{
	auto_resolved struct resolved found = path_resolve(path);
	const bool is_ssh = str_ends_with(path, "/.ssh/config");
	/* A command that made a symlink on the way could have pointed it at any secret. */
	if ((found.type != S_IFREG && !is_ssh) ||
	    sandbox_planted_link(&plan->writable_area, &found))
		return;

	/* A masked folder hides the symlinks in it, so there the copy takes the symlink's place. */
	auto_free char *parent = path_parent(path);
	auto_resolved struct resolved dir = path_resolve(parent);
	const bool in_folder = dir.type == S_IFDIR && is_masked(plan, dir.path, S_IFDIR);
	auto_free char *place =
		in_folder ? path_join(dir.path, path_name(path)) : str_copy(found.path);
	/* In the project, git would take the copy for a change. */
	if ((!in_folder && found.type != S_IFREG) || innermost_of(&plan->spec.work_trees, place))
		return;

	auto_buf struct buf text = { 0 };
	if (is_ssh)
		ssh_config_of_user(plan, path, &text);
	else if (!filter(plan, rule, place, &found, &text))
		return;
	plan_serve(plan, place, text.data, text.len, rule);
	policy_add_fact(plan->policy, FACT_MASKED, place, rule);
	strv_add(&plan->stand_ins, place);
}

int plan_add_store_settings(struct plan *plan, struct error *err)
{
	(void)err;
	const struct policy *policy = plan->policy;
	if (!plan->spec.layers.namespaces || policy->settings.outside_system)
		return 0;
	for (enum key key = KEY_STORE_SETTINGS; key <= KEY_MIXED; key++)
		policy_foreach(rule, policy, key) {
			if (listing_proves_absent(&plan->listings, policy->places.home,
						  rule->pattern.base))
				continue;
			auto_strv struct strv paths = { 0 };
			glob_expand(rule->pattern.base, rule->pattern.glob, &paths);
			vec_foreach(path, &paths)
				add_copy(plan, *path, rule);
		}
	return 0;
}

static bool wants_scratch(const struct policy *policy, const struct spec_mount *mount)
{
	if (mount->kind != MOUNT_MASK || !S_ISDIR(mount->type) || !mount->looks_absent)
		return false;
	policy_foreach(rule, policy, KEY_SCRATCH)
		if (str_equal(rule->value, mount->rule->value))
			return true;
	return false;
}

int plan_choose_scratch_masks(struct plan *plan, struct error *err)
{
	(void)err;
	struct spec *spec = &plan->spec;
	for (size_t i = 0; i < spec->mounts.len; i++) {
		struct spec_mount *mount = &spec->mounts.items[i];
		mount->is_scratch = wants_scratch(plan->policy, mount);
		/* Writing would pass down to an inner host folder, and round the guard. */
		for (size_t j = i + 1; mount->is_scratch && j < spec->mounts.len &&
				       path_below(spec->mounts.items[j].path, mount->path);
		     j++)
			mount->is_scratch = spec->mounts.items[j].kind == MOUNT_TEXT;
	}
	return 0;
}
