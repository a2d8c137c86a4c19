#include "tools/mcp/job.h"

#include <signal.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/process.h"
#include "base/spawn.h"
#include "base/text.h"
#include "tools/mcp/page.h"

enum {
	SHELL_HALF_LEN = 16 * 1024,
	GRACE_MS = 2000,
};

/* A file tool reads its arguments from standard input, since argv is limited in size and logged. */
static int open_input(const struct mcp_request *request)
{
	if (request->call.tool == MCP_BASH)
		return file_open(AT_FDCWD, "/dev/null", O_RDONLY, 0, 0);
	auto_json json_t *empty = json_object();
	return json_to_memfd(request->arguments ? request->arguments : empty);
}

/* Returns the end to write to. */
static int open_capture(struct capture *capture, size_t half_len)
{
	int fds[2];
	if (pipe2(fds, O_CLOEXEC) < 0)
		return -errno;
	capture->fd = fds[0];
	capture->half_len = half_len;
	(void)fcntl(fds[0], F_SETFL, O_NONBLOCK);
	return fds[1];
}

static int start_process(struct mcp_job *job, char *const *argv)
{
	const bool shell = job->request.call.tool == MCP_BASH;
	auto_close int input_fd = open_input(&job->request);
	auto_close int output_fd =
		open_capture(&job->output, shell ? SHELL_HALF_LEN : PAGE_MAX_LEN);
	auto_close int errors_fd = shell ? -1 : open_capture(&job->errors, SHELL_HALF_LEN);
	const struct spawn spawn = {
		.program = argv[0],
		.argv = argv,
		.environment = environ,
		.fds = { input_fd, output_fd, shell ? output_fd : errors_fd },
		.isolated = true, /* so that it cannot use the terminal that the client draws on */
	};
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		if (spawn.fds[fd] < 0)
			return spawn.fds[fd];

	job->pid = spawn_start(&spawn);
	if (job->pid < 0)
		return job->pid;
	job->pid_fd = process_open(job->pid);
	if (job->pid_fd >= 0)
		return 0;
	job_kill(job);
	(void)process_wait(job->pid);
	return job->pid_fd;
}

int job_start(struct mcp_job *job, const struct agent_launch *launch, struct mcp_request request,
	      struct error *err)
{
	const bool shell = request.call.tool == MCP_BASH;
	auto_strv struct strv argv = { 0 };
	launch_words(launch, shell ? "run" : "tool", shell ? request.call.text : request.call.name,
		     &argv);
	job->request = request;
	const int r = start_process(job, argv.items);
	return r < 0 ? error_errno(err, r, "cannot start %s", launch->self) : 0;
}

void job_cancel(struct mcp_job *job)
{
	if (job->cancelled)
		return;
	job->cancelled = true;
	job->kill_at_ms = clock_now_ms() + GRACE_MS;
	(void)kill(job->pid, SIGTERM);
}

void job_kill(struct mcp_job *job)
{
	job->kill_at_ms = 0;
	(void)kill(job->pid, SIGKILL);
}

void job_finish(struct mcp_job *job, struct buf *reply)
{
	const int wait_status = process_wait(job->pid);
	const int status = wait_status < 0 ? EXIT_REFUSED : process_shell_status(wait_status);
	capture_read_available(&job->output);
	capture_read_available(&job->errors);
	if (job->cancelled)
		return;

	auto_buf struct buf text = { 0 };
	auto_buf struct buf remarks = { 0 };
	capture_text(&job->output, &text);
	capture_text(&job->errors, status ? &text : &remarks);
	if (status && (job->request.call.tool == MCP_BASH || status != EXIT_FAILURE || !text.len))
		buf_format(&text, "%s[exit status %d]",
			   text.len && text.data[text.len - 1] != '\n' ? "\n" : "", status);
	protocol_result(&job->request, status != 0, &text, &remarks, reply);
}

void job_free(struct mcp_job *job)
{
	request_free(&job->request);
	fd_close(&job->pid_fd);
	capture_free(&job->output);
	capture_free(&job->errors);
	*job = JOB_NONE;
}
