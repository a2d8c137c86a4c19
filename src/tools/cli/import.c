/* cordon import: prints another sandbox's settings as a profile. */
#include "tools/import/import.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "launcher/cli/load.h"
#include "launcher/profile/places.h"
#include "tools/agent/document.h"
#include "tools/cli/commands.h"

/* In the user's own Claude Code settings, relative paths start beside the file. */
static const char *base_of(const char *path)
{
	const char *home = getenv("HOME");
	auto_free char *users = path_join(home ? home : "/", ".claude/settings.json");
	auto_free char *real_users = realpath(users, NULL);
	auto_free char *real = realpath(path, NULL);
	return real && real_users && str_equal(real, real_users) ? "~/.claude" : ".";
}

static int convert(const char *path, const char *root, struct buf *profile, struct strv *remarks,
		   struct error *err)
{
	auto_close int fd = str_equal(path, "-") ? or_errno(dup(STDIN_FILENO))
						 : file_open(AT_FDCWD, path, O_RDONLY, 0, 0);
	auto_buf struct buf text = { 0 };
	int r = fd < 0 ? fd : fd_read_all(fd, DOCUMENT_MAX_LEN, &text);
	if (r < 0)
		return error_errno(err, r, "cannot read %s", path);
	if (!text.len)
		return error_set(err, -ENODATA, "cannot import %s: it is empty", path);

	auto_document struct document settings = { .comments = true };
	r = document_parse(&settings, text.data, text.len, err);
	const struct policy_request request = {
		.cwd = "/", .environment = environ, .skips_user = true, .skips_projects = true
	};
	auto_places struct places places = { 0 };
	if (r == 0)
		r = cli_find_places(root, &places, err);
	struct policy *policy = NULL;
	if (r == 0)
		r = policy_load(&request, &policy, err);
	if (r == 0)
		r = import_settings(settings.value, base_of(path), policy, places.root, profile,
				    remarks, err);
	policy_free(policy);
	return r < 0 ? error_set(err, r, "cannot import %s: %s", path, err->text) : 0;
}

int cli_import(const struct options *options)
{
	auto_buf struct buf profile = { 0 };
	auto_strv struct strv remarks = { 0 };
	struct error err;
	if (convert(options->operands.items[0], options->root, &profile, &remarks, &err) < 0)
		return error_refuse(&err);
	const int r = fd_write_all(STDOUT_FILENO, profile.data, profile.len);
	if (r < 0) {
		error_errno(&err, r, "cannot write the profile");
		return error_refuse(&err);
	}
	vec_foreach(remark, &remarks)
		say("%s", *remark);
	return 0;
}
