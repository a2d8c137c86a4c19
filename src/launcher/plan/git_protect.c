/*
 * Keeps the command from leaving something that git would later run outside the sandbox.
 *
 * The guard protects the names in every git directory by itself. The plan adds what the user's
 * symlinks and settings lead to. The project's own hooks also get read-only mounts, since the guard
 * does not see chmod. Without the guard, everything does.
 */
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "launcher/plan/project.h"
#include "launcher/plan/search.h"
#include "launcher/profile/expand.h"
#include "launcher/util/resolve.h"
#include "spec/decide.h"
#include "spec/facts.h"

enum {
	MAX_MODULE_DEPTH = 32
};

/* What is passed along while one repository is protected. */
struct visit {
	struct plan *plan;
	bool mounts; /* false where the guard is enough, so that the repository can be deleted */
	struct error *err;
};

static int protect_git_dir(const struct visit *visit, const struct git_layout *layout,
			   unsigned int depth);

static const struct rule *rule_for(const struct plan *plan, const char *name)
{
	return search_name_rule(plan->policy, KEY_PROTECT_GIT, name);
}

/* Notes cite the rule for "name", the entry of a git directory whose job the path does. */
static void protect(const struct visit *visit, const char *path, const char *name)
{
	struct plan *plan = visit->plan;
	auto_resolved struct resolved resolved = plan_resolve(plan, path);
	/* core.hooksPath = /dev/null is the usual way to turn hooks off. */
	if (resolved.type == S_IFCHR && !resolved.links.len)
		return;
	const struct rule *rule = rule_for(plan, name);
	if (visit->mounts && resolved.type != S_IFCHR) {
		plan_protect(plan, path, rule);
		return;
	}
	vec_foreach(link, &resolved.links)
		policy_add_fact(plan->policy, FACT_PROTECTED, *link, rule);
	if (resolved.type != S_IFCHR)
		policy_add_fact(plan->policy, FACT_PROTECTED, resolved.path, rule);
}

/* A hook that the user made not executable needs a mount, or a command could chmod it back. */
static bool is_dormant_hook(const char *path)
{
	return git_is_hook_name(path_name(path)) && access(path, X_OK) < 0 && errno == EACCES;
}

/* A hook is often a symlink to a script in the work tree. */
static void protect_each_hook(const struct visit *visit, const char *hooks_dir)
{
	const struct visit mounting = { visit->plan, true, visit->err };
	auto_strv struct strv hooks = { 0 };
	plan_list_dir(visit->plan, hooks_dir, 0, &hooks);
	vec_foreach(hook, &hooks) {
		if (git_is_hook_sample(*hook))
			continue;
		const mode_t mode = plan_lstat(visit->plan, *hook).st_mode;
		if (!visit->mounts && is_dormant_hook(*hook))
			protect(&mounting, *hook, "hooks");
		else if (!mode || S_ISLNK(mode))
			protect(visit, *hook, "hooks");
	}
}

static void protect_hooks_paths(const struct visit *visit, const struct git_setup *setup,
				const char *base)
{
	vec_foreach(value, &setup->hooks_paths) {
		auto_free char *path = path_join(base, *value);
		/* husky's hooks in DIR/_ do nothing but run their namesakes in DIR. */
		auto_free char *parent = path_parent(path);
		const bool is_husky = str_equal(path_name(path), "_") && !path_within(base, parent);
		protect(visit, is_husky ? parent : path, "hooks");
		protect_each_hook(visit, path);
		if (!str_equal(*value, "/dev/null"))
			strv_take(&visit->plan->spec.hook_folders, path_absolute(base, *value));
	}
}

/*
 * Tidies the path as text. A symlink at a name that ".." cancels could divert it, so that counts
 * too.
 */
static void note_hooks_path(struct spec *spec, const char *common_dir, const char *path)
{
	auto_strv struct strv names = { 0 };
	auto_buf struct buf tail = { 0 };
	strv_split(&names, path, '/');
	vec_foreach(name, &names) {
		if (str_equal(*name, "..") && tail.len && !str_ends_with(tail.data, "/..")) {
			vec_push(&spec->relative_hooks,
				 ((struct relative_hooks){ str_copy(common_dir),
							   str_copy(tail.data) }));
			buf_resize(&tail, (size_t)(strrchr(tail.data, '/') - tail.data));
		} else if (!str_equal(*name, ".")) {
			buf_format(&tail, "/%s", *name);
		}
	}
	vec_push(&spec->relative_hooks,
		 ((struct relative_hooks){ str_copy(common_dir),
					   str_copy(tail.len ? tail.data : "/") }));
}

static void note_relative_hooks(struct plan *plan, const struct git_setup *setup,
				const char *common_dir)
{
	vec_foreach(value, &setup->hooks_paths)
		if (**value != '/')
			note_hooks_path(&plan->spec, common_dir, *value);
}

static int protect_includes(const struct visit *visit, const struct git_setup *setup,
			    const char *source)
{
	plan_lookup_failed(visit->plan, source, setup->error);
	vec_foreach(path, &setup->closed)
		plan_lookup_failed(visit->plan, *path, -EACCES);
	if (setup->truncated)
		return error_set(
			visit->err, -E2BIG,
			"cannot protect what git's configuration in %s points to: it has "
			"over %d includes or hook folders, or a file over %d MiB; shorten it",
			source, GIT_SETUP_MAX_PATHS, GIT_SETUP_MAX_LEN >> 20);
	vec_foreach(path, &setup->includes)
		protect(visit, *path, "config");
	return 0;
}

/* Whether the guard lets git replace the file, which a mount on it would stop. */
static bool is_rewritten(const struct plan *plan, const char *git_dir, const char *path)
{
	const struct path_query query = { ACCESS_WRITE, path, .git_dir = git_dir };
	return policy_decide_path(plan->policy, &query).cause == CAUSE_GIT_CONFIG;
}

static void protect_entries(const struct visit *visit, const char *git_dir)
{
	struct plan *plan = visit->plan;
	policy_foreach(rule, plan->policy, KEY_PROTECT_GIT) {
		auto_free char *path = path_join(git_dir, rule->value);
		const struct stat st = plan_lstat(plan, path);
		if (!plan->spec.layers.guard || S_ISLNK(st.st_mode) ||
		    (visit->mounts && S_ISDIR(st.st_mode) && !is_rewritten(plan, git_dir, path)))
			protect(visit, path, rule->value);
		if (st.st_mode && str_equal(rule->value, "hooks"))
			protect_each_hook(visit, path);
	}
}

/* A submodule's name may hold slashes, so its git directory lies at any depth of "modules". */
/* NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_MODULE_DEPTH */
static int protect_modules(const struct visit *visit, const char *dir, unsigned int depth)
{
	auto_strv struct strv children = { 0 };
	plan_list_dir(visit->plan, dir, S_IFDIR, &children);
	if (children.len && depth > MAX_MODULE_DEPTH) {
		plan_protect(visit->plan, dir, rule_for(visit->plan, "hooks"));
		return 0;
	}
	const struct visit nested = { visit->plan, !visit->plan->spec.layers.guard, visit->err };
	vec_foreach(child, &children) {
		auto_layout struct git_layout layout = { 0 };
		const int r = git_layout_of_dir(*child, &layout)
				      ? protect_git_dir(&nested, &layout, depth + 1)
				      : protect_modules(visit, *child, depth + 1);
		if (r < 0)
			return r;
	}
	return 0;
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_MODULE_DEPTH */
static int protect_once(const struct visit *visit, const char *dir, unsigned int depth)
{
	if (!strv_add_unique(&visit->plan->project->git_dirs, dir))
		return 0;
	protect_entries(visit, dir);
	auto_free char *modules = path_join(dir, "modules");
	return protect_modules(visit, modules, depth);
}

/* Without the guard, one mount stands for those that each linked work tree would need. */
static void close_other_work_trees(struct plan *plan, const char *common_dir)
{
	auto_free char *path = path_join(common_dir, "worktrees");
	const mode_t type = plan->spec.layers.guard ? 0 : plan_lstat(plan, path).st_mode & S_IFMT;
	if (type)
		plan_read_only(plan, path, type, rule_for(plan, "commondir"));
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_MODULE_DEPTH */
static int protect_git_dir(const struct visit *visit, const struct git_layout *layout,
			   unsigned int depth)
{
	struct plan *plan = visit->plan;
	int r = 0;
	if (!strv_has(&plan->project->git_dirs, layout->common_dir)) {
		close_other_work_trees(plan, layout->common_dir);
		note_relative_hooks(plan, &plan->project->user, layout->common_dir);
		note_relative_hooks(plan, plan_git_setup(plan, layout), layout->common_dir);
		r = protect_includes(visit, plan_git_setup(plan, layout), layout->common_dir);
		if (r == 0)
			r = protect_once(visit, layout->common_dir, depth);
	}
	return r < 0 ? r : protect_once(visit, layout->git_dir, depth);
}

static int protect_repository(const struct visit *visit, const struct git_layout *layout)
{
	struct plan *plan = visit->plan;
	const int r = protect_git_dir(visit, layout, 0);
	if (r < 0)
		return r;

	const struct git_setup *setup = plan_git_setup(plan, layout);
	auto_git_setup struct git_setup own = { 0 };
	if (setup->worktree_config) {
		auto_free char *config = path_join(layout->git_dir, "config.worktree");
		const struct git_setup_context context = { plan->policy->places.home, NULL };
		git_setup_read(&own, config, &context);
	}
	const char *base = layout->work_tree ? layout->work_tree : layout->git_dir;
	protect_hooks_paths(visit, &plan->project->user, base);
	protect_hooks_paths(visit, setup, base);
	protect_hooks_paths(visit, &own, base);
	note_relative_hooks(plan, &own, layout->common_dir);
	return protect_includes(visit, &own, layout->git_dir);
}

/* The settings of the known repository that dir is a linked work tree of, or NULL. */
static const struct git_setup *known_setup(const struct project_state *project, const char *dir)
{
	auto_free char *pointer = git_pointer_of(dir);
	auto_free char *worktrees = pointer ? path_parent(pointer) : NULL;
	vec_foreach(known, &project->repositories) {
		const char *rest = worktrees ? path_relative(worktrees, known->common_dir) : NULL;
		if (rest && str_equal(rest, "worktrees") && !known->setup.worktree_config)
			return &known->setup;
	}
	return NULL;
}

static int protect_work_tree(const struct visit *visit, const char *dir, mode_t dot_git_type)
{
	const struct project_state *project = visit->plan->project;
	auto_free char *dot_git = path_join(dir, ".git");
	if (dot_git_type != S_IFDIR && visit->mounts)
		plan_read_only(visit->plan, dot_git, dot_git_type,
			       rule_for(visit->plan, "commondir"));

	/* There may be hundreds of these, so they cost one read each. */
	const struct git_setup *known = dot_git_type == S_IFREG ? known_setup(project, dir) : NULL;
	if (known) {
		protect_hooks_paths(visit, &project->user, dir);
		protect_hooks_paths(visit, known, dir);
		return 0;
	}

	auto_layout struct git_layout layout = { 0 };
	if (git_layout_of_work_tree(dir, &layout))
		return protect_repository(visit, &layout);
	/* Or one command could delete HEAD, and the next would find the rest unprotected. */
	const struct git_layout partial = { (char *)dir, dot_git, dot_git };
	return dot_git_type == S_IFDIR ? protect_repository(visit, &partial) : 0;
}

int plan_add_work_tree(struct plan *plan, const char *dir, mode_t dot_git_type, struct error *err)
{
	if (!strv_add_unique(&plan->spec.work_trees, dir))
		return 0;
	const struct visit visit = { plan, !plan->spec.layers.guard, err };
	return protect_work_tree(&visit, dir, dot_git_type);
}

int plan_add_git_dir(struct plan *plan, const char *dir, struct error *err)
{
	const struct visit visit = { plan, !plan->spec.layers.guard, err };
	auto_layout struct git_layout layout = { 0 };
	return git_layout_of_dir(dir, &layout) ? protect_repository(&visit, &layout) : 0;
}

static void read_user_file(const struct visit *visit, const char *dir, const char *name,
			   const struct git_setup_context *context)
{
	auto_free char *path = path_join(dir, name);
	if (*name && git_setup_read(&visit->plan->project->user, path, context))
		protect(visit, path, "config");
}

/* A variable adds a file here and replaces none, since the user's next git may run without it. */
static int read_user_setup(const struct visit *visit)
{
	struct plan *plan = visit->plan;
	const struct places *places = &plan->policy->places;
	struct project_state *project = plan->project;
	const struct git_setup_context context = { places->home, project->own.git_dir };
	const char *system = environment_get(plan->given_environment, "GIT_CONFIG_SYSTEM");
	const char *global = environment_get(plan->given_environment, "GIT_CONFIG_GLOBAL");
	auto_free char *user_dir = path_parent(places->config_dir);

	read_user_file(visit, places->cwd, system ? system : "/etc/gitconfig", &context);
	read_user_file(visit, user_dir, "git/config", &context);
	read_user_file(visit, places->home, ".gitconfig", &context);
	read_user_file(visit, places->cwd, global ? global : "", &context);
	plan_read_git_environment(plan->given_environment, &project->user, &context);
	return protect_includes(visit, &project->user, places->home);
}

/* The walk and the protected names cover a jj store in the root, but not one elsewhere. */
static int protect_jj_store(const struct visit *visit)
{
	struct plan *plan = visit->plan;
	const struct jj_workspace *jj = &plan->project->jj;
	if (!jj->dir || !strv_has(&plan->stores, jj->store))
		return 0;
	auto_free char *config = path_join(jj->store, "config.toml");
	plan_protect(plan, config,
		     search_name_rule(plan->policy, KEY_PROTECT, ".jj/repo/config.toml"));
	const struct git_layout layout = { .git_dir = jj->git_dir, .common_dir = jj->git_dir };
	return strv_has(&plan->project->git_dirs, jj->git_dir) ? 0
							       : protect_repository(visit, &layout);
}

int plan_protect_git(struct plan *plan, struct error *err)
{
	const struct project_state *project = plan->project;
	const struct visit visit = { plan, true, err };
	int r = read_user_setup(&visit);
	if (r == 0 && project->own.git_dir)
		r = protect_repository(&(struct visit){ plan, !plan->removes_repository, err },
				       &project->own);
	if (r == 0)
		r = protect_jj_store(&visit);

	vec_foreach(dir, &plan->spec.work_trees) {
		auto_free char *dot_git = path_join(*dir, ".git");
		const bool is_done =
			project->own.git_dir && str_equal(project->own.git_dir, dot_git);
		const mode_t type =
			r < 0 || is_done ? 0 : plan_lstat(plan, dot_git).st_mode & S_IFMT;
		if (type)
			r = protect_work_tree(&visit, *dir, type);
	}
	return r;
}
