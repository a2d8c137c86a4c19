/* What the steps learn about the project, for each other and for plan_after_command(). */
#pragma once

#include "launcher/git/index.h"
#include "launcher/git/jj.h"
#include "launcher/git/setup.h"
#include "launcher/git/work_tree.h"
#include "launcher/plan/steps.h"
#include "launcher/scan/stamp.h"

/* The configuration in one common git directory. */
struct repository {
	char *common_dir;
	struct git_setup setup;
};

/* What git's index, or jj's list of files, says of a file. The cache of tracked.c stores it. */
enum tracking {
	TRACKING_NONE = 0,    /* it does not list the file */
	TRACKING_SAME = 1,    /* it lists this very content */
	TRACKING_DIFFERS = 2, /* it lists other content */
	TRACKING_UNREAD = 3,  /* the same, but marked assume-unchanged or skip-worktree */
	TRACKING_UNKNOWN = 4, /* it has yet to be read */
};

/* What the command gets when it opens a secret file. */
enum treatment {
	TREAT_AS_IS,
	TREAT_MASK,	/* no file; or an error, if git tracks it */
	TREAT_STAND_IN, /* a line of comment, and the keys that a dotenv rule lists */
	TREAT_FILTER,	/* the content without its credentials */
};

/* A file that is named like a secret, or a settings file that holds credentials. */
struct secret_file {
	char *path;
	mode_t type;
	const struct rule *rule;
	enum treatment treatment;
	char *link; /* the symlink by whose name it was found, or NULL */
	char *text; /* for TREAT_FILTER */
	/* Set by secret_files_check_git(): */
	struct stamp stamp;
	const char *work_tree; /* or NULL */
	char *git_dir;
	enum git_hash hash;
	struct stamp index_stamp;
	struct stamp jj_stamp; /* of jj's list of files; zeros outside the root's jj workspace */
	enum tracking tracking;
	bool is_public; /* it equals a tracked sample, or has only certificates and public keys */
	bool exempt;	/* it is public, git has this content, or a command wrote it */
};

struct secret_files VEC(struct secret_file);

/* Whether the file opens, but reads as other text than the host's. */
static inline bool secret_file_is_replaced(const struct secret_file *file)
{
	return file->treatment == TREAT_STAND_IN || file->treatment == TREAT_FILTER;
}

struct project_state {
	struct strv dirs;	/* the root and each project around it, from the root outward */
	struct git_layout own;	/* the root's repository; zeroed without one */
	struct jj_workspace jj; /* the root's; zeroed without one */
	struct git_setup user;	/* the system's, the user's and the environment's settings */
	struct VEC(struct repository) repositories;
	struct strv git_dirs; /* those already protected */
	struct strv settings; /* files at any depth that have a name such as .npmrc */
	struct secret_files secret_files;
	int64_t start_ns; /* stamp_clock_ns() before any secret file was looked at */
};

/* repository.c */
/* Reads a repository's configuration on first use. The result is valid until another is read. */
const struct git_setup *plan_git_setup(struct plan *plan, const struct git_layout *layout);
/* Appends each folder at whose top the protected names hold. Some may come twice. */
void plan_protected_dirs(const struct plan *plan, struct strv *dirs);

/* git_protect.c: for what the walk finds. A work tree is a folder that holds a .git. */
int plan_add_work_tree(struct plan *plan, const char *dir, mode_t dot_git_type, struct error *err);
int plan_add_git_dir(struct plan *plan, const char *dir, struct error *err);

/* git_environment.c: the settings that git takes from GIT_CONFIG_COUNT and its pairs. */
/* Renumbers the pairs after secret ones were removed, since git stops at a gap. */
void plan_mend_git_environment(struct plan *plan);
void plan_read_git_environment(char *const *environment, struct git_setup *setup,
			       const struct git_setup_context *context);
/* Gives git a helper that answers with the placeholder, for each host of a credential. */
void plan_add_git_helpers(struct plan *plan);
/* Keeps masked files and stand-ins out of the sandbox's "git add". */
void plan_hide_from_git(struct plan *plan);

/* secret_files.c: files that the walk found by name become masks, stand-ins or exemptions. */
void secret_files_add(struct plan *plan, struct secret_files *files, const char *path, mode_t type);
void secret_files_mask(struct plan *plan, struct secret_files *files);
/* Resolves a symlink whose name is denied. False if its target should be left open. */
bool plan_follow_link(struct plan *plan, const char *link, struct resolved *found);
/* Keeps such a symlink from being renamed or removed, so that the next launch finds it again. */
void plan_hold_link(struct plan *plan, const char *link, const struct rule *rule);

/* pid_files.c: makes the file read-only if it names a running process of the host. */
void plan_protect_pid_file(struct plan *plan, const char *path);

/* tracked.c */
/* Sorts the files, drops repeats and fills in what git knows of each. */
void secret_files_check_git(struct plan *plan, struct secret_files *files, const char *cache_name);
/* Moves checked files into the plan, for plan_hide_from_git() and plan_after_command(). */
void secret_files_keep(struct plan *plan, struct secret_files *files);
/* Looks a path up among sorted files. Returns NULL if it is not there. */
const struct secret_file *secret_files_find(const struct secret_files *files, const char *path);
/* Reads the index for each of the sorted files whose tracking is TRACKING_UNKNOWN. */
void secret_files_read_index(const struct plan *plan, struct secret_files *files);
struct stamp index_stamp_of(const char *git_dir);
void secret_files_free(struct secret_files *files);

#define auto_secret_files __attribute__((cleanup(secret_files_free)))
