#include "launcher/git/records_file.h"

#include "base/cleanup.h"
#include "base/dir.h"
#include "base/file.h"
#include "base/path.h"
#include "base/reader.h"
#include "base/text.h"
#include "launcher/git/recorded_targets.h"
#include "launcher/util/hash.h"
#include "spec/git/pointers.h"

enum {
	MAX_OLD_FILE_LEN = 16 << 20,
	CREATE_WAIT_MS = 5000,
};

char *records_file_path(const struct spec *spec)
{
	auto_free char *project = git_records_project(spec);
	return str_format("%s/git/%s", spec->policy->places.state_dir, hash_name(project).hex);
}

static char *old_file_path(const struct spec *spec)
{
	return path_join(spec->policy->places.state_dir, "guard.lock");
}

/*
 * Release 0.1 kept the targets of all projects in one file, as strings with their NULs: a version,
 * and then each pointer's path and its target. The file is left as it is, for 0.1 may still run.
 */
static int read_old_file(const struct spec *spec, struct git_records *records)
{
	auto_free char *path = old_file_path(spec);
	auto_buf struct buf content = { 0 };
	const int r = file_read(AT_FDCWD, path, MAX_OLD_FILE_LEN, &content);
	if (r < 0 || !content.len)
		return r == -ENOENT ? 0 : r;
	struct reader reader = reader_of(content.data, content.len);
	if (!str_equal(reader_cstr(&reader), "cordon git ways 1"))
		return -EPROTO;
	while (reader.left && !reader.failed) {
		struct git_record record = { GIT_RECORD_TARGET,
					     .path = (char *)reader_path(&reader) };
		record.other = (char *)reader_path(&reader);
		if (!reader.failed)
			git_records_add(records, &record);
	}
	return 0;
}

static int unusable(struct error *err, int code, const char *path)
{
	if (code == -EPROTO)
		return error_set(
			err, code,
			"cannot read %s, which says where git's pointers lead: it is damaged, "
			"or from a newer cordon; upgrade cordon, or delete the file",
			path);
	return error_set(
		err, code,
		"cannot use %s, which says where git's pointers lead: %s; make it a file that "
		"you can read and write, or set XDG_STATE_HOME to another folder",
		path, strerror(-code));
}

/* Gives a new file its header, unless another launch just has. */
static int write_first(const char *path, const struct git_records *first)
{
	auto_close int fd = file_open(AT_FDCWD, path, O_RDWR, 0, 0);
	auto_git_records struct git_records present = { 0 };
	int r = fd < 0 ? fd : lock_take(git_records_lock(fd, false), 0);
	/* A guard locks only a file with a header, so the wait ends once there is one. */
	for (int ms = 0; r == -EWOULDBLOCK && ms < CREATE_WAIT_MS; ms++)
		r = git_records_read(fd, &present) == 0 ? 0
							: lock_take(git_records_lock(fd, false), 1);
	if (r == 0)
		r = git_records_read(fd, &present);
	return r == -ENODATA ? git_records_rewrite(fd, first) : r;
}

static int create(const struct spec *spec, const char *path, int *fd, struct error *err)
{
	auto_git_records struct git_records old = { 0 };
	auto_git_records struct git_records first = { 0 };
	auto_free char *old_path = old_file_path(spec);
	int r = read_old_file(spec, &old);
	if (r < 0 && r != -ENOTDIR)
		return unusable(err, r, old_path);
	recorded_targets_keep_live(spec, &old, &first);

	auto_free char *dir = path_parent(path);
	r = dir_make_all(AT_FDCWD, dir, 0700);
	auto_close int new_fd =
		r < 0 ? r : file_open(AT_FDCWD, path, O_RDWR | O_APPEND | O_CREAT, 0600, 0);
	r = new_fd < 0 ? new_fd : write_first(path, &first);
	if (r < 0 && first.list.len)
		return unusable(err, r, path);
	if (r < 0)
		(void)error_set(err, r,
				"cannot create %s: %s; without it a command can add no work tree, "
				"submodule or local remote, and its symlinks are not checked again "
				"afterwards; make that folder writable, or set XDG_STATE_HOME",
				path, strerror(-r));
	*fd = r < 0 ? -1 : fd_take(&new_fd);
	return 0;
}

int records_file_open(const struct spec *spec, int *fd, struct git_records *records,
		      struct error *err)
{
	auto_free char *path = records_file_path(spec);
	auto_close int old_fd = file_open(AT_FDCWD, path, O_RDWR | O_APPEND, 0, 0);
	int r = old_fd < 0 ? old_fd : git_records_read(old_fd, records);
	*fd = r < 0 ? -1 : fd_take(&old_fd);
	if (r != -ENOENT && r != -ENOTDIR && r != -ENODATA)
		return r < 0 ? unusable(err, r, path) : 0;
	r = create(spec, path, fd, err);
	if (r == 0 && *fd >= 0)
		(void)git_records_read(*fd, records);
	return r;
}

static int add_targets_of(int dir_fd, const char *path, struct git_records *records)
{
	auto_close int fd = file_open(dir_fd, path, O_RDONLY | O_NONBLOCK, 0, 0);
	auto_git_records struct git_records found = { 0 };
	const int r = fd < 0 ? fd : git_records_read(fd, &found);
	vec_foreach(record, &found.list)
		if (record->kind == GIT_RECORD_TARGET)
			git_records_add(records, record);
	return r;
}

void records_file_peek(const struct spec *spec, struct git_records *records)
{
	auto_free char *path = records_file_path(spec);
	if (add_targets_of(AT_FDCWD, path, records) < 0)
		(void)read_old_file(spec, records);
	git_list_own_targets(spec, &git_disk, records);
}

void records_file_read_all(const struct spec *spec, struct git_records *records,
			   struct strv *warnings)
{
	struct error err;
	auto_free char *dir_path = path_join(spec->policy->places.state_dir, "git");
	auto_dir struct dir dir = dir_open(AT_FDCWD, dir_path, 0);
	while (dir_next(&dir)) {
		const int r = add_targets_of(dir.fd, dir.name, records);
		auto_free char *path = path_join(dir_path, dir.name);
		if (r < 0 && r != -ENODATA && r != -ENOENT && unusable(&err, r, path))
			strv_take(warnings, str_format("warning: %s", err.text));
	}
	auto_free char *old_path = old_file_path(spec);
	const int r = read_old_file(spec, records);
	if (r < 0 && unusable(&err, r, old_path))
		strv_take(warnings, str_format("warning: %s", err.text));
	git_list_own_targets(spec, &git_disk, records);
}
