#include "launcher/plan/loose_search.h"

#include <ctype.h>
#include <linux/openat2.h>

#include "base/cleanup.h"
#include "base/dir.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "launcher/plan/build.h"
#include "launcher/plan/search.h"
#include "launcher/profile/lookalike.h"

enum {
	FOLDER_COST = 16 /* opening a folder takes as long as reading this many entries */
};

static char *find_below(struct loose_search *search, const char *dir, char *const *names);

static char *lower_case(const char *text)
{
	char *copy = str_copy(text);
	for (char *at = copy; *at; at++)
		*at = (char)tolower((uint8_t)*at);
	return copy;
}

/* Brackets may be meant as they stand, as in app/[id], so a glob is compared as a name too. */
static bool fits(const struct loose_search *search, const char *typed, const char *name)
{
	if (lookalike_same(typed, name))
		return true;
	if (!strpbrk(typed, "*?["))
		return search->slips && lookalike_slip(typed, name);
	auto_free char *glob = lower_case(typed);
	auto_free char *lower = lower_case(name);
	return name_matches(glob, lower);
}

static bool is_skipped(const struct plan *plan, const char *name)
{
	return str_equal(name, ".git") || search_name_rule(plan->policy, KEY_DEPENDENCY, name);
}

/* Appends the entries that fit a name, or for "**" the subfolders to enter. */
static void list_fitting(struct loose_search *search, const char *path, const char *typed,
			 struct strv *found)
{
	const struct plan *plan = search->plan;
	if (search->budget < FOLDER_COST || innermost_of(&plan->skipped_mounts, path) ||
	    !plan_decide(plan, ACCESS_READ, path, S_IFDIR).allowed)
		return;
	search->budget -= FOLDER_COST;
	const bool any_depth = str_equal(typed, "**");
	auto_dir struct dir dir = dir_open(AT_FDCWD, path, RESOLVE_NO_SYMLINKS);
	for (; search->budget && dir_next(&dir); search->budget--)
		if (any_depth ? dir.type == S_IFDIR && !is_skipped(plan, dir.name)
			      : fits(search, typed, dir.name))
			strv_take(found, path_join(path, dir.name));
	strv_sort(found);
}

static char *find_in_entries(struct loose_search *search, const char *dir, const char *typed,
			     char *const *rest)
{
	auto_strv struct strv entries = { 0 };
	list_fitting(search, dir, typed, &entries);
	char *found = NULL;
	for (size_t i = 0; !found && i < entries.len; i++)
		found = find_below(search, entries.items[i], rest);
	return found;
}

static bool is_open(const struct loose_search *search, const char *path)
{
	struct stat st;
	const enum access access = search->key == KEY_DENY_READ ? ACCESS_READ : ACCESS_WRITE;
	auto_free char *parent = path_parent(path);
	return lstat(path, &st) == 0 &&
	       plan_decide(search->plan, ACCESS_READ, parent, S_IFDIR).allowed &&
	       plan_decide(search->plan, access, path, st.st_mode).cause != CAUSE_DENIED;
}

/* names ends with NULL. A name that exists as it was typed is taken as meant. */
static char *find_below(struct loose_search *search, const char *dir, char *const *names)
{
	if (!names || !*names)
		return is_open(search, dir) ? str_copy(dir) : NULL;
	if (str_equal(*names, "**")) {
		char *found = find_below(search, dir, names + 1);
		return found || !search->descends ? found
						  : find_in_entries(search, dir, *names, names);
	}
	auto_free char *path = path_join(dir, *names);
	struct stat st;
	if (innermost_of(&search->plan->skipped_mounts, path))
		return NULL;
	if (lstat(path, &st) < 0)
		return find_in_entries(search, dir, *names, names + 1);
	return S_ISDIR(st.st_mode) || !names[1] ? find_below(search, path, names + 1) : NULL;
}

char *loose_find(struct loose_search *search, const struct pattern *pattern)
{
	const char *root = search->plan->policy->places.root;
	const char *in_root = path_relative(pattern->base, root);
	auto_strv struct strv names = { 0 };
	strv_split(&names, in_root ? in_root : pattern->base, '/');
	strv_split(&names, pattern->glob, '/');
	return find_below(search, in_root ? root : "/", names.items);
}
