/* The paths in a .git file or a configuration that git follows, and where they lead. */
#pragma once

#include "spec/git/records.h"
#include "spec/git/view.h"

enum {
	GIT_MAX_FILE_LEN = 4 << 20
};

enum git_pointer_kind {
	GIT_POINTER_GIT_DIR,   /* "gitdir: " in a .git file */
	GIT_POINTER_WORK_TREE, /* core.worktree */
	GIT_POINTER_REMOTE,    /* a URL that is a local path */
};

struct git_pointer {
	enum git_pointer_kind kind;
	char *dir; /* where a relative text starts */
	char *text;
};

struct git_pointers VEC(struct git_pointer);

/* Appends a whole regular file of up to GIT_MAX_FILE_LEN bytes. Returns 0 or -errno. */
int git_read_file(const struct git_view *view, const char *path, struct buf *content);

/*
 * Lists the pointers in a file. A relative URL starts wherever git runs, so it is listed once for
 * each such folder, and a .git file adds those of its repository for its own work tree. Returns
 * false if there are too many to list, or if git could read settings there that cordon cannot.
 */
bool git_pointers_find(const struct spec *spec, const struct git_view *view, const char *path,
		       const struct buf *content, struct git_pointers *pointers);
bool git_pointers_have(const struct git_pointers *pointers, const struct git_pointer *pointer);
void git_pointers_free(struct git_pointers *pointers);

#define auto_git_pointers __attribute__((cleanup(git_pointers_free)))

/* What following a pointer found. */
struct git_route {
	char *end;
	/*
	 * The end of each stretch of the route; a ".." or a symlink starts a new stretch. A new
	 * symlink at or above one of these paths changes the route.
	 */
	struct strv targets;
	struct strv symlinks;
	/* It is too long, or a part cannot be looked at, or is /proc or cordon's state folder. */
	bool is_uncheckable;
};

struct git_route git_pointer_follow(const struct spec *spec, const struct git_view *view,
				    const struct git_pointer *pointer);
void git_route_free(struct git_route *route);

#define auto_git_route __attribute__((cleanup(git_route_free)))

/* Adds the targets of the pointers in a file to records. Returns 0 or -errno. */
int git_list_targets(const struct spec *spec, const struct git_view *view, const char *path,
		     struct git_records *records);
/* The same for the work trees that the plan found, whose pointers the user may have written. */
void git_list_own_targets(const struct spec *spec, const struct git_view *view,
			  struct git_records *records);

/* Whether what a command writes at this path reaches the host, and so goes through the guard. */
bool git_path_is_guarded(const struct spec *spec, const char *path);
