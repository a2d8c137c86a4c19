/*
 * The plan applies the policy to this machine, and its result is the spec. Building it reads the
 * disk and sets up nothing in the kernel. Its one change is to undo a chmod that keeps it out.
 */
#pragma once

#include <sys/types.h>

#include "launcher/gateway/authority_folder.h"
#include "launcher/plan/listing_cache.h"
#include "launcher/plan/sandbox_writable.h"
#include "launcher/util/hash.h"
#include "spec/spec.h"

/* In cache_dir; see launcher/caches/store.h. */
#define CACHE_STORE "v2"
#define LAYER_TOOLS "tools"
#define LAYER_RULES "rules"

struct account;
struct mount_table;
struct project_state;

/* A launch's warnings often land in an agent's context. */
enum {
	PLAN_MAX_WARNINGS = 8
};

/* A rule that grants nothing, because its path does not exist. */
struct absence {
	struct hash id; /* of the rule's key and pattern, wherever it is written */
	char *line;
};

struct plan {
	struct spec spec;	  /* the result */
	struct policy *policy;	  /* the spec's own copy, while facts are added to it */
	const char *self;	  /* cordon's own binary */
	bool is_query;		  /* as in the request */
	bool is_check;		  /* likewise */
	bool removes_repository;  /* likewise */
	char *cache_dir;	  /* this repository's folder for caches, in cordon's state */
	struct strv tool_folders; /* the caches that default.ini names */
	struct strv rule_folders; /* those of cache rules */

	char *repository;		  /* the common git directory of the root, else the root */
	struct authority_order authority; /* its folder is NULL unless the policy opens a host */
	/* A person's rule that only the guard can enforce, or NULL. */
	const struct rule *needs_guard;

	struct strv absent;    /* protected names that do not exist, to report without the guard */
	struct strv exempt;    /* readable files that are named like secrets */
	struct strv stand_ins; /* files that read as something other than their real content */
	struct strv warnings;  /* always printed */
	size_t omitted_warnings;
	struct strv notes; /* printed unless -q */
	struct VEC(struct absence) absences;

	/* The rest is what the steps pass on to each other. */
	char *const *given_environment; /* the caller's, before any variable is withheld */
	size_t system_len;		/* this many of the first mounts are every sandbox's own */
	struct strv writable;		/* the paths that are granted whole, sorted */
	struct strv granted_folders;	/* the same, and those that are granted in part */
	bool has_home_overlay;
	struct strv stores; /* git's and jj's folders outside the root, writable with it */
	struct writable_area writable_area;
	struct mount_table *host_mounts;
	struct strv skipped_mounts; /* network and FUSE mounts, where a lookup could hang */
	struct listing_cache listings;
	struct account *account;
	struct project_state *project;
	char *failed_path; /* for plan_check_lookups(); NULL while none has failed */
	int failed_code;
	struct strv reopened; /* the paths whose mode plan_lookup_failed() has restored */
};

struct plan_request {
	const struct policy *policy; /* must outlive the plan */
	struct layers layers;
	const char *session_dir;
	const char *self;
	const char *agent_dir;	  /* the real folder in which an agent was started, or NULL */
	char *const *environment; /* the caller's */
	/* An earlier command chose the working directory, so it uncovers no hidden folder. */
	bool cwd_from_sandbox;
	/* The command is cordon's own question to a tool, and shares no caches with any other. */
	bool is_query;
	/* For the undo of "git init": the root's repository may be deleted, as a nested one may. */
	bool removes_repository;
	/* No command will run: every warning is kept, and no mode is restored. */
	bool is_check;
};

int plan_build(const struct plan_request *request, struct plan **plan, struct error *err);
void plan_free(struct plan *plan);

/* The text whose hash names cache_dir. */
const char *plan_cache_owner(const struct plan *plan);

/* Records edits of exempt files, and appends warnings, such as that git has staged a stand-in. */
void plan_after_command(const struct plan *plan, struct strv *warnings);

/*
 * Whether the content that a command or the agent gives this file may be recorded; see edits.h.
 * That leaves out a secret which only a rule opens, or one edit under that rule would open it for
 * good.
 */
bool plan_may_record(const struct plan *plan, const char *path);
/* Reads a file that the plan left readable despite its name. False if it has changed since. */
bool plan_read_exempt(const struct plan *plan, const char *path, struct buf *content);

/* Whether a unix-socket rule opens the host's socket at this real path. */
bool plan_grants_socket(const struct plan *plan, const char *path);
/* Whether whoever can talk to this socket can have it run a program, or reach a host, outside. */
bool socket_leads_outside(const char *path);

/* For a plan's policy: whether a path lies in the root or in a project around it. */
bool policy_in_project(const struct policy *policy, const char *path);

/* The devices that every sandbox has. Ends with NULL. */
extern const char *const plan_devices[];
/* What a sandbox without mounts needs of the host's to open a terminal. Ends with NULL. */
extern const char *const plan_host_terminals[];
