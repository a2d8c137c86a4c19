#include "sandbox/guard/job_signals.h"

#include <fcntl.h>
#include <limits.h>

#include "base/cleanup.h"
#include "base/dir.h"
#include "base/process.h"

enum {
	MAX_DEPTH = 256
};

static struct flock lock_for(pid_t pid)
{
	return (struct flock){ .l_type = F_WRLCK, .l_start = pid, .l_len = 1 };
}

/* This kind of lock belongs to the process, while the inits all share the open file. */
int job_signals_enrol(int session_fd)
{
	const struct flock lock = lock_for(getpid());
	return or_errno(fcntl(session_fd, F_SETLK, &lock));
}

static bool is_other_init(int session_fd, pid_t pid)
{
	struct flock lock = lock_for(pid);
	return fcntl(session_fd, F_GETLK, &lock) == 0 && lock.l_type == F_WRLCK &&
	       lock.l_pid == pid;
}

static bool is_others_job(int session_fd, pid_t pid)
{
	for (int depth = 0; depth < MAX_DEPTH && pid > 1; depth++) {
		auto_buf struct buf status = { 0 };
		if (process_read(pid, "status", &status) < 0)
			return false;
		pid = (pid_t)process_field(&status, "\nPPid:");
		if (pid > 1 && is_other_init(session_fd, pid))
			return true;
	}
	return false;
}

/* The process is opened first, so that no stranger that inherits its pid gets the signal. */
static bool signal_job(int session_fd, pid_t pid, int signal_number)
{
	auto_close int pid_fd = process_open(pid);
	return pid_fd >= 0 && is_others_job(session_fd, pid) &&
	       process_signal(pid_fd, signal_number) == 0;
}

/* A job can join a group of the host's, so each member is judged by itself. */
static bool signal_group(int session_fd, pid_t group, int signal_number)
{
	bool is_sent = false;
	auto_dir struct dir proc = dir_open(AT_FDCWD, "/proc", 0);
	for (pid_t pid; dir_next_number(&proc, &pid);)
		if (getpgid(pid) == group && signal_job(session_fd, pid, signal_number))
			is_sent = true;
	return is_sent;
}

struct call_result job_signals_kill(const struct guard *guard, const struct seccomp_notif *notice)
{
	const pid_t target = (pid_t)notice->data.args[0];
	const int signal_number = (int)notice->data.args[1];
	const bool is_sent =
		target > 0 ? signal_job(guard->session_fd, target, signal_number)
			   : target < -1 && target != INT_MIN &&
				     signal_group(guard->session_fd, -target, signal_number);
	if (!is_sent)
		return CALL_TO_KERNEL;
	call_reply(guard->listener_fd, notice->id, 0);
	return CALL_HANDED_OFF;
}
