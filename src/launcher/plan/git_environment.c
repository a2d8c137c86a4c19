/* Settings for the sandbox's git alone, passed as GIT_CONFIG_COUNT, _KEY_n and _VALUE_n. */
#include <strings.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "launcher/plan/edits.h"
#include "launcher/plan/project.h"
#include "launcher/profile/expand.h"
#include "launcher/util/resolve.h"
#include "launcher/util/shell_quote.h"
#include "proxy/address.h"
#include "spec/credential.h"

enum {
	MAX_PAIRS = 10000,
	MAX_LIST_LEN = 4 << 20,
};

static size_t count_pairs(char *const *environment)
{
	const char *text = environment_get(environment, "GIT_CONFIG_COUNT");
	uint64_t count = 0;
	return text && str_to_number(text, MAX_PAIRS, &count) == 0 ? count : 0;
}

static const char *get_half(const struct plan *plan, const char *half, size_t n)
{
	auto_free char *name = str_format("GIT_CONFIG_%s_%zu", half, n);
	return plan_getenv(plan, name);
}

static void set_half(struct plan *plan, const char *half, size_t n, const char *text)
{
	auto_free char *name = str_format("GIT_CONFIG_%s_%zu", half, n);
	plan_setenv(plan, name, text);
}

static void add_pair(struct plan *plan, const char *key, const char *value)
{
	const size_t n = count_pairs(plan->spec.environment.items);
	set_half(plan, "KEY", n, key);
	set_half(plan, "VALUE", n, value);
	auto_free char *count = str_format("%zu", n + 1);
	plan_setenv(plan, "GIT_CONFIG_COUNT", count);
}

/* CI passes its token in http.extraHeader. Neither the key nor the value looks secret by itself. */
static bool carries_token(const struct plan *plan, const char *key, size_t n)
{
	const char *dot = strrchr(key, '.');
	if (!dot || strcasecmp(dot, ".extraheader") != 0)
		return false;
	auto_free char *name = str_format("GIT_CONFIG_VALUE_%zu", n);
	policy_foreach(rule, plan->policy, KEY_KEEP)
		if (name_matches(rule->value, name))
			return false;
	return true;
}

void plan_mend_git_environment(struct plan *plan)
{
	const size_t count = count_pairs(plan->spec.environment.items);
	auto_strv struct strv kept = { 0 };
	for (size_t n = 0; n < count; n++) {
		const char *key = get_half(plan, "KEY", n);
		const char *value = get_half(plan, "VALUE", n);
		if (key && value && !carries_token(plan, key, n)) {
			strv_add(&kept, key);
			strv_add(&kept, value);
		}
	}
	if (kept.len == 2 * count)
		return;
	for (size_t n = 0; n < count; n++) {
		set_half(plan, "KEY", n, NULL);
		set_half(plan, "VALUE", n, NULL);
	}
	plan_setenv(plan, "GIT_CONFIG_COUNT", NULL);
	for (size_t i = 0; i + 1 < kept.len; i += 2)
		add_pair(plan, kept.items[i], kept.items[i + 1]);
}

void plan_read_git_environment(char *const *environment, struct git_setup *setup,
			       const struct git_setup_context *context)
{
	for (size_t n = 0, count = count_pairs(environment); n < count; n++) {
		auto_free char *key_variable = str_format("GIT_CONFIG_KEY_%zu", n);
		auto_free char *value_variable = str_format("GIT_CONFIG_VALUE_%zu", n);
		const char *key = environment_get(environment, key_variable);
		const char *value = environment_get(environment, value_variable);
		if (key)
			git_setup_add(setup, key, value ? value : "", context);
	}
}

/* The empty value drops the user's own helpers, which would store the placeholder or fail. */
static void add_helper(struct plan *plan, const struct host *host, const char *helper)
{
	auto_free char *name = str_format("%s%s", host->wildcard ? "*." : "", host->name);
	for (int i = 0; i <= host->more_ports; i++) {
		auto_free char *key =
			str_format("credential.https://%s.helper",
				   host_format(name, (uint16_t)(host->port + i)).text);
		add_pair(plan, key, "");
		add_pair(plan, key, helper);
	}
}

void plan_add_git_helpers(struct plan *plan)
{
	auto_credentials struct credential_list list = credential_list_of(plan->policy);
	vec_foreach(credential, &list) {
		const struct rule *source =
			credential->source ? credential->source : credential->variable;
		if (!source || source->address)
			continue; /* "cordon check" has found it incomplete, or it is npm's */
		auto_buf struct buf helper = { 0 };
		buf_add_str(&helper,
			    "!f() { test \"$1\" != get || printf 'username=%s\\npassword=%s\\n' ");
		text_shell_quote(&helper, credential->user);
		buf_add_char(&helper, ' ');
		text_shell_quote(&helper, credential->placeholder);
		buf_add_str(&helper, "; }; f");
		credential_foreach(rule, plan->policy, KEY_CREDENTIAL_HOSTS, credential->name)
			add_helper(plan, rule->host, helper.data);
	}
}

/* The last core.excludesFile or core.attributesFile that git would read, else its default. */
static char *users_list_path(struct plan *plan, enum git_list list)
{
	const struct places *places = &plan->policy->places;
	const struct project_state *project = plan->project;
	const struct git_layout *own = &project->own;
	auto_git_setup struct git_setup passed = { 0 };
	plan_read_git_environment(plan->spec.environment.items, &passed,
				  &(struct git_setup_context){ places->home, own->git_dir });

	const char *path = passed.lists[list];
	if (!path && own->git_dir)
		path = plan_git_setup(plan, own)->lists[list];
	if (!path)
		path = project->user.lists[list];
	if (path)
		return path_join(own->work_tree ? own->work_tree : places->root, path);
	auto_free char *user_dir = path_parent(places->config_dir);
	return path_join(user_dir, list == GIT_EXCLUDES ? "git/ignore" : "git/attributes");
}

/* A repository can name any file here, so only one that the command could read anyway is copied. */
static void add_users_list(struct plan *plan, enum git_list list, struct buf *text)
{
	auto_free char *path = users_list_path(plan, list);
	auto_resolved struct resolved resolved = path_resolve(path);
	const struct path_query query = { .access = ACCESS_READ, .path = resolved.path };
	const struct decision decision = policy_decide_path(plan->policy, &query);
	const bool is_shown = decision.cause == CAUSE_DEFAULT || decision.cause == CAUSE_GRANTED;
	if (resolved.type != S_IFREG || !is_shown || path_within(resolved.path, "/proc"))
		return;
	if (file_read_no_symlinks(resolved.path, text, NULL) < 0 || text->len > MAX_LIST_LEN)
		buf_resize(text, 0);
	buf_add_char(text, '\n');
}

/* git reads only one file of each kind, so ours starts with a copy of the user's. */
static void serve_list(struct plan *plan, enum git_list list, const struct buf *ours)
{
	if (!ours->len)
		return;
	const char *path =
		list == GIT_EXCLUDES ? GIT_EXCLUDES_PATH : SANDBOX_OWN_DIR "/git-attributes";
	auto_buf struct buf text = { 0 };
	add_users_list(plan, list, &text);
	buf_add(&text, ours->data, ours->len);
	plan_serve_own(plan, path, &text);
	add_pair(plan, list == GIT_EXCLUDES ? "core.excludesFile" : "core.attributesFile", path);
}

/*
 * Its cover would stay in the folder's listing, so sandbox/covers.c then adds it to the excludes.
 */
static bool may_delete_protected_file(const struct plan *plan)
{
	vec_foreach(mount, &plan->spec.mounts)
		if (mount->kind == MOUNT_PROTECTED && !S_ISDIR(mount->type) &&
		    innermost_of(&plan->spec.work_trees, mount->path) &&
		    !git_is_named(mount->path, ".git"))
			return true;
	return false;
}

/* Adds each mask to git's excludes. Returns whether git may meet a tracked file that is masked. */
static bool exclude_masks(struct plan *plan)
{
	const struct project_state *project = plan->project;
	auto_buf struct buf ours = { 0 };
	bool blocks_git = false;
	vec_foreach(mount, &plan->spec.mounts) {
		if (mount->kind != MOUNT_MASK || !innermost_of(&project->dirs, mount->path))
			continue;
		const char *work_tree = innermost_of(&plan->spec.work_trees, mount->path);
		if (!work_tree && mount->rule && mount->rule->key == KEY_MASK)
			continue;
		git_add_pattern(&ours, mount->path, work_tree);
		buf_add_char(&ours, '\n');
		blocks_git |= work_tree && mount->rule && !mount->rule->preset;
	}
	if (may_delete_protected_file(plan))
		buf_add_char(&ours, '\n');
	serve_list(plan, GIT_EXCLUDES, &ours);
	vec_foreach(file, &project->secret_files)
		blocks_git |= file->treatment == TREAT_MASK && file->tracking == TRACKING_DIFFERS;
	return blocks_git;
}

/*
 * git would take a tracked file's stand-in for a change, and commit it. So the file gets a clean
 * filter that outputs the content in the index. Our attributes hold in every repository, so the
 * filter checks the file's whole path.
 */
static void freeze_tracked(struct plan *plan)
{
	auto_buf struct buf ours = { 0 };
	auto_buf struct buf paths = { 0 };
	vec_foreach(file, &plan->project->secret_files) {
		if (!secret_file_is_replaced(file) || file->tracking == TRACKING_NONE)
			continue;
		git_add_pattern(&ours, file->path, file->work_tree);
		buf_add_str(&ours, " filter=cordon\n");
		buf_add_str(&paths, paths.len ? "|" : "");
		text_shell_quote(&paths, file->path);
	}
	if (!ours.len)
		return;
	auto_buf struct buf command = { 0 };
	buf_add_str(&command, "case \"$(pwd -P)/\"%f in ");
	for (const char *at = paths.data; *at; at++)
		buf_add(&command, *at == '%' ? "%%" : at, *at == '%' ? 2 : 1);
	buf_add_str(&command, ") git cat-file blob :%f;; *) cat;; esac");
	serve_list(plan, GIT_ATTRIBUTES, &ours);
	add_pair(plan, "filter.cordon.clean", command.data);
}

void plan_hide_from_git(struct plan *plan)
{
	if (!plan->spec.layers.namespaces)
		return;
	/*
	 * "git add" fails at a tracked file that is masked. With this it still stages the others.
	 */
	if (exclude_masks(plan))
		add_pair(plan, "add.ignoreErrors", "true");
	freeze_tracked(plan);
}
