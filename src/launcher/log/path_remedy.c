#include "launcher/log/path_remedy.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/dir.h"
#include "base/path.h"
#include "base/text.h"
#include "launcher/log/shell_words.h"
#include "spec/builtin.h"
#include "spec/single_file.h"

enum {
	MAX_LISTED = 2000
};

static struct decision decide(const struct policy *policy, enum access access, const char *path,
			      bool is_dir)
{
	return policy_decide_path(policy, &(struct path_query){ access, path, .is_dir = is_dir });
}

static bool exists(const char *path)
{
	struct stat st;
	return lstat(path, &st) == 0;
}

bool path_is_closed_anyway(const struct policy *policy, const struct event *denial)
{
	const char *path = denial->target;
	const enum cause cause = decide(policy, ACCESS_WRITE, path, false).cause;
	if (cause != CAUSE_OUTSIDE && cause != CAUSE_HIDDEN)
		return false;
	struct stat st;
	const bool is_there = stat(path, &st) == 0;
	const bool opens = str_equal(denial->op, "write") || path_below(path, "/dev");
	if (!is_there && path_below(path, "/dev"))
		return true;
	if (is_there && opens)
		return st.st_uid != geteuid() && access(path, W_OK) < 0;
	auto_free char *dir = path_parent(path);
	return access(dir, W_OK) < 0 && errno != ENOENT;
}

/* The folder that a tool has to itself: ~/.NAME, or one right in ~/.config or ~/.local. */
static char *tool_folder(const struct policy *policy, const char *path, bool is_dir)
{
	const struct places *places = &policy->places;
	auto_free char *config = path_parent(places->config_dir);
	auto_free char *local = path_join(places->home, ".local");
	auto_free char *usual_config = path_join(places->home, ".config");
	const char *const shared[] = { config, usual_config, local };
	const char *rest = path_relative(path, places->home);
	rest = rest && *rest == '.' ? rest : NULL;
	for (size_t i = 0; i < ARRAY_LEN(shared); i++)
		if (path_within(path, shared[i]))
			rest = path_relative(path, shared[i]);
	if (!rest || !*rest || (!is_dir && !strchr(rest, '/')))
		return NULL;
	char *folder = str_copy_n(path, (size_t)(strchrnul(rest, '/') - path));
	if (path_within(places->root, folder))
		free(ptr_take(folder));
	return folder;
}

/*
 * A masked folder has no mount point for a name that the host lacks, so the rule must name
 * the folder. It does so for most names that exist too, or the note would tell which those are.
 */
static char *closed_folder(const struct policy *policy, const char *path)
{
	char *folder = NULL;
	if (exists(path) && builtin_file_rule(policy, KEY_LOGIN_FILE, path))
		return NULL;
	for (char *dir = path_parent(path);; dir = path_parent(folder)) {
		if (!dir[1] || decide(policy, ACCESS_READ, dir, true).cause != CAUSE_MASKED) {
			free(dir);
			return folder;
		}
		free(folder);
		folder = dir;
	}
}

static char *rule_for(const struct policy *policy, const char *path, bool is_dir)
{
	const struct path_query query = { ACCESS_WRITE, path, .is_dir = is_dir };
	const struct decision decision = policy_decide_path(policy, &query);
	auto_free char *tool =
		decision.cause == CAUSE_OUTSIDE ? tool_folder(policy, path, is_dir) : NULL;
	if (tool && !policy->locked[KEY_CACHE])
		return path_rule(policy, KEY_CACHE, tool);
	if (decision.cause == CAUSE_HIDDEN && !exists(path)) {
		auto_free char *dir = path_parent(path);
		return path_name(dir) > dir + 1 ? path_rule(policy, KEY_WRITE, dir) : NULL;
	}
	auto_free char *masked = closed_folder(policy, path);
	if (masked)
		return path_rule(policy, KEY_WRITE, masked);
	return path_rule(policy, path_below(path, "/dev") ? KEY_DEVICE : KEY_WRITE, path);
}

/* Only a name that the command could list counts, so that no note reveals any other. */
static void list_closed_files(const struct policy *policy, const char *folder, struct strv *files)
{
	policy_foreach(rule, policy, KEY_SETTINGS) {
		auto_free char *dir = rule->pattern.base ? path_parent(rule->pattern.base) : NULL;
		if (dir && !rule->pattern.glob && str_equal(dir, folder))
			strv_add(files, rule->pattern.base);
	}
	auto_dir struct dir dir = dir_open(AT_FDCWD, folder, RESOLVE_NO_SYMLINKS);
	const struct decision listing = decide(policy, ACCESS_READ, folder, true);
	for (size_t i = 0; i < MAX_LISTED && listing.allowed && listing.cause != CAUSE_ON_THE_WAY &&
			   dir_next(&dir);
	     i++)
		if (dir.type == S_IFREG)
			strv_take(files, path_join(folder, dir.name));
}

/* sed makes one temporary file for each operand, so each denial takes the next of them. */
static const char *named_by_command(const struct policy *policy, const char *command,
				    const struct notes *notes, const struct strv *files)
{
	auto_strv struct strv words = { 0 };
	shell_words_split(command ? command : "", &words);
	const char *found = NULL;
	vec_foreach(word, &words)
		vec_foreach(file, files) {
			if (!name_matches(path_name(*word), path_name(*file)) ||
			    decide(policy, ACCESS_WRITE, *file, false).allowed)
				continue;
			auto_free char *rule = rule_for(policy, *file, false);
			found = *file;
			if (!rule || !notes_have_remedy(notes, rule))
				return found;
		}
	return found;
}

char *path_behind_draft(const struct policy *policy, const char *command, const struct notes *notes,
			const struct event *denial)
{
	const char *draft = denial->target;
	const bool is_temporary = builtin_file_rule(policy, KEY_TEMPORARY, draft);
	if ((!is_temporary && !builtin_file_rule(policy, KEY_DRAFT, draft)) ||
	    (denial->flags & EVENT_IS_DIR) || exists(draft))
		return NULL;
	auto_free char *folder = path_parent(draft);
	auto_strv struct strv files = { 0 };
	list_closed_files(policy, folder, &files);
	const char *found = NULL;
	vec_foreach(file, &files)
		if (draft_is_named_after(policy, draft, path_name(*file)) &&
		    (!found || strlen(*file) > strlen(found)))
			found = *file;
	if (!found && is_temporary)
		found = named_by_command(policy, command, notes, &files);
	return found && !decide(policy, ACCESS_WRITE, found, false).allowed ? str_copy(found)
									    : NULL;
}

struct path_remedy path_remedy_of(const struct policy *policy, const char *command,
				  const struct notes *notes, const struct event *denial)
{
	const char *path = denial->target;
	const bool is_dir = denial->flags & EVENT_IS_DIR;
	const bool is_temporary = builtin_file_rule(policy, KEY_TEMPORARY, path) && !exists(path);
	auto_free char *file = path_behind_draft(policy, command, notes, denial);
	auto_free char *rule = rule_for(policy, file ? file : path, is_dir);
	auto_free char *literal = path_rule(policy, KEY_WRITE, path);
	if (!rule)
		return (struct path_remedy){ .help = "no rule allows it: use a path in /tmp" };
	if (is_temporary && literal && str_equal(rule, literal))
		return (struct path_remedy){
			.help = "the name is temporary: have it made in /tmp, or ask the user for a write rule for the file that it is to replace"
		};
	return (struct path_remedy){ .rule = ptr_take(rule) };
}
