/* cordon doctor: tests each kernel feature by itself, and then a whole launch. */
#include <signal.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/spawn.h"
#include "launcher/profile/load.h"
#include "launcher/supervisor/cgroup.h"
#include "tools/cli/commands.h"
#include "tools/doctor/findings.h"

/* Uses this folder's profiles and the options given, so that mistakes in them show up too. */
static void try_launch(const struct options *options, const char *self, struct findings *findings)
{
	auto_strv struct strv words = { 0 };
	strv_add(&words, "cordon");
	vec_foreach(word, &options->policy_words)
		strv_add(&words, *word);
	if (options->root) {
		strv_add(&words, options->root_named ? "--root" : "--pin");
		strv_add(&words, options->root);
	}
	strv_split(&words, "--quiet -c true", ' ');
	(void)unsetenv("CORDON_SESSION"); /* a session would keep running after the check */

	const struct spawn launch = {
		.program = self,
		.argv = words.items,
		.environment = environ,
		.fds = { SPAWN_DEV_NULL, SPAWN_DEV_NULL },
	};
	auto_buf struct buf output = { 0 };
	const int status = spawn_capture(launch, STDERR_FILENO, 1 << 20, &output);
	if (status < 0)
		buf_format(&output, "cannot run %s: %s", self, strerror(-status));
	findings_add_launch(findings, status < 0 ? EXIT_REFUSED : status, buf_str(&output));
}

static int examine(const struct options *options, const struct machine *machine,
		   struct findings *findings)
{
	auto_free char *state_dir = policy_state_dir(environ);
	struct trials trials;
	const int r = trials_run(state_dir, &trials);
	if (r < 0)
		return r;
	findings_add_trials(findings, machine, &trials, state_dir);
	findings_add_limits(findings, cgroup_available());
	try_launch(options, machine->self ? machine->self : "/proc/self/exe", findings);
	auto_free char *dir = realpath(options->root ? options->root : ".", NULL);
	if (dir)
		findings_add_agents(findings, dir);
	return 0;
}

int cli_doctor(const struct options *options)
{
	(void)signal(SIGCHLD, SIG_DFL); /* if it is ignored, no child can be waited for */
	auto_machine struct machine machine = machine_inspect();
	__attribute__((cleanup(findings_free))) struct findings findings = { 0 };
	struct error err;
	int r = examine(options, &machine, &findings);
	if (r < 0) {
		error_errno(&err, r, "cannot start a process for the checks");
		return error_refuse(&err);
	}

	auto_buf struct buf out = { 0 };
	if (options->flags & FLAG_JSON)
		findings_as_json(&findings, &machine, &out);
	else
		findings_as_text(&findings, &machine, &out);
	r = fd_write_all(STDOUT_FILENO, out.data, out.len);
	if (r < 0) {
		error_errno(&err, r, "cannot write the findings");
		return error_refuse(&err);
	}
	return findings_healthy(&findings) ? EXIT_SUCCESS : EXIT_FAILURE;
}
