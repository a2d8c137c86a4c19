/* Turns the policy into one walk, and what the walk finds into masks, grants and protections. */
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "base/text.h"
#include "launcher/plan/mistyped.h"
#include "launcher/plan/mount_table.h"
#include "launcher/plan/project.h"
#include "launcher/plan/search.h"

enum {
	/* A command started in the home folder by chance should not wait for all of it. */
	MAX_HOME_FOLDERS = 20000
};

/*
 * A start above the home folder is not searched in depth: the system's certificates look like keys.
 */
static void add_start(struct tree_search *search, const char *dir, uint16_t scope)
{
	search_add_start(search, dir, scope);
	if (path_below(search->policy->places.home, dir))
		strv_add_unique(&search->shallow, dir);
}

/* An allow rule's glob needs a search only where its matches would not be readable anyway. */
static bool is_open(const struct plan *plan, const char *dir)
{
	const struct settings *settings = &plan->policy->settings;
	const enum cause cause = plan_decide(plan, ACCESS_READ, dir, S_IFDIR).cause;
	return settings->project != PROJECT_NONE && !settings->outside_system &&
	       cause == CAUSE_DEFAULT;
}

static void add_grants(struct plan *plan, struct tree_search *search, enum key key)
{
	policy_foreach(rule, plan->policy, key) {
		const struct pattern *pattern = &rule->pattern;
		if (pattern->glob && !is_open(plan, pattern->base))
			search_add_glob(search, pattern, MARK_GRANTED, true);
		if (key == KEY_WRITE && !pattern->glob && !rule->preset &&
		    S_ISDIR(plan_lstat(plan, pattern->base).st_mode))
			add_start(search, pattern->base, SCOPE_REPOSITORIES);
	}
}

static void add_denial(struct plan *plan, struct tree_search *search, const struct rule *rule)
{
	const struct pattern *pattern = &rule->pattern;
	const bool masks = rule->key == KEY_DENY_READ;
	if (pattern->glob && !search_glob_fills(pattern, pattern->base)) {
		/* Dependency folders are large, so there deny-write is left to the guard. */
		search_add_glob(search, pattern, masks ? MARK_DENY_READ : MARK_DENY_WRITE,
				masks || !plan->spec.layers.guard);
		return;
	}
	if (masks)
		search_close(search, pattern->base);
	if (!pattern->glob)
		return;
	auto_resolved struct resolved found = plan_resolve(plan, pattern->base);
	if (found.type == S_IFDIR && masks)
		plan_mask(plan, found.path, S_IFDIR, rule);
	else if (found.type == S_IFDIR)
		plan_protect(plan, found.path, rule);
}

static void mask_write_only_entry(struct plan *plan, const char *path)
{
	const struct stat st = plan_lstat(plan, path);
	if (!st.st_mode || S_ISLNK(st.st_mode))
		return;
	const struct decision decision = plan_decide(plan, ACCESS_READ, path, st.st_mode);
	if (decision.cause == CAUSE_SCOPE)
		plan_mask(plan, path, st.st_mode & S_IFMT, decision.rule);
}

/*
 * Masks what a write-only folder holds. The folder itself stays open, unless it cannot be listed.
 */
static void mask_write_only(struct plan *plan, const char *path)
{
	auto_resolved struct resolved found = plan_resolve(plan, path);
	if (found.links.len || !found.type)
		return; /* a symlink has a second rule for its real path */
	if (found.type != S_IFDIR) {
		mask_write_only_entry(plan, path);
		return;
	}
	if (access(path, R_OK | X_OK) < 0) {
		plan_mask(plan, path, S_IFDIR, NULL);
		return;
	}
	auto_strv struct strv entries = { 0 };
	plan_list_dir(plan, path, 0, &entries);
	vec_foreach(entry, &entries)
		mask_write_only_entry(plan, *entry);
}

static void add_write_only_rules(struct plan *plan, struct tree_search *search)
{
	policy_foreach(rule, plan->policy, KEY_WRITE_ONLY) {
		if (rule->pattern.glob)
			search_add_glob(search, &rule->pattern, MARK_WRITE_ONLY, true);
		else
			mask_write_only(plan, rule->pattern.base);
	}
}

static bool any_rule_enters(const struct policy *policy, const char *point)
{
	static const enum key keys[] = { KEY_READ, KEY_WRITE, KEY_WRITE_ONLY, KEY_DENY_READ,
					 KEY_DENY_WRITE };
	for (size_t i = 0; i < ARRAY_LEN(keys); i++)
		policy_foreach(rule, policy, keys[i])
			if (path_within(rule->pattern.base, point) ||
			    (keys[i] == KEY_DENY_READ && rule->pattern.glob &&
			     pattern_may_match_below(&rule->pattern, point)))
				return true;
	return false;
}

/*
 * Even a lookup can hang on a mount whose server has gone, so it is skipped unless a rule names it.
 */
static void avoid_remote_mounts(struct plan *plan, struct tree_search *search)
{
	const struct policy *policy = plan->policy;
	auto_strv struct strv points = { 0 };
	vec_foreach(mount, &plan->host_mounts->mounts)
		if (host_mount_is_remote(mount))
			strv_add_unique(&points, mount->point);
	vec_foreach(point, &points) {
		if (path_within(policy->places.root, *point) || any_rule_enters(policy, *point))
			continue;
		search_close(search, *point);
		strv_add(&plan->skipped_mounts, *point);
		if (!policy->root_refused && innermost_of(&plan->project->dirs, *point))
			strv_take(&plan->notes,
				  str_format(
					  "%s is a network or FUSE mount, so secrets in it are not "
					  "masked; to search it: [filesystem] read = %s",
					  *point, *point));
	}
}

static void prepare(struct plan *plan, struct tree_search *search)
{
	const struct policy *policy = plan->policy;
	vec_foreach(dir, &plan->project->dirs)
		add_start(search, *dir, SCOPE_SECRETS | SCOPE_REPOSITORIES);
	add_grants(plan, search, KEY_READ);
	add_grants(plan, search, KEY_WRITE);
	policy_foreach(rule, policy, KEY_DENY_READ)
		add_denial(plan, search, rule);
	policy_foreach(rule, policy, KEY_DENY_WRITE)
		add_denial(plan, search, rule);
	add_write_only_rules(plan, search);
	avoid_remote_mounts(plan, search);
	search_close(search, policy->places.state_dir);
	search_close(search, "/proc");
	/* Go keeps its modules, test keys and all, in a folder of the home that has no dot. */
	policy_foreach(rule, policy, KEY_TOOL_CACHE)
		if (rule->pattern.base && path_within(policy->places.home, policy->places.root) &&
		    !policy->rules[KEY_DENY_READ].len)
			search_close(search, rule->pattern.base);
}

/*
 * A large folder is searched all the same. If it were skipped, a command could fill a folder to
 * uncover the secrets in it; if it were closed, no command could use or delete it.
 */
static void note_largest(struct plan *plan, const char *dir)
{
	const char *inner = path_relative(dir, plan->policy->places.root);
	if (inner && *inner)
		strv_take(
			&plan->notes,
			str_format("%.300s holds so many folders that the search for secrets slows "
				   "each launch; delete or move it, or close it with "
				   "[filesystem] deny-read",
				   dir));
}

static int run_search(struct plan *plan, struct walk_result *result, struct error *err)
{
	const struct policy *policy = plan->policy;
	const struct places *places = &policy->places;
	auto_search struct tree_search search = { .policy = policy };
	prepare(plan, &search);

	auto_free char *cache_file = path_join(places->project_dir, "walk");
	const bool is_home_by_accident = policy->root_refused && !search.globs.len;
	int r = search_run(&search, cache_file, is_home_by_accident ? MAX_HOME_FOLDERS : SIZE_MAX,
			   result);
	if (r == -E2BIG) {
		strv_take(&plan->warnings,
			  str_format(
				  "%s is too large to search, so secrets in its subfolders are not "
				  "masked; start in a project's folder",
				  places->root));
		strv_add(&search.shallow, places->root);
		walk_result_free(result);
		r = search_run(&search, cache_file, SIZE_MAX, result);
	}
	if (result->largest)
		note_largest(plan, result->largest);
	return r < 0 ? error_errno(err, r, "cannot search %s for secrets", places->root) : 0;
}

/*
 * A folder that could not be listed may hold secrets, and the command could chmod it. So it is
 * closed whole, unless it is another user's and the command cannot enter it.
 */
static int close_unlisted(struct plan *plan, const struct walk_finding *finding, struct error *err)
{
	const struct stat st = plan_lstat(plan, finding->path);
	if (!st.st_mode ||
	    (st.st_uid != geteuid() && access(finding->path, X_OK) < 0 && errno == EACCES))
		return 0;
	if (path_within(plan->policy->places.root, finding->path)) {
		plan_lookup_failed(plan, finding->path, -EACCES);
		return error_set(err, -EACCES,
				 "cannot list %s to find the secrets in it; make it readable with "
				 "chmod u+rx, outside cordon",
				 finding->path);
	}
	if (strlen(finding->path) >= WALK_LONG_PATH_LEN) {
		auto_free char *note = str_format(
			"the paths in %.200s... are too long to search for secrets, so the "
			"innermost folder is closed; remove it outside cordon",
			finding->path);
		strv_add_unique(&plan->notes, note);
	}
	/* Scope 0 is a folder at which the walk starts, for the sake of any rule. */
	if (finding->scope == SCOPE_REPOSITORIES)
		plan_read_only(plan, finding->path, S_IFDIR, NULL);
	else if (finding->scope & (SCOPE_SECRETS | SCOPE_DENIED) || !finding->scope)
		plan_mask(plan, finding->path, S_IFDIR, NULL);
	return 0;
}

static const struct rule *matching_rule(const struct plan *plan, enum key key, const char *path,
					mode_t type)
{
	policy_foreach(rule, plan->policy, key)
		if (rule->pattern.glob &&
		    (pattern_matches(&rule->pattern, path, type == S_IFDIR) ||
		     (type == S_IFDIR && search_glob_fills(&rule->pattern, path))))
			return rule;
	return NULL;
}

static void deny(struct plan *plan, enum key key, const struct walk_finding *finding)
{
	auto_resolved struct resolved found = { .type = finding->type };
	if (finding->type == S_IFLNK && !plan_follow_link(plan, finding->path, &found))
		return;
	const struct rule *rule = matching_rule(plan, key, finding->path, found.type);
	const char *path = found.path ? found.path : finding->path;
	if (!rule)
		return;
	if (found.path)
		plan_hold_link(plan, finding->path, rule);
	if (key == KEY_DENY_READ)
		plan_mask(plan, path, found.type, rule);
	else if (found.path || found.type == S_IFDIR)
		plan_protect(plan, path, rule);
	else
		plan_read_only(plan, path, found.type, rule);
}

static void grant(struct plan *plan, const struct walk_finding *finding)
{
	const struct decision decision =
		plan_decide(plan, ACCESS_READ, finding->path, finding->type);
	if (finding->type != S_IFLNK && decision.allowed && decision.cause != CAUSE_ON_THE_WAY)
		plan_reveal(plan, finding->path, finding->type, decision.rule);
}

static int apply_finding(struct plan *plan, const struct walk_finding *finding,
			 struct secret_files *files, struct error *err)
{
	if (finding->marks & MARK_DENY_READ)
		deny(plan, KEY_DENY_READ, finding);
	if (finding->marks & MARK_DENY_WRITE)
		deny(plan, KEY_DENY_WRITE, finding);
	if (finding->marks & MARK_WRITE_ONLY)
		mask_write_only(plan, finding->path);
	if (finding->marks & MARK_SECRET)
		secret_files_add(plan, files, finding->path, finding->type);
	if (finding->marks & MARK_PID_FILE && finding->type == S_IFREG)
		plan_protect_pid_file(plan, finding->path);
	if (finding->marks & MARK_SETTINGS) {
		auto_free char *around = path_parent(finding->path);
		if (!strv_has(&plan->project->dirs, around))
			strv_add(&plan->project->settings, finding->path);
	}

	int r = finding->unlisted ? close_unlisted(plan, finding, err) : 0;
	auto_free char *dir = path_parent(finding->path);
	if (r == 0 && finding->marks & MARK_DOT_GIT)
		r = plan_add_work_tree(plan, dir, finding->type, err);
	if (r == 0 && finding->marks & MARK_GIT_HEAD)
		r = plan_add_git_dir(plan, dir, err);
	return r;
}

int plan_add_matches(struct plan *plan, struct error *err)
{
	auto_walk_result struct walk_result result = { 0 };
	auto_secret_files struct secret_files files = { 0 };
	int r = run_search(plan, &result, err);
	for (size_t i = 0; r == 0 && i < result.findings.len; i++)
		r = apply_finding(plan, &result.findings.items[i], &files, err);
	if (r < 0)
		return r;
	secret_files_mask(plan, &files);
	/* Matches of allow rules come last, since they must not reveal what is masked above. */
	vec_foreach(finding, &result.findings)
		if (finding->marks & MARK_GRANTED)
			grant(plan, finding);
	plan_warn_mistyped(plan, &result);
	return 0;
}
