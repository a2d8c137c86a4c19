/* What the path in a file tool's call leads to, as the sandbox sees it, and the decision on it. */
#pragma once

#include <sys/types.h>

#include "spec/decide.h"
#include "spec/spec.h"

struct target {
	enum access access;
	char *path;	 /* real, inside the sandbox */
	char *host_path; /* the same, but for a file in the session's /tmp */
	char *git_dir;
	mode_t type; /* 0 if nothing is there */
	bool in_tmp;
	struct decision decision;
	char *objection; /* why the test of git's safe state refuses the write, or NULL */
	bool is_watched; /* the guard allows the write, but goes on to check the content */
};

/*
 * The path is absolute, in any form. A write is taken to create the missing folders too. tmp_dir is
 * where the host has the sandbox's /tmp, or NULL for a caller that runs in the sandbox.
 */
struct target target_find(const struct spec *spec, const char *tmp_dir, enum access access,
			  const char *path);
void target_free(struct target *target);

#define auto_target __attribute__((cleanup(target_free)))

/* A tool's path made absolute from dir, with "~" for the home folder; not tidied. To free. */
char *target_expand(const struct policy *policy, const char *dir, const char *path);

/* Why a tool may not have its target. */
struct tool_refusal {
	char *reason; /* NULL: it may */
	char *remedy; /* or NULL */
	char *rule;   /* or NULL */
};

/* Empty if the target is allowed. */
struct tool_refusal target_refusal(const struct policy *policy, const struct target *target);
void refusal_free(struct tool_refusal *refusal);

#define auto_refusal __attribute__((cleanup(refusal_free)))

struct recorder;

/* Begins the record of a tool call that starts no sandbox. Says why if it returns NULL. */
struct recorder *target_recorder(const struct policy *policy, const char *session,
				 const char *command);
/* Ends that record, if any, with the refusal. Words it for the model and returns -EACCES. */
int target_refuse(const struct policy *policy, struct recorder *recorder,
		  const struct target *target, const struct tool_refusal *refusal,
		  struct error *err);
