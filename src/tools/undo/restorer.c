#include "tools/undo/restorer.h"

#include <inttypes.h>
#include <linux/openat2.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "base/message.h"
#include "base/path.h"
#include "base/text.h"
#include "launcher/util/beneath.h"
#include "launcher/util/content.h"
#include "spec/undo.h"

static struct timespec time_of(const struct undo_state *state)
{
	const int64_t rest_ns = (state->modified_ns % 1000000000 + 1000000000) % 1000000000;
	return (struct timespec){ (state->modified_ns - rest_ns) / 1000000000, rest_ns };
}

/* Modes and times may fail: a file may be another user's, and some file systems have neither. */
static int write_file(int dir_fd, const char *name, int flags, const struct undo_record *step,
		      int content_fd)
{
	auto_close int fd = file_open(dir_fd, name, flags | O_WRONLY | O_CREAT | O_NONBLOCK, 0600,
				      RESOLVE_NO_SYMLINKS);
	const off_t size = (off_t)step->state.size;
	int r = fd < 0 ? fd : 0;
	if (r == 0 && size)
		r = step->flags & UNDO_IN_FILE
			    ? content_copy(content_fd, fd, size)
			    : content_copy_part(content_fd, (off_t)step->place, size, fd);
	if (r < 0 && fd >= 0 && (flags & O_EXCL))
		(void)unlinkat(dir_fd, name, 0);
	if (r < 0)
		return r;
	(void)fchmod(fd, step->state.mode & ALLPERMS);
	(void)futimens(fd, (struct timespec[]){ { .tv_nsec = UTIME_OMIT }, time_of(&step->state) });
	return 0;
}

/* Under the name of a lock, git's settings may be written and then renamed into place. */
static int replace_file(int dir_fd, const char *name, const struct undo_record *step,
			int content_fd)
{
	auto_free char *draft = str_format(RESTORER_PREFIX "%" PRIx64 ".lock", clock_wall_ns());
	int r = write_file(dir_fd, draft, O_EXCL, step, content_fd);
	if (r == 0 && (r = or_errno(renameat(dir_fd, draft, dir_fd, name))) < 0)
		(void)unlinkat(dir_fd, draft, 0);
	return r;
}

static int restore_file(int dir_fd, const char *name, mode_t present,
			const struct undo_record *step, int content_fd)
{
	if (present && (step->flags & UNDO_IS_REMOVED))
		return replace_file(dir_fd, name, step, content_fd);
	if (present && !(present & S_IWUSR))
		(void)!fchmodat(dir_fd, name, present | S_IWUSR, AT_SYMLINK_NOFOLLOW);
	return write_file(dir_fd, name, present ? O_TRUNC : O_EXCL, step, content_fd);
}

static int restore_other(int dir_fd, const char *name, mode_t present,
			 const struct undo_record *step)
{
	const mode_t mode = step->state.mode;
	int r = 0;
	if (S_ISLNK(mode))
		r = or_errno(symlinkat(step->text, dir_fd, name));
	else if (!S_ISDIR(mode))
		r = or_errno(mknodat(dir_fd, name, mode, 0));
	else if (!S_ISDIR(present))
		r = or_errno(mkdirat(dir_fd, name, 0700));
	if (r < 0)
		return r;
	if (!S_ISLNK(mode))
		(void)!fchmodat(dir_fd, name, mode & ALLPERMS, AT_SYMLINK_NOFOLLOW);
	const struct timespec times[] = { { .tv_nsec = UTIME_OMIT }, time_of(&step->state) };
	(void)utimensat(dir_fd, name, times, AT_SYMLINK_NOFOLLOW);
	return 0;
}

static int remove_path(int root_fd, const char *path)
{
	auto_close int dir_fd = beneath_open_parent(root_fd, path + 1);
	struct stat st;
	const int r = beneath_stat_entry(dir_fd, path_name(path), &st);
	if (r < 0 || !st.st_mode)
		return r;
	return or_errno(unlinkat(dir_fd, path_name(path), S_ISDIR(st.st_mode) ? AT_REMOVEDIR : 0));
}

/* Some file systems know no RENAME_NOREPLACE. What a race replaces, the guard has saved. */
static int move(int root_fd, const struct undo_record *step)
{
	auto_close int from_fd = beneath_open_parent(root_fd, step->path + 1);
	auto_close int to_fd =
		from_fd < 0 ? from_fd : beneath_make_parents(root_fd, step->text + 1);
	if (to_fd < 0 || faccessat(to_fd, path_name(step->text), F_OK, AT_SYMLINK_NOFOLLOW) == 0)
		return to_fd < 0 ? to_fd : -EEXIST;
	return or_errno(renameat(from_fd, path_name(step->path), to_fd, path_name(step->text)));
}

static int take_step(int root_fd, const struct undo_record *step, int content_fd)
{
	if (step->kind == UNDO_MOVE)
		return move(root_fd, step);
	if (!step->state.mode)
		return remove_path(root_fd, step->path);
	auto_close int dir_fd = beneath_make_parents(root_fd, step->path + 1);
	const char *name = path_name(step->path);
	struct stat st;
	const int r = dir_fd < 0 ? dir_fd : beneath_stat_entry(dir_fd, name, &st);
	if (r < 0)
		return r;
	return S_ISREG(step->state.mode) ? restore_file(dir_fd, name, st.st_mode, step, content_fd)
					 : restore_other(dir_fd, name, st.st_mode, step);
}

int restorer_main(void)
{
	static char message[MESSAGE_MAX_LEN];
	auto_close int root_fd = open("/", O_PATH | O_CLOEXEC);
	struct message_fds fds;
	ssize_t len;
	while ((len = message_receive(STDIN_FILENO, message, sizeof(message), &fds, 0)) > 0) {
		struct reader reader = reader_of(message, (size_t)len);
		struct undo_record step;
		const int32_t result =
			undo_record_read(&reader, &step)
				? take_step(root_fd, &step, fds.len ? fds.fds[0] : -1)
				: -EPROTO;
		message_fds_close(&fds);
		(void)message_send(STDIN_FILENO, &result, sizeof(result), NULL, 0);
	}
	return len < 0 ? EXIT_REFUSED : 0;
}
