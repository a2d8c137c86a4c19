#include "launcher/plan/plan.h"

#include "base/cleanup.h"
#include "base/path.h"
#include "base/text.h"
#include "launcher/plan/account.h"
#include "launcher/plan/enforcement.h"
#include "launcher/plan/mount_table.h"
#include "launcher/plan/project.h"
#include "launcher/profile/places.h"
#include "spec/index.h"

enum {
	MAX_ATTEMPTS = 32 /* each can reach one level deeper into folders of mode 000 */
};

static int read_machine(struct plan *plan, struct error *err)
{
	plan->writable_area = writable_area_of(plan->policy);
	plan->account = account_find();
	const int r = mount_table_read(&plan->host_mounts);
	return r < 0 ? error_errno(err, r, "cannot read /proc/self/mountinfo; mount /proc") : 0;
}

/* clang-format off */
static int (*const steps[])(struct plan *plan, struct error *err) = {
	read_machine,            /* first: every step may use the mount table and the writable area */
	plan_scrub_environment,  /* before any step sets a variable of cordon's own */
	plan_add_placeholders,   /* after that, and before settings are served with them */
	plan_find_repository,    /* repeats deny rules at outer projects, so before they are followed */
	plan_follow_rules,       /* before any decision, which needs the rules at their real paths */
	plan_add_system,         /* the first mounts, which plan->system_len counts */
	plan_add_grants,         /* after that, to warn of a rule that names /tmp or /run */
	plan_add_caches,         /* needs the repository, which selects the caches */
	plan_add_denials,        /* after the allow rules are known that may lift a mask */
	plan_add_protected,      /* after the facts that say which folders are the project's */
	plan_protect_git,        /* before the walk, which then skips the repositories done here */
	plan_add_matches,        /* after the facts that say what is masked already */
	plan_protect_dotfiles,   /* after the walk has found the network mounts to stay out of */
	plan_add_settings,       /* needs the walk's work trees, and must not copy a masked file */
	plan_add_store_settings, /* needs every mask, and the work trees too */
	plan_add_authority,      /* needs every mask, and may protect a file of the project */
	plan_check_lookups,      /* after the last step that looks at the project */
	plan_close_crowded,      /* after the last step that adds mounts in the project */
	plan_add_etc,            /* before the last variables, since it sets those for the proxy */
	plan_add_sockets,        /* after every mount that could uncover a socket of the host */
	plan_finish_environment, /* "set" has the last word, and git's settings list every mask */
	plan_add_shell_start,    /* after "set", whose BASH_ENV and ZDOTDIR it hands on */
	plan_arrange,            /* needs every mount and every fact */
	plan_choose_mask_looks,  /* once each path has only one mount */
	plan_choose_scratch_masks, /* among those that look absent */
	plan_choose_watched_masks, /* likewise */
};
/* clang-format on */

/*
 * An agent loads hooks and MCP servers from the folder in which it starts, and from those above it.
 * So the protected names hold in each folder from there up to the root. Otherwise a command could
 * remove the very hook that puts it in the sandbox.
 */
static void add_agent_folders(struct policy *policy, const char *agent_dir)
{
	auto_free char *dir = str_copy(agent_dir);
	for (; *dir && path_below(dir, policy->places.root); *strrchr(dir, '/') = '\0') {
		/* A protected path in the folder keeps a symlink from taking its place. */
		auto_free char *profile = path_join(dir, PROJECT_PROFILE);
		policy_add_fact(policy, FACT_PROJECT, dir, NULL);
		policy_add_fact(policy, FACT_PROTECTED, profile, NULL);
	}
}

static int build_once(const struct plan_request *request, struct plan **plan, struct strv *reopened,
		      struct error *err)
{
	struct plan *new = mem_zeroed(1, sizeof(*new));
	struct policy *policy = policy_copy(request->policy);
	*new = (struct plan){
		.spec = {
			.policy = policy,
			.layers = request->layers,
			.session_dir = request->session_dir ? str_copy(request->session_dir) : NULL,
			.cwd_from_sandbox = request->cwd_from_sandbox,
		},
		.policy = policy,
		.project = mem_zeroed(1, sizeof(struct project_state)),
		.self = request->self,
		.is_query = request->is_query,
		.removes_repository = request->removes_repository,
		.is_check = request->is_check,
		.given_environment = request->environment,
	};
	if (request->agent_dir)
		add_agent_folders(policy, request->agent_dir);
	new->project->start_ns = stamp_clock_ns();
	int r = 0;
	for (size_t i = 0; r >= 0 && i < ARRAY_LEN(steps); i++)
		r = steps[i](new, err);
	vec_foreach(path, &new->reopened)
		strv_add(reopened, *path);
	if (r < 0) {
		plan_free(new);
		return r;
	}
	spec_add_enforcement(&new->spec);
	if (new->omitted_warnings)
		strv_take(&new->warnings,
			  str_format("and %zu more about rules; to list them: cordon check",
				     new->omitted_warnings));
	*plan = new;
	return 0;
}

int plan_build(const struct plan_request *request, struct plan **plan, struct error *err)
{
	auto_strv struct strv reopened = { 0 };
	int r = 0;
	for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
		const size_t before = reopened.len;
		r = build_once(request, plan, &reopened, err);
		if (r == 0 || reopened.len == before)
			break;
	}
	if (r == 0 && reopened.len)
		strv_take(&(*plan)->warnings,
			  str_format("%s%s could not be read to tell what must be masked or "
				     "protected, so cordon ran chmod u+rX on it",
				     reopened.items[0], reopened.len > 1 ? " (and more)" : ""));
	return r;
}

static void project_free(struct project_state *project)
{
	vec_foreach(repository, &project->repositories) {
		free(repository->common_dir);
		git_setup_free(&repository->setup);
	}
	free(project->repositories.items);
	strv_free(&project->dirs);
	git_layout_free(&project->own);
	jj_workspace_free(&project->jj);
	git_setup_free(&project->user);
	strv_free(&project->git_dirs);
	strv_free(&project->settings);
	secret_files_free(&project->secret_files);
	free(project);
}

void plan_free(struct plan *plan)
{
	if (!plan)
		return;
	spec_free(&plan->spec);
	struct strv *const lists[] = {
		&plan->tool_folders, &plan->rule_folders, &plan->granted_folders, &plan->absent,
		&plan->exempt,	     &plan->stand_ins,	  &plan->warnings,	  &plan->notes,
		&plan->writable,     &plan->reopened,	  &plan->skipped_mounts,  &plan->stores
	};
	for (size_t i = 0; i < ARRAY_LEN(lists); i++)
		strv_free(lists[i]);
	vec_foreach(absence, &plan->absences)
		free(absence->line);
	free(plan->absences.items);
	if (plan->project)
		project_free(plan->project);
	writable_area_free(&plan->writable_area);
	mount_table_free(plan->host_mounts);
	listing_cache_free(&plan->listings);
	free(plan->failed_path);
	account_free(plan->account);
	authority_order_free(&plan->authority);
	free(plan->cache_dir);
	free(plan->repository);
	free(plan);
}
