/* Files in the project that are named like secrets: a mask, a stand-in, or an exemption. */
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "launcher/plan/edits.h"
#include "launcher/plan/project.h"
#include "launcher/profile/key_table.h"
#include "launcher/secrets/dotenv.h"
#include "spec/builtin.h"

enum {
	MAX_DOTENV_LEN = 1 << 20
};

/*
 * Whether the path is a system file that anyone can read, such as the bundle of certificates.
 * Masking it because cert.pem links to it would hide nothing and break much.
 */
static bool is_public(const struct policy *policy, const char *path)
{
	struct stat st;
	policy_foreach(rule, policy, KEY_SYSTEM)
		if (pattern_covers(&rule->pattern, path, false))
			return !path_within(path, policy->places.root) &&
			       !path_within(path, policy->places.home) && stat(path, &st) == 0 &&
			       st.st_mode & S_IROTH;
	return false;
}

static bool leads_to_skipped_mount(struct plan *plan, const char *link)
{
	auto_free char *text = file_read_link(AT_FDCWD, link);
	auto_free char *dir = path_parent(link);
	auto_free char *target = text ? path_absolute(dir, text) : NULL;
	return target && innermost_of(&plan->skipped_mounts, target);
}

bool plan_follow_link(struct plan *plan, const char *link, struct resolved *found)
{
	if (leads_to_skipped_mount(plan, link))
		return false;
	*found = plan_resolve(plan, link);
	return (found->type == S_IFREG || found->type == S_IFDIR || found->type == S_IFIFO) &&
	       !path_within(plan->policy->places.root, found->path) &&
	       !path_within(found->path, "/proc") && !is_public(plan->policy, found->path);
}

void plan_hold_link(struct plan *plan, const char *link, const struct rule *rule)
{
	plan_read_only(plan, link, S_IFLNK, rule);
	policy_add_fact(plan->policy, rule->key == KEY_DENY_WRITE ? FACT_PROTECTED : FACT_MASKED,
			link, rule);
}

/* A symlink that is named like a secret makes its target one. */
static void add_link(struct plan *plan, struct secret_files *files, struct secret_file file,
		     const char *link)
{
	auto_resolved struct resolved found = { 0 };
	if (!plan_follow_link(plan, link, &found) || found.type == S_IFDIR ||
	    builtin_file_rule(plan->policy, KEY_NOT_SECRET, found.path))
		return;
	const struct decision target = plan_decide(plan, ACCESS_READ, found.path, found.type);
	/* If the target is named like a secret too, a rule that names the target opens it. */
	if (!target.allowed || (builtin_file_rule(plan->policy, KEY_SECRET, found.path) &&
				policy_rule_naming(plan->policy, found.path)))
		return;
	file.path = ptr_take(found.path);
	file.type = found.type;
	file.link = str_copy(link);
	vec_push(files, file);
}

void secret_files_add(struct plan *plan, struct secret_files *files, const char *path, mode_t type)
{
	const struct decision decision = plan_decide(plan, ACCESS_READ, path, type);
	if (!decision.pending && decision.cause != CAUSE_SCOPE)
		return;
	const bool stands_in =
		decision.pending && builtin_file_rule(plan->policy, KEY_STAND_IN, path);
	struct secret_file file = {
		.type = type,
		.rule = builtin_file_rule(plan->policy, KEY_SECRET, path),
		.treatment = stands_in ? TREAT_STAND_IN : TREAT_MASK,
	};
	if (type == S_IFLNK) {
		add_link(plan, files, file, path);
	} else if (type == S_IFREG || type == S_IFIFO) {
		file.path = str_copy(path);
		vec_push(files, file);
	}
}

/*
 * A command could link .env to another kind of secret, to have a part of that let through. So the
 * target of a symlink must itself have a dotenv file's name.
 */
static void select_settings(struct plan *plan, const struct secret_file *file, struct buf *settings)
{
	const struct policy *policy = plan->policy;
	if (!policy->rules[KEY_DOTENV].len || file->treatment != TREAT_STAND_IN)
		return;
	const struct rule *rule = policy->rules[KEY_DOTENV].items[0];
	auto_buf struct buf text = { 0 };
	size_t line = 0;
	if (!builtin_file_rule(policy, KEY_STAND_IN, file->path))
		plan_warn(plan, rule,
			  "nothing is taken from %s, as it links to no dotenv file's name",
			  file->link);
	else if (file->type != S_IFREG || !text_read_no_symlinks(file->path, MAX_DOTENV_LEN, &text))
		plan_warn(plan, rule,
			  "nothing is taken from %s; make it a readable UTF-8 file under 1 MiB",
			  file->path);
	else
		line = dotenv_select(policy, buf_str(&text), settings);
	if (line)
		plan_warn(plan, rule,
			  "line %zu of %s is left out, as the end of its value is unclear; write "
			  "one KEY=\"VALUE\" to a line",
			  line, file->path);
}

/* A shell may source the file, so its name is escaped to keep the comment on one line. */
static void serve_stand_in(struct plan *plan, const struct secret_file *file,
			   const struct buf *settings)
{
	const char *path = file->link ? file->link : file->path;
	const char *relative = path_relative(path, plan->policy->places.root);
	const char *shown = relative ? relative : path;
	auto_buf struct buf text = { 0 };
	buf_add_str(&text,
		    "# cordon: this file is masked; to allow one key: [environment] dotenv = KEY; "
		    "to allow all: [filesystem] read = ");
	text_escape(&text, shown, strlen(shown));
	buf_add_char(&text, '\n');
	buf_add_str(&text, buf_str(settings));
	plan_serve(plan, file->path, text.data, text.len, file->rule);
	strv_add(&plan->stand_ins, file->path);
}

void secret_files_mask(struct plan *plan, struct secret_files *files)
{
	secret_files_check_git(plan, files, "tracked-secrets");
	vec_foreach(file, files) {
		if (file->exempt) {
			file->treatment = TREAT_AS_IS;
			policy_add_fact(plan->policy, FACT_EXEMPT, file->path, file->rule);
			strv_add(&plan->exempt, file->path);
			continue;
		}
		auto_buf struct buf settings = { 0 };
		select_settings(plan, file, &settings);
		/* A bare comment is not worth the filter that keeps git from committing it. */
		if (file->tracking == TRACKING_DIFFERS && !settings.len)
			file->treatment = TREAT_MASK;
		if (file->link)
			plan_hold_link(plan, file->link, file->rule);
		plan_mask(plan, file->path, file->type, file->rule);
		if (file->treatment == TREAT_STAND_IN)
			serve_stand_in(plan, file, &settings);
	}
	secret_files_keep(plan, files);
}

/*
 * git would commit a symlink in place of a tracked file, and would take the files of an empty
 * folder for deleted. At a path that it cannot read, it changes nothing.
 */
static bool git_may_track(const struct plan *plan, const char *path)
{
	const struct secret_file *file = secret_files_find(&plan->project->secret_files, path);
	return file ? file->tracking != TRACKING_NONE
		    : innermost_of(&plan->spec.work_trees, path) != NULL;
}

/* Many programs start without their credentials, but not with a file that they may not open. */
int plan_choose_mask_looks(struct plan *plan, struct error *err)
{
	(void)err;
	const bool has_denials = plan->policy->rules[KEY_DENY_READ].len;
	vec_foreach(mount, &plan->spec.mounts) {
		if (mount->kind != MOUNT_MASK || !mount->rule || !key_is_builtin(mount->rule->key))
			continue;
		/* A person's deny-read is an error that programs should report. */
		const bool is_denied =
			has_denials &&
			plan_decide(plan, ACCESS_READ, mount->path, mount->type).cause ==
				CAUSE_DENIED;
		mount->looks_absent = !is_denied && !git_may_track(plan, mount->path);
	}
	return 0;
}
