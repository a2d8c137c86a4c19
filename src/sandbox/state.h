/* What the files of init share. */
#pragma once

#include <sys/resource.h>

#include "base/landlock.h"
#include "sandbox/tripwires.h"
#include "spec/init_protocol.h"
#include "spec/spec.h"

struct limits;

struct init {
	const struct spec *spec;
	struct buf sealed_spec; /* as it came, until the mounts serve it */
	struct channel launcher;
	int files[FILE_COUNT];	/* -1 for those that this sandbox does not have */
	struct ruleset ruleset; /* the command's; its fd is -1 without Landlock */
	struct limits *limits;
	struct rlimit open_files; /* the caller's limit, which the command gets back */
	int terminal_fd;	  /* or -1 */
	struct tripwires tripwires;
	struct failure failure;

	/* Once the command has been started: */
	pid_t command;
	int listener_fd; /* where its guarded calls arrive, or -1 */
	int exec_error;	 /* -errno if its program could not be run; it has exited then */
};

/* Outside a session init is pid 1. In one it is a subreaper, below the session's init. */
static inline bool init_is_pid_1(const struct init *init)
{
	return init->spec->layers.namespaces && !init->spec->session_dir;
}
