#include "base/process.h"

#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/file.h"

int process_close_others(const int *keep_fds, size_t len)
{
	for (int from = STDERR_FILENO + 1;;) {
		int next = INT_MAX;
		for (size_t i = 0; i < len; i++)
			if (keep_fds[i] >= from && keep_fds[i] < next)
				next = keep_fds[i];
		if (next > from && syscall(SYS_close_range, from, next - 1, 0) < 0)
			return -errno;
		if (next == INT_MAX)
			return 0;
		from = next + 1;
	}
}

int process_drop_streams(void)
{
	int null_fd = file_open(AT_FDCWD, "/dev/null", O_RDWR, 0, 0);
	int r = null_fd;
	for (int fd = 0; fd <= STDERR_FILENO && r >= 0; fd++)
		r = or_errno(dup2(null_fd, fd));
	if (null_fd > STDERR_FILENO)
		fd_close(&null_fd);
	return r < 0 ? r : 0;
}

void process_leave_pipes(void)
{
	struct stat st;
	for (int fd = STDIN_FILENO; fd <= STDOUT_FILENO; fd++) {
		if (fstat(fd, &st) < 0 || !(S_ISFIFO(st.st_mode) || S_ISSOCK(st.st_mode)))
			continue;
		auto_close int null_fd = file_open(AT_FDCWD, "/dev/null", O_RDWR, 0, 0);
		(void)dup2(null_fd, fd);
	}
}

int process_map_ids(uid_t uid, gid_t gid)
{
	auto_free char *uid_map = str_format("%u %u 1", uid, uid);
	auto_free char *gid_map = str_format("%u %u 1", gid, gid);
	int r = file_write(AT_FDCWD, "/proc/self/setgroups", "deny");
	if (r == 0)
		r = file_write(AT_FDCWD, "/proc/self/uid_map", uid_map);
	if (r == 0)
		r = file_write(AT_FDCWD, "/proc/self/gid_map", gid_map);
	return r;
}

int process_open(pid_t pid)
{
	return or_errno(syscall(SYS_pidfd_open, pid, 0));
}

int process_wait(pid_t pid)
{
	int status = 0;
	return TEMP_FAILURE_RETRY(waitpid(pid, &status, __WALL)) < 0 ? -errno : status;
}

int process_shell_status(int wait_status)
{
	return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

int process_signal(int pid_fd, int signal_number)
{
	return or_errno(syscall(SYS_pidfd_send_signal, pid_fd, signal_number, NULL, 0));
}

int process_read(pid_t pid, const char *name, struct buf *text)
{
	enum {
		MAX_LEN = 1 << 20 /* "status" lists every group of the user */
	};
	auto_free char *path = str_format("/proc/%d/%s", pid, name);
	return file_read(AT_FDCWD, path, MAX_LEN, text);
}

/* The kernel escapes a newline in a process's name, so no process can forge a line. */
uint64_t process_field(const struct buf *text, const char *field)
{
	const char *line = strstr(buf_str(text), field);
	return line ? strtoull(line + strlen(field), NULL, 10) : 0;
}

/* Every sandbox sets one of the two, even without namespaces, and no process can undo either. */
bool process_is_more_confined(pid_t pid)
{
	static const char *const fields[] = { "\nNoNewPrivs:", "\nSeccomp_filters:" };
	auto_buf struct buf theirs = { 0 };
	auto_buf struct buf ours = { 0 };
	if (process_read(pid, "status", &theirs) < 0 || process_read(getpid(), "status", &ours) < 0)
		return true;
	for (size_t i = 0; i < ARRAY_LEN(fields); i++)
		if (process_field(&theirs, fields[i]) > process_field(&ours, fields[i]))
			return true;
	return false;
}
