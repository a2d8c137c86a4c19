#include "spec/single_file.h"

#include <ctype.h>

#include "base/path.h"
#include "base/text.h"
#include "spec/builtin.h"

bool spec_is_single_file(const struct spec *spec, const char *path)
{
	const struct spec_mount *mount = spec_mount_at(spec, path);
	return mount && mount->kind == MOUNT_WRITABLE && (!mount->type || S_ISREG(mount->type)) &&
	       str_equal(mount->path, path);
}

/* A short name also turns up by chance among the random letters of a temporary one. */
static bool has_word(const char *text, const char *word)
{
	for (const char *at = text; *at && (at = strstr(at, word)); at++)
		if ((at == text || !isalnum((uint8_t)at[-1])) &&
		    !isalnum((uint8_t)at[strlen(word)]))
			return true;
	return false;
}

bool draft_is_named_after(const struct policy *policy, const char *path, const char *name)
{
	return has_word(path_name(path), name) && !str_equal(path_name(path), name) &&
	       (builtin_file_rule(policy, KEY_DRAFT, path) ||
		builtin_file_rule(policy, KEY_TEMPORARY, path));
}

static bool is_draft_of(const struct spec *spec, const char *path, const struct pattern *file)
{
	const size_t dir_len = (size_t)(path_name(path) - path);
	if (file->glob || strncmp(file->base, path, dir_len) != 0 ||
	    path_name(file->base) != file->base + dir_len)
		return false;
	const struct spec_mount *mount = spec_mount_at(spec, file->base);
	if (!mount || !mount_changes_project(mount) ||
	    (S_ISDIR(mount->type) && str_equal(mount->path, file->base)))
		return false;
	return builtin_file_rule(spec->policy, KEY_TEMPORARY, path) ||
	       draft_is_named_after(spec->policy, path, path_name(file->base));
}

/* git's own files have rules for their lock files, and a person's deny rule always wins. */
bool spec_names_draft(const struct spec *spec, const char *path)
{
	policy_foreach(rule, spec->policy, KEY_WRITE) {
		if (!is_draft_of(spec, path, &rule->pattern))
			continue;
		const struct path_query query = { ACCESS_WRITE, path, .is_new = true };
		const struct decision decision = policy_decide_path(spec->policy, &query);
		return !decision.allowed && decision.cause != CAUSE_DENIED &&
		       decision.cause != CAUSE_GIT_CONFIG;
	}
	return false;
}

bool spec_is_draft(const struct spec *spec, const char *path)
{
	return spec_names_draft(spec, path) && !spec_is_ephemeral(spec, path);
}
