/*
 * The server runs outside the sandbox and talks only to its client. It opens no path that a request
 * names. Calls run one at a time, in order, so a read sees the write before it; pings and
 * cancellations are served meanwhile.
 */
#include "tools/mcp/server.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "tools/mcp/job.h"
#include "tools/mcp/lines.h"

enum {
	MAX_WAITING = 16, /* calls; beyond that, input is left unread */
	MAX_DRAINS = 64,
};

enum {
	AT_SIGNALS,
	AT_INPUT,
	AT_JOB,
	AT_OUTPUT,
	AT_ERRORS,
	AT_DRAINS,
};

struct server {
	const struct agent_launch *launch;
	int signal_fd;
	bool stopping;
	struct lines input;
	struct buf replies;
	struct mcp_request waiting[MAX_WAITING];
	size_t waiting_len;
	struct mcp_job job;
	/* Finished calls' pipes. We keep reading them, or background jobs would die of SIGPIPE. */
	struct capture drains[MAX_DRAINS];
	size_t next_drain;
};

static struct mcp_request take_waiting(struct server *server, size_t index)
{
	const struct mcp_request request = server->waiting[index];
	server->waiting_len--;
	memmove(&server->waiting[index], &server->waiting[index + 1],
		(server->waiting_len - index) * sizeof(request));
	return request;
}

static void cancel(struct server *server, const json_t *id)
{
	if (server->job.pid && json_equal(server->job.request.id, id))
		job_cancel(&server->job);
	for (size_t i = server->waiting_len; i-- > 0;) {
		if (json_equal(server->waiting[i].id, id)) {
			struct mcp_request request = take_waiting(server, i);
			request_free(&request);
		}
	}
}

static void start_next(struct server *server)
{
	while (!server->job.pid && server->waiting_len) {
		struct error err;
		if (job_start(&server->job, server->launch, take_waiting(server, 0), &err) == 0)
			return;
		auto_buf struct buf text = { 0 };
		buf_format(&text, "cordon: %s", err.text);
		protocol_result(&server->job.request, true, &text, NULL, &server->replies);
		job_free(&server->job);
	}
}

/* Returns whether more input is wanted. */
static bool take_requests(struct server *server)
{
	struct lines *input = &server->input;
	for (start_next(server); server->waiting_len < MAX_WAITING; start_next(server)) {
		if (!lines_take(input))
			return !input->ended;
		struct mcp_request request = protocol_read(input->line.data, input->line.len,
							   input->cut, &server->replies);
		if (request.kind == REQUEST_CANCEL)
			cancel(server, request.id);
		if (request.kind == REQUEST_CALL)
			server->waiting[server->waiting_len++] = request;
		else
			request_free(&request);
	}
	return false;
}

static void end_job(struct server *server)
{
	job_finish(&server->job, &server->replies);
	if (server->job.output.fd >= 0) {
		for (size_t i = 0; i < MAX_DRAINS && server->drains[server->next_drain].fd >= 0;
		     i++)
			server->next_drain = (server->next_drain + 1) % MAX_DRAINS;
		struct capture *drain = &server->drains[server->next_drain];
		server->next_drain = (server->next_drain + 1) % MAX_DRAINS;
		fd_close(&drain->fd);
		drain->fd = fd_take(&server->job.output.fd);
	}
	job_free(&server->job);
}

static void stop(struct server *server)
{
	server->stopping = true;
	if (server->job.pid)
		job_cancel(&server->job);
}

static int wait_once(struct server *server, bool wants_input)
{
	struct mcp_job *job = &server->job;
	struct pollfd fds[AT_DRAINS + MAX_DRAINS] = {
		[AT_SIGNALS].fd = server->stopping ? -1 : server->signal_fd,
		[AT_INPUT].fd = wants_input ? server->input.fd : -1,
		[AT_JOB].fd = job->pid_fd,
		[AT_OUTPUT].fd = job->output.fd,
		[AT_ERRORS].fd = job->errors.fd,
	};
	for (size_t i = 0; i < ARRAY_LEN(fds); i++) {
		fds[i].events = POLLIN;
		if (i >= AT_DRAINS)
			fds[i].fd = server->drains[i - AT_DRAINS].fd;
	}
	if (poll(fds, ARRAY_LEN(fds), clock_until(job->kill_at_ms)) < 0)
		return errno == EINTR ? 0 : -errno;

	if (fds[AT_SIGNALS].revents)
		stop(server);
	if (fds[AT_INPUT].revents)
		lines_fill(&server->input);
	if (fds[AT_OUTPUT].revents)
		capture_read(&job->output);
	if (fds[AT_ERRORS].revents)
		capture_read(&job->errors);
	for (size_t i = 0; i < MAX_DRAINS; i++)
		if (fds[AT_DRAINS + i].revents)
			capture_read(&server->drains[i]);
	if (fds[AT_JOB].revents)
		end_job(server);
	else if (clock_until(job->kill_at_ms) == 0)
		job_kill(job);
	return 0;
}

static int serve(struct server *server)
{
	for (;;) {
		const bool wants_input = !server->stopping && take_requests(server);
		/* A client that has gone needs no more answers. */
		if (fd_write_all(STDOUT_FILENO, server->replies.data, server->replies.len) < 0)
			stop(server);
		buf_free(&server->replies);
		if (!server->job.pid && (server->stopping || !wants_input))
			return server->input.error;
		const int r = wait_once(server, wants_input && !server->stopping);
		if (r < 0)
			return r;
	}
}

static int catch_signals(void)
{
	sigset_t signals;
	sigemptyset(&signals);
	sigaddset(&signals, SIGTERM);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGHUP);
	(void)signal(SIGPIPE, SIG_IGN);
	(void)signal(SIGCHLD, SIG_DFL);
	if (sigprocmask(SIG_BLOCK, &signals, NULL) < 0)
		return -errno;
	return or_errno(signalfd(-1, &signals, SFD_CLOEXEC));
}

int server_run(const struct agent_launch *launch, struct error *err)
{
	auto_close int signal_fd = catch_signals();
	struct server server = {
		.launch = launch,
		.signal_fd = signal_fd,
		.input = { .fd = STDIN_FILENO,
			   .max_len = REQUEST_MAX_LEN,
			   .ends_len = ID_SEARCH_LEN },
		.job = JOB_NONE,
	};
	for (size_t i = 0; i < MAX_DRAINS; i++)
		server.drains[i].fd = -1;
	/* Writes must block, since a partly written reply would corrupt the stream. */
	(void)fcntl(STDOUT_FILENO, F_SETFL, fcntl(STDOUT_FILENO, F_GETFL) & ~O_NONBLOCK);

	const int r = signal_fd < 0 ? signal_fd : serve(&server);
	job_free(&server.job);
	for (size_t i = 0; i < server.waiting_len; i++)
		request_free(&server.waiting[i]);
	for (size_t i = 0; i < MAX_DRAINS; i++)
		capture_free(&server.drains[i]);
	lines_free(&server.input);
	return r < 0 ? error_errno(err, r, "cannot serve the client") : 0;
}
