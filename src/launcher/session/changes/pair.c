#include "launcher/session/changes/pair.h"

#include <limits.h>
#include <linux/openat2.h>
#include <sys/xattr.h>

#include "base/cleanup.h"
#include "base/dir.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"

struct pair_entries VEC(struct pair_entry);

int pair_open(struct pair *pair, const struct session *session, struct error *err)
{
	*pair = (struct pair){ session, -1, -1 };
	pair->upper_fd = file_open(AT_FDCWD, session->upper_dir, O_PATH | O_DIRECTORY, 0, 0);
	if (pair->upper_fd == -ENOENT)
		return 0;
	if (pair->upper_fd < 0)
		return error_errno(err, pair->upper_fd, "cannot open %s", session->upper_dir);
	/* The session stored its root as a real path, so a symlink in it was planted since. */
	pair->lower_fd =
		file_open(AT_FDCWD, session->root, O_PATH | O_DIRECTORY, 0, RESOLVE_NO_SYMLINKS);
	if (pair->lower_fd < 0)
		return error_errno(err, pair->lower_fd, "cannot open the session's root %s",
				   session->root);
	return 0;
}

void pair_close(struct pair *pair)
{
	fd_close(&pair->upper_fd);
	fd_close(&pair->lower_fd);
}

bool pair_is_copy(const struct pair *pair, const char *path)
{
	auto_close int fd = beneath_open(pair->upper_fd, path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
	return fd >= 0 && fgetxattr(fd, "user.overlay.origin", NULL, 0) >= 0;
}

/* A folder that was removed and made again is opaque. Returns 1, 0 or -errno. */
static int is_opaque(int dir_fd, const char *name)
{
	auto_close int fd = beneath_open(dir_fd, name, O_RDONLY | O_DIRECTORY);
	char value[2];
	if (fd < 0)
		return beneath_is_absent(fd) ? 0 : fd;
	return fgetxattr(fd, "user.overlay.opaque", value, sizeof(value)) == 1 && value[0] == 'y';
}

bool pair_hides_parent(const struct pair *pair, const char *path)
{
	for (const char *slash = path; (slash = strchr(slash, '/')); slash++) {
		auto_free char *dir = str_copy_n(path, (size_t)(slash - path));
		if (is_opaque(pair->upper_fd, dir) != 0)
			return true;
	}
	return false;
}

static int list_names(int dir_fd, struct strv *names)
{
	if (dir_fd < 0)
		return beneath_is_absent(dir_fd) ? 0 : dir_fd;
	auto_dir struct dir dir = dir_open(dir_fd, ".", 0);
	while (dir_next(&dir))
		strv_add(names, dir.name);
	return beneath_is_absent(dir.error) ? 0 : dir.error;
}

static int describe(int upper_fd, int lower_fd, const char *name, struct pair_entry *entry)
{
	int r = beneath_stat_entry(upper_fd, name, &entry->new);
	if (r == 0)
		r = beneath_stat_entry(lower_fd, name, &entry->old);
	entry->hides |= !S_ISDIR(entry->new.st_mode);
	if (r == 0 && !entry->hides && S_ISDIR(entry->old.st_mode))
		r = is_opaque(upper_fd, name);
	entry->hides |= r > 0;
	return r < 0 ? r : 0;
}

/* Pushes what is in a folder, last name first. */
static int push_children(const struct pair *pair, const struct pair_entry *dir,
			 struct pair_entries *stack)
{
	auto_close int upper_fd = beneath_open(pair->upper_fd, dir->path, O_PATH | O_DIRECTORY);
	auto_close int lower_fd = beneath_open(pair->lower_fd, dir->path, O_PATH | O_DIRECTORY);
	auto_strv struct strv names = { 0 };
	int r = list_names(upper_fd, &names);
	if (r == 0 && dir->hides)
		r = list_names(lower_fd, &names);
	strv_sort(&names);
	for (size_t i = names.len; r == 0 && i-- > 0;) {
		if (i > 0 && str_equal(names.items[i], names.items[i - 1]))
			continue;
		struct pair_entry child = {
			.path = path_join(dir->path, names.items[i]),
			.hides = dir->hides,
			.parent_hides = dir->hides,
			.in_new_folder = dir->is_new_folder,
			.parent_changed = dir->old.st_ctim,
		};
		r = strlen(child.path) < PATH_MAX
			    ? describe(upper_fd, lower_fd, names.items[i], &child)
			    : -ENAMETOOLONG;
		vec_push(stack, child);
	}
	return r;
}

static int refuse(const struct pair_entry *entry, int code, struct error *err)
{
	if (code == -ENAMETOOLONG)
		return error_set(
			err, code,
			"a path in %.80s... is longer than %d bytes; remove it in the session",
			entry->path, PATH_MAX - 1);
	return error_errno(err, code, "cannot compare the session's %s with the project's",
			   *entry->path ? entry->path : "top folder");
}

int pair_walk(const struct pair *pair, pair_visitor *visit, void *context, struct error *err)
{
	if (pair->upper_fd < 0)
		return 0;
	struct pair_entries stack = { 0 };
	vec_push(&stack, (struct pair_entry){ .path = str_copy("") });
	(void)fstat(pair->lower_fd, &stack.items[0].old);
	int failure = 0;
	while (stack.len) {
		struct pair_entry entry = stack.items[--stack.len];
		int r = failure ? WALK_SKIP : *entry.path ? visit(&entry, context) : WALK_ENTER;
		if (r == WALK_ENTER)
			r = push_children(pair, &entry, &stack);
		if (r < 0)
			failure = refuse(&entry, r, err);
		free(entry.path);
	}
	free(stack.items);
	return failure;
}
