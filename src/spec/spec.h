/*
 * The spec: everything that decides what one sandbox looks like and allows. The launcher compiles
 * it from the policy and this machine, and nothing changes it afterwards. Init enforces it, while
 * why, the hook and apply ask it. Paths are real, and the same inside and outside.
 */
#pragma once

#include <signal.h>
#include <sys/stat.h>

#include "spec/layers.h"
#include "spec/pending.h"
#include "spec/policy.h"
#include "spec/undo.h"

/* An "own folder" is one that cordon makes for the sandbox, such as /dev, /run or /tmp. */
enum mount_kind {
	MOUNT_READ_ONLY, /* the host's path, where an own folder around it would hide it */
	MOUNT_SYMLINK,	 /* not a mount, but a symlink to "source" in an own folder */
	MOUNT_EMPTY,	 /* a read-only own folder, which holds only what is mounted in it */
	MOUNT_PRIVATE,	 /* a writable own folder; a session keeps it under the name "source" */
	MOUNT_STORED,	 /* the writable folder "source" of cordon's state */
	MOUNT_CACHE, /* an overlay; "source" names its shared layer, and "text" lists its stubs */
	MOUNT_CACHE_PARENT, /* the same, but read-only; caches in it can be parts of it */
	MOUNT_IMMOVABLE,    /* a folder bound onto itself, so that it cannot be renamed */
	MOUNT_WRITABLE,	    /* the host's path */
	MOUNT_OVERLAY,	    /* an ephemeral project; "source" names its changes */
	MOUNT_PROTECTED,    /* a file, folder or symlink bound onto itself read-only */
	MOUNT_DEVICE,	    /* the host's device or socket, or a folder of them */
	MOUNT_PROC,
	MOUNT_PTS,
	MOUNT_COPY, /* a writable file that holds "text" */
	MOUNT_MASK, /* an empty file or folder that cannot be opened; see looks_absent */
	MOUNT_TEXT, /* a read-only file that holds "text", or the state folder's file "source" */
};

#define SANDBOX_OWN_DIR "/run/cordon"
/* In that folder: the sealed spec, from which "why" and "show" answer inside the sandbox. */
#define SERVED_SPEC_NAME "spec"
/* Likewise: the supervisor's socket for [sandbox] shell-notes. */
#define NOTES_SOCKET_NAME "notes"

/* A masked file that looks absent is a symlink to this path, in the sandbox's read-only /run. */
#define MASK_LINK_TEXT "/run/masked-by-cordon"

/* In the mode of a stub (sandbox/stub_layer.h): it stands for a credential store. */
#define STUB_IS_STORE S_ISVTX

struct spec_mount {
	enum mount_kind kind;
	char *path;
	mode_t type; /* S_IFDIR, S_IFREG and so on; 0 if it is mounted once a command makes it */
	char *source;
	struct buf text;
	uint64_t rights; /* what Landlock grants the command at and below it */

	const struct spec_mount *parent; /* the innermost mount around it, or NULL */
	bool in_own_folder;		 /* so its mount point has to be made */
	bool in_overlay;   /* so an earlier command may have removed or replaced its mount point */
	bool has_inner;	   /* other mounts lie in it */
	bool looks_absent; /* a mask gives ENOENT, for a file or for each name in a folder */
	bool is_scratch;   /* a masked folder takes writes, which end with the command */
	bool is_part;	 /* a cache that is a writable mount of a folder in its parent's overlay */
	bool hides_host; /* a cache's overlay leaves the host's folder out */
	/*
	 * It shows whether the command met it; see sandbox/tripwires.h. For a masked folder, "text"
	 * then holds the names in it that do so, each ended by a NUL.
	 */
	bool is_watched;

	/* For the launcher alone: */
	const struct rule *rule; /* the rule that asked for it, or NULL */
	bool partly_writable; /* only some names in it may be written, and the guard picks them */
};

/* A zone is a folder in which the command has no right to write, so the guard writes for it. */
struct zone {
	char *path;
	/*
	 * Landlock's rights pass down to all that lies below a folder. So a folder such as /tmp, in
	 * which the command is free, cannot be granted if the project or a denied name lies in it.
	 * The guard then relays the calls there: it performs them without git's rules or a log.
	 */
	bool relay;
	const struct zone *parent; /* the innermost zone around it, or NULL */
};

/* A repository's core.hooksPath that starts at the work tree, for the guard to follow. */
struct relative_hooks {
	char *common_dir;
	char *tail; /* tidied, with a slash in front; only its first names can be ".." */
};

/* A socket file that an earlier command of the session bound. Later ones may connect to it. */
struct known_socket {
	char *path;
	uint64_t inode;
};

struct known_sockets VEC(struct known_socket);

/* The part of a spec that belongs to one launch. It is empty in a spec that is only asked. */
struct spec_run {
	char *program; /* searched for on the sandbox's PATH */
	struct strv argv;
	/* The caller's state, which the command gets back. */
	sigset_t signal_mask;
	bool ignores_children;
	mode_t umask;
	bool has_terminal;   /* a standard stream is the controlling terminal */
	bool takes_terminal; /* the command starts in the foreground */

	char *store_dir; /* the repository's caches; see launcher/caches/store.h */
	char *slot_dir;	 /* where overlays keep their changes; NULL keeps them in memory */
	struct known_sockets sockets;
	struct pending_view pending;
	char *pending_layer; /* a lower layer for an ephemeral project's overlay, or NULL */
	enum undo_mode undo;
};

struct spec {
	/* The decision table: the rules in force, and the facts that the plan found on the disk. */
	const struct policy *policy;
	struct layers layers;
	char *session_dir; /* NULL without a session */

	struct VEC(struct spec_mount) mounts; /* in path_compare() order */
	struct VEC(struct zone) zones;	      /* in path_compare() order; empty without the guard */
	bool guard_reads;		      /* opens for reading go to the guard too */

	/* Landlock. The launcher adds the rules for the last three to the ruleset by itself. */
	uint64_t withheld_rights; /* those that the command has only where they are granted */
	uint64_t landlock_scope;
	struct strv read_denied;  /* nothing at or below these can be read, whatever is mounted */
	struct strv read_allowed; /* except for what is at or below these */
	struct strv sockets;	  /* the host's sockets that the command may connect to */

	struct strv projects;	/* the root, and the work trees and profile folders around it */
	struct strv work_trees; /* each folder in or around the root that was seen to hold a .git */
	struct strv git_dirs;	/* the root's own and its common one, wherever they lie */
	struct VEC(struct relative_hooks) relative_hooks;
	struct strv hook_folders; /* where any core.hooksPath leads in the work trees that exist */

	struct strv environment;
	struct strv withheld_variables; /* the names of those that were removed */
	bool cwd_from_sandbox;		/* an earlier command chose the working directory */
	struct spec_run run;
};

void spec_mount_free(struct spec_mount *mount);
void known_sockets_free(struct known_sockets *sockets);
void spec_free(struct spec *spec);

/* The innermost mount that is or holds path, or NULL. */
const struct spec_mount *spec_mount_at(const struct spec *spec, const char *path);
/* The innermost zone that is or holds path, or NULL. */
const struct zone *spec_zone_at(const struct spec *spec, const char *path);
/* Whether any mount lies below dir. */
bool spec_has_mount_below(const struct spec *spec, const char *dir);
/* The innermost of the project's own git directories that holds path, or NULL. */
const char *spec_git_dir_of(const struct spec *spec, const char *path);
/* Whether a path that is protected for git's sake belongs to the project's own repository. */
bool spec_is_projects_own(const struct spec *spec, const char *path);
/* The common git directory of the root's work tree, or else the root. */
const char *spec_repository(const struct spec *spec);
/* Whether changes at path go to the overlay of an ephemeral project, and not to the host. */
bool spec_is_ephemeral(const struct spec *spec, const char *path);
/* Whether a person is asked about the ports of the host's localhost; see spec/port_knock.h. */
bool spec_asks_about_ports(const struct spec *spec);
/* Whether the guard signals a session's jobs for the command; see sandbox/guard/job_signals.h. */
bool spec_relays_signals(const struct spec *spec);
bool mount_is_own_folder(const struct spec_mount *mount);
/* Whether it is the project's, or a folder that a rule makes writable. */
bool mount_changes_project(const struct spec_mount *mount);
/* False if the changes in it go to an overlay. mount may be NULL. */
bool mount_reaches_host(const struct spec_mount *mount);
/* Whether it is an overlay of its own, for one cache or for several. */
bool mount_is_cache_overlay(const struct spec_mount *mount);
/* Whether it is a cache that is mounted only once a command makes it. mount may be NULL. */
bool mount_is_new_cache(const struct spec_mount *mount);
/* Whether it holds devices or /proc, where only the kernel decides what may be written. */
bool mount_is_special(const struct spec_mount *mount);
/* Whether the command may write in a mount of this kind without touching the host's files. */
bool mount_is_disposable(const struct spec_mount *mount);
