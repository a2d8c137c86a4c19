/*
 * The functions that decide an access. The guard, the proxy, the plan, why and show all ask here.
 * They make no system call and are thread-safe.
 */
#pragma once

#include "spec/policy.h"

enum access {
	ACCESS_READ,
	ACCESS_WRITE
};

struct path_query {
	enum access access;
	const char *path; /* real: no symlink in it, though the last name may itself be one */
	bool is_dir;
	bool is_new;	     /* the write creates it; a write-only folder takes only these */
	const char *git_dir; /* the innermost git directory that is or holds path, or NULL */
};

enum cause {
	CAUSE_DEFAULT,	  /* allowed: the project, or the readable rest of the machine */
	CAUSE_GRANTED,	  /* allowed by rule */
	CAUSE_PRIVATE,	  /* allowed, in the sandbox's own copy */
	CAUSE_ON_THE_WAY, /* a folder that may be listed or made, as it leads to a grant */
	CAUSE_DENIED,	  /* a person's deny rule */
	CAUSE_MASKED,	  /* a built-in mask: it holds a secret */
	CAUSE_PROTECTED,  /* a built-in protection: it is run or obeyed outside */
	CAUSE_GIT_CONFIG, /* denied, but the guard may install content that it has checked */
	CAUSE_SCOPE,	  /* project = none or read-only, outside = system, write-only */
	CAUSE_OUTSIDE,	  /* a write that nothing grants */
	CAUSE_HIDDEN,	  /* the sandbox has an empty folder in its place, as for /run */
	CAUSE_UNLISTED,	  /* a host that nothing allows */
};

struct decision {
	bool allowed;
	enum cause cause;
	const struct rule *rule; /* the deciding rule, or NULL */
	bool askable;		 /* denied, but [approval] ask covers it and no lock forbids it */
	bool revocable; /* allowed by a LAYER_GRANT rule alone: check that it still stands */
	bool pending;	/* denied as a secret's name, but the file is new and has no mask yet */
};

struct decision policy_decide_path(const struct policy *policy, const struct path_query *query);
/*
 * Whether a denied read succeeds anyway, because the sandbox has something else at the path: a
 * settings file without its credentials, or its own /run. Such a denial is not reported.
 */
bool policy_reads_substitute(const struct policy *policy, const struct path_query *query,
			     const struct decision *decision);
/* The read or write rule that names this very file, as one must to lift a mask; or NULL. */
const struct rule *policy_rule_naming(const struct policy *policy, const char *path);

/* Like rule_origin(), but cites no line of a compiled-in profile, which no reader could open. */
char *rule_source(const struct policy *policy, const struct rule *rule);
/* "protected by default", "denied by .cordon.ini:4", "not in the allowlist"; to free. */
char *decision_reason(const struct policy *policy, const struct decision *decision);
/* A profile's line for this one path, to free. NULL if it is locked or opens cordon's own files. */
char *path_rule(const struct policy *policy, enum key key, const char *path);
/* The line that would allow it, "[filesystem] write = .mcp.json"; to free. NULL if none would. */
char *decision_path_remedy(const struct policy *policy, const struct path_query *query,
			   const struct decision *decision);
/* Decides a new symlink at path. It is denied if a name below it is, whether or not that exists. */
struct decision policy_decide_link(const struct policy *policy, const char *path);
