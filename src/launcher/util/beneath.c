#include "launcher/util/beneath.h"

#include <linux/openat2.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"

int beneath_open(int top_fd, const char *path, int flags)
{
	if (!*path) /* opening "." would need search permission */
		return flags & O_PATH ? or_errno(fcntl(top_fd, F_DUPFD_CLOEXEC, 0))
				      : file_open(top_fd, ".", flags, 0, 0);
	return file_open(top_fd, path, flags, 0, RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS);
}

int beneath_open_file(int top_fd, const char *path)
{
	auto_close int fd = beneath_open(top_fd, path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
	if (fd < 0)
		return fd;
	struct stat st;
	return fstat(fd, &st) == 0 && S_ISREG(st.st_mode) ? fd_take(&fd) : -ESTALE;
}

int beneath_open_parent(int top_fd, const char *path)
{
	const size_t len = (size_t)(path_name(path) - path);
	auto_free char *parent = str_copy_n(path, len ? len - 1 : 0);
	return beneath_open(top_fd, parent, O_PATH | O_DIRECTORY);
}

bool beneath_is_absent(int error)
{
	return error == -ENOENT || error == -ENOTDIR || error == -ELOOP;
}

static bool is_whiteout(const struct stat *st)
{
	return S_ISCHR(st->st_mode) && st->st_rdev == 0;
}

int beneath_stat_entry(int dir_fd, const char *name, struct stat *st)
{
	const int r =
		dir_fd < 0 ? dir_fd : or_errno(fstatat(dir_fd, name, st, AT_SYMLINK_NOFOLLOW));
	if (r < 0 || is_whiteout(st))
		*st = (struct stat){ 0 };
	return beneath_is_absent(r) ? 0 : r;
}

int beneath_stat(int top_fd, const char *path, struct stat *st)
{
	auto_close int dir_fd = beneath_open_parent(top_fd, path);
	return beneath_stat_entry(dir_fd, path_name(path), st);
}

int beneath_read(int top_fd, const char *path, mode_t mode, size_t max_len, struct buf *out)
{
	auto_close int fd =
		S_ISLNK(mode) ? beneath_open_parent(top_fd, path) : beneath_open_file(top_fd, path);
	if (fd < 0)
		return fd;
	if (!S_ISLNK(mode))
		return fd_read_all(fd, max_len, out);
	auto_free char *text = file_read_link(fd, path_name(path));
	if (!text)
		return -errno;
	buf_add_str(out, text);
	return 0;
}

int beneath_make_parents(int top_fd, const char *path)
{
	int fd = beneath_open_parent(top_fd, path);
	if (fd != -ENOENT)
		return fd;
	auto_strv struct strv names = { 0 };
	strv_split(&names, path, '/');
	fd = beneath_open(top_fd, "", O_PATH);
	for (size_t i = 0; fd >= 0 && i + 1 < names.len; i++) {
		auto_close int dir_fd = fd;
		if (mkdirat(dir_fd, names.items[i], ACCESSPERMS) < 0 && errno != EEXIST)
			return -errno;
		fd = beneath_open(dir_fd, names.items[i], O_PATH | O_DIRECTORY);
	}
	return fd;
}
