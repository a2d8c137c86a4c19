#include "launcher/ask/approver.h"

#include <poll.h>
#include <signal.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/process.h"
#include "launcher/plan/trusted_command.h"

enum {
	MAX_OUTPUT_LEN = 256
};

int approver_start(const struct policy *policy, int question_fd, struct approver *approver,
		   struct error *err)
{
	int pipe_fds[2];
	if (pipe2(pipe_fds, O_CLOEXEC | O_NONBLOCK) < 0)
		return error_errno(err, -errno, "cannot run the approver");
	auto_close int read_fd = pipe_fds[0];
	auto_close int write_fd = pipe_fds[1];
	const pid_t pid = trusted_command_start(policy, policy->rules[KEY_COMMAND].items[0],
						question_fd, write_fd, err);
	if (pid < 0)
		return pid;
	*approver = (struct approver){ pid, process_open(pid), fd_take(&read_fd), { 0 } };
	const int r = approver->exit_fd;
	if (r >= 0)
		return 0;
	approver_end(approver);
	return error_errno(err, r, "cannot run the approver");
}

static bool has_exited(const struct approver *approver)
{
	struct pollfd exited = { .fd = approver->exit_fd, .events = POLLIN };
	return poll(&exited, 1, 0) > 0;
}

bool approver_poll(struct approver *approver)
{
	const bool exited = has_exited(approver); /* first, so that all its output is there */
	if (approver->output_fd >= 0 &&
	    fd_read_all(approver->output_fd, MAX_OUTPUT_LEN, &approver->output) != -EAGAIN)
		fd_close(&approver->output_fd);
	return exited || approver->output.len > MAX_OUTPUT_LEN;
}

enum user_answer approver_end(struct approver *approver)
{
	const bool answered = approver->exit_fd >= 0 && has_exited(approver) &&
			      approver_poll(approver) && approver->output.len <= MAX_OUTPUT_LEN;
	kill(approver->pid, SIGKILL);
	kill(-approver->pid, SIGKILL);
	const int status = process_wait(approver->pid);
	/* Where our caller ignores SIGCHLD, the kernel has thrown the status away. */
	const enum user_answer answer =
		answered && (status == 0 || status == -ECHILD)
			? answer_parse(approver->output.data, approver->output.len)
			: ANSWER_DENY;
	fd_close(&approver->exit_fd);
	fd_close(&approver->output_fd);
	buf_free(&approver->output);
	approver->pid = 0;
	return answer;
}
