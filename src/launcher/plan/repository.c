/* The project around the root, and the git directories that belong to it. */
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "launcher/plan/project.h"
#include "launcher/profile/load.h"
#include "launcher/profile/places.h"
#include "launcher/util/resolve.h"

/*
 * Whether dir holds a .git, a .jj or a profile that makes it a project. Another user's entry in a
 * shared folder such as /tmp does not count. The sticky bit alone must not decide, since a command
 * can set it on the project.
 */
static bool marks_project(struct plan *plan, const char *dir, const char *name)
{
	auto_free char *path = path_join(dir, name);
	const struct stat entry = plan_lstat(plan, path);
	if (!entry.st_mode || entry.st_uid == geteuid())
		return entry.st_mode != 0;
	const struct stat folder = plan_lstat(plan, dir);
	return !(folder.st_mode & S_ISVTX) || folder.st_uid == entry.st_uid ||
	       (folder.st_uid == geteuid() && folder.st_uid != 0);
}

/* As with git, a store whose workspace is the home folder decides what is checked out there. */
static void find_jj_workspace(struct plan *plan, const char *dir)
{
	const struct places *places = &plan->policy->places;
	struct jj_workspace *jj = &plan->project->jj;
	if (jj_workspace_read(dir, jj) &&
	    (path_within(places->home, jj->main_dir) || path_within(jj->store, places->state_dir)))
		jj_workspace_free(jj);
}

static void add_project_dir(struct plan *plan, const char *dir, bool has_dot_git, bool has_dot_jj)
{
	struct project_state *project = plan->project;
	if (has_dot_jj && !project->jj.dir && !plan->spec.work_trees.len)
		find_jj_workspace(plan, dir);
	strv_add(&project->dirs, dir);
	policy_add_fact(plan->policy, FACT_PROJECT, dir, NULL);
	if (!has_dot_git)
		return;
	/*
	 * Only the nearest .git is the root's own. Otherwise a command could damage it to get write
	 * access to the repository around it.
	 */
	if (!plan->spec.work_trees.len && !project->own.git_dir)
		git_layout_of_work_tree(dir, &project->own);
	strv_add(&plan->spec.work_trees, dir);
}

static void find_project_dirs(struct plan *plan)
{
	const struct places *places = &plan->policy->places;
	auto_free char *dot_git = path_join(places->root, ".git");
	add_project_dir(plan, places->root, plan_lstat(plan, dot_git).st_mode != 0,
			marks_project(plan, places->root, ".jj"));
	if (!plan->project->own.git_dir)
		git_layout_of_dir(places->root, &plan->project->own);

	auto_free char *dir = path_parent(places->root);
	while (!path_within(places->home, dir)) {
		const bool has_dot_git = marks_project(plan, dir, ".git");
		const bool has_dot_jj = marks_project(plan, dir, ".jj");
		if (has_dot_git || has_dot_jj || marks_project(plan, dir, PROJECT_PROFILE)) {
			add_project_dir(plan, dir, has_dot_git, has_dot_jj);
			policy_repeat_denies(plan->policy, dir, plan->given_environment);
		}
		path_go_up(&dir);
	}
}

/*
 * Whether this is a git directory whose work tree is the home folder, such as ~/.dotfiles. Whoever
 * writes it decides what the next checkout puts in the home.
 */
static bool belongs_to_home(const char *git_dir, const char *home)
{
	const char *rest = path_relative(git_dir, home);
	return path_within(home, git_dir) ||
	       (rest && rest[0] == '.' && (!strchr(rest, '/') || str_after(rest, ".git/")));
}

static void add_store(struct plan *plan, const char *dir)
{
	if (!path_within(dir, plan->policy->places.root) && strv_add_unique(&plan->stores, dir))
		policy_add_fact(plan->policy, FACT_GIT_DIR, dir, NULL);
}

static void add_git_dir(struct plan *plan, const char *dir)
{
	strv_add_unique(&plan->spec.git_dirs, dir);
	add_store(plan, dir);
}

static void note_unconfirmed_store(struct plan *plan, const struct jj_workspace *jj)
{
	if (plan_decide(plan, ACCESS_WRITE, jj->store, S_IFDIR).allowed)
		return;
	const bool is_colocated = jj_is_colocated(jj);
	strv_take(&plan->notes,
		  str_format(
			  "%s/.jj leads to %s, which does not name this workspace and so stays "
			  "read-only; add the workspace again outside cordon with a current jj; to "
			  "allow: [filesystem] write = %s%s%s",
			  jj->dir, jj->store, jj->store, is_colocated ? ", " : "",
			  is_colocated ? jj->git_dir : ""));
}

/* A second workspace shares the caches of the first, as a linked work tree does. */
static void add_jj_stores(struct plan *plan)
{
	const struct jj_workspace *jj = &plan->project->jj;
	add_store(plan, jj->working_copy);
	if (!jj->is_confirmed) {
		note_unconfirmed_store(plan, jj);
		return;
	}
	add_store(plan, jj->store);
	if (plan->spec.git_dirs.len || path_within(jj->git_dir, plan->policy->places.root))
		return;
	if (jj_is_colocated(jj))
		add_git_dir(plan, jj->git_dir);
	free(plan->repository);
	plan->repository = str_copy(jj_is_colocated(jj) ? jj->git_dir : jj->main_dir);
}

static void note_unconfirmed(struct plan *plan, const struct git_layout *own)
{
	const struct path_query query = { ACCESS_WRITE, own->common_dir, .is_dir = true };
	if (path_within(own->common_dir, plan->policy->places.root) ||
	    policy_decide_path(plan->policy, &query).allowed)
		return;
	strv_take(
		&plan->notes,
		str_format("%s/.git leads to %s, which does not name this work tree and so stays "
			   "read-only; after a move, run `git worktree repair` outside cordon; to "
			   "allow: [filesystem] write = %s",
			   own->work_tree, own->common_dir, own->common_dir));
}

const struct git_setup *plan_git_setup(struct plan *plan, const struct git_layout *layout)
{
	struct project_state *project = plan->project;
	vec_foreach(known, &project->repositories)
		if (str_equal(known->common_dir, layout->common_dir))
			return &known->setup;

	vec_push(&project->repositories,
		 (struct repository){ .common_dir = str_copy(layout->common_dir) });
	struct repository *repository = &project->repositories.items[project->repositories.len - 1];
	auto_free char *config = path_join(layout->common_dir, "config");
	const struct git_setup_context context = { plan->policy->places.home, layout->git_dir };
	git_setup_read(&repository->setup, config, &context);
	return &repository->setup;
}

void plan_protected_dirs(const struct plan *plan, struct strv *dirs)
{
	vec_foreach(fact, &plan->policy->path_facts)
		if (fact->fact == FACT_PROJECT)
			strv_add(dirs, fact->path);
	policy_foreach(rule, plan->policy, KEY_WRITE)
		strv_add(dirs, rule->pattern.base);
	policy_foreach(rule, plan->policy, KEY_WRITE_ONLY)
		strv_add(dirs, rule->pattern.base);
}

bool policy_in_project(const struct policy *policy, const char *path)
{
	vec_foreach(fact, &policy->path_facts)
		if (fact->fact == FACT_PROJECT && path_within(path, fact->path))
			return true;
	return false;
}

/* The root, and each project or writable folder around it that does not hold the home folder. */
static void list_projects(struct plan *plan)
{
	const struct places *places = &plan->policy->places;
	auto_strv struct strv dirs = { 0 };
	plan_protected_dirs(plan, &dirs);
	vec_foreach(dir, &dirs)
		if (path_within(places->root, *dir) && !path_within(places->home, *dir))
			strv_add_unique(&plan->spec.projects, *dir);
}

int plan_find_repository(struct plan *plan, struct error *err)
{
	(void)err;
	const struct places *places = &plan->policy->places;
	find_project_dirs(plan);
	list_projects(plan);

	const struct git_layout *own = &plan->project->own;
	const bool usable = own->work_tree && !plan->removes_repository &&
			    !belongs_to_home(own->common_dir, places->home);
	const bool confirmed = usable && git_layout_is_confirmed(own);
	/*
	 * This name selects the package caches, so a forged .git file must not choose another
	 * project's.
	 */
	plan->repository = str_copy(confirmed ? own->common_dir : places->root);
	if (confirmed) {
		add_git_dir(plan, own->git_dir);
		add_git_dir(plan, own->common_dir);
	} else if (usable) {
		note_unconfirmed(plan, own);
	}
	if (plan->project->jj.dir)
		add_jj_stores(plan);
	return 0;
}
