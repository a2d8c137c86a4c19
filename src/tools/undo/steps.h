/* Turns the verdicts into the restorer's steps, in an order in which each can be taken. */
#pragma once

#include "tools/undo/sandbox.h"
#include "tools/undo/verdicts.h"

struct steps_result {
	struct strv refused; /* "PATH (why)" for each that the sandbox's rules keep as it is */
	struct strv failed;  /* the same for other errors, which a second undo may get past */
	size_t count;	     /* of the paths that were put back */
	int status;	     /* the sandbox's */
};

/* Takes the steps, waits for the sandbox to end, and checks that they have reached the disk. */
void steps_take(const struct undo_task *task, struct undo_sandbox *sandbox,
		struct steps_result *result);
void steps_result_free(struct steps_result *result);

#define auto_steps_result __attribute__((cleanup(steps_result_free)))
