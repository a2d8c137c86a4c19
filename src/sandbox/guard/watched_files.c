#include "sandbox/guard/watched_files.h"

#include <sys/random.h>
#include <sys/sendfile.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/text.h"
#include "sandbox/guard/events.h"
#include "spec/git/layout.h"
#include "spec/git/safety.h"

enum {
	MAX_WATCHED = 256
};

/* Writes the content, or else copies from_fd, under a name that no guard lets a command write. */
static int install(const struct location *at, const struct buf *content, int from_fd,
		   const struct stat *like)
{
	uint32_t random = 0;
	(void)!getrandom(&random, sizeof(random), 0);
	auto_free char *draft = str_format(GIT_RESERVED_PREFIX "%08x", random);
	auto_close int fd = file_open(at->fd, draft, O_WRONLY | O_CREAT | O_EXCL, 0600, 0);
	if (fd < 0)
		return fd;
	int r = content ? fd_write_all(fd, buf_str(content), content->len) : 1;
	for (off_t done = 0; r > 0 && done < like->st_size;)
		r = or_errno(sendfile(fd, from_fd, &done, (size_t)(like->st_size - done)));
	/* Some file systems have no modes. */
	(void)fchmod(fd, like->st_mode & ACCESSPERMS);
	(void)futimens(fd, (struct timespec[]){ like->st_atim, like->st_mtim });
	if (r >= 0)
		r = or_errno(renameat(at->fd, draft, at->fd, at->name));
	if (r < 0)
		unlinkat(at->fd, draft, 0);
	return r;
}

int file_install(const struct location *at, const struct buf *content, const struct stat *like)
{
	return install(at, content, -1, like);
}

int file_detach(struct guard *guard, const char *path, bool only_if_shared)
{
	auto_location struct location at;
	const int r = location_at(guard, path, &at);
	auto_close int fd = r < 0 ? r : location_open(guard, &at, O_RDONLY | O_NONBLOCK, 0);
	struct stat st;
	if (fd < 0 || fstat(fd, &st) < 0 || !S_ISREG(st.st_mode))
		return fd < 0 ? fd : -EINVAL;
	if (only_if_shared && st.st_nlink == 1 && !guard->blocked_opens &&
	    file_check_no_writer(fd) == 0)
		return 0;
	return install(&at, NULL, fd, &st);
}

/* The command chooses the mode, and can change it back unseen. */
static int reopen_as_owner(const struct guard *guard, int fd, uint32_t access)
{
	int r = location_reopen(guard->own_fds_fd, fd, access | O_NONBLOCK);
	struct stat st;
	if (r != -EACCES || fstat(fd, &st) < 0 || fchmod(fd, st.st_mode | S_IRUSR | S_IWUSR) < 0)
		return r;
	r = location_reopen(guard->own_fds_fd, fd, access | O_NONBLOCK);
	(void)fchmod(fd, st.st_mode & ALLPERMS);
	return r;
}

/* Returns false if the file is a pointer and stays one. */
static bool empty_if_pointer(struct guard *guard, int fd)
{
	auto_buf struct buf start = { 0 };
	(void)git_read_start(fd, strlen(GIT_POINTER_PREFIX), &start);
	if (!str_equal(buf_str(&start), GIT_POINTER_PREFIX))
		return true;
	auto_close int write_fd = reopen_as_owner(guard, fd, O_WRONLY);
	if (write_fd < 0 || ftruncate(write_fd, 0) < 0)
		return false;
	char path[PATH_MAX];
	events_refuse(guard, "write", location_path_of_fd(guard, fd, path) < 0 ? "modules" : path,
		      "git would take it for a pointer to a repository, so it was emptied");
	return true;
}

/* Makes room by detaching a file from its writer. Without leases, no file is known to be closed. */
static int forget_oldest(struct guard *guard)
{
	int *fds = guard->watched_fds.items;
	char path[PATH_MAX];
	if (location_path_of_fd(guard, *fds, path) < 0 || file_detach(guard, path, false) < 0)
		return -ENFILE;
	auto_close int copy_fd = open(path, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
	struct stat st;
	if (copy_fd < 0 || !empty_if_pointer(guard, copy_fd) || fstat(*fds, &st) < 0 || st.st_nlink)
		return -ENFILE;
	close(*fds);
	memmove(fds, fds + 1, --guard->watched_fds.len * sizeof(*fds));
	return 0;
}

int watched_files_add(struct guard *guard, int fd)
{
	if (guard->watched_fds.len >= MAX_WATCHED && forget_oldest(guard) < 0)
		return -ENFILE;
	const int watched_fd = reopen_as_owner(guard, fd, O_RDONLY);
	if (watched_fd < 0)
		return watched_fd;
	vec_push(&guard->watched_fds, watched_fd);
	return 0;
}

/* Returns whether the file needs no further watching. */
static bool check_file(struct guard *guard, int fd)
{
	struct stat st;
	if (fstat(fd, &st) == 0 && st.st_nlink == 0)
		return true;
	const bool is_closed = file_check_no_writer(fd) == 0;
	return empty_if_pointer(guard, fd) && is_closed;
}

void watched_files_check(struct guard *guard)
{
	size_t kept = 0;
	vec_foreach(fd, &guard->watched_fds) {
		if (check_file(guard, *fd))
			close(*fd);
		else
			guard->watched_fds.items[kept++] = *fd;
	}
	guard->watched_fds.len = kept;
}
