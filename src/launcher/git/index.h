/* git's index, versions 2 to 4: which paths it lists, and under which blob ids. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/vec.h"

/* The value is the length of an id in bytes. */
enum git_hash {
	GIT_SHA1 = 20,
	GIT_SHA256 = 32,
};

/* A SHA-1 id is padded with zeros. */
struct git_id {
	uint8_t bytes[GIT_SHA256];
};

struct git_id git_blob_id(enum git_hash hash, const void *data, size_t len);
bool git_id_equal(const struct git_id *a, const struct git_id *b);

/* A path to look for, relative to the work tree, and what the index says of it. */
struct git_lookup {
	const char *path;
	bool listed;
	bool unwatched; /* assume-unchanged or skip-worktree: git does not read the file */
	struct git_id id;
};

/* The ids of the entries whose paths a function picks. The caller frees ids.items. */
struct git_selection {
	bool (*picks)(const struct git_selection *selection, const char *path);
	const void *context;
	struct VEC(struct git_id) ids;
};

/*
 * Answers lookups, which are distinct and in strcmp() order. A path inside a folder that a sparse
 * index has collapsed is not listed. Returns 0, also when there is no index, or else -errno with
 * nothing listed. The checksum is not verified: whoever can write the index can write that too.
 * selection may be NULL.
 */
int git_index_find(const char *git_dir, enum git_hash hash, struct git_lookup *lookups, size_t len,
		   struct git_selection *selection);

/* The same for an index in memory. git_dir holds the shared half of a split one. */
int git_index_search(const void *data, size_t data_len, const char *git_dir, enum git_hash hash,
		     struct git_lookup *lookups, size_t len, struct git_selection *selection);

/*
 * A quick hash of what an index lists, without the stat data: a refresh leaves it as it is. It is 0
 * for a split index, and for any other bytes.
 */
uint64_t git_index_digest(const void *data, size_t len);
/* Whether a file at this path would be a repository's index. */
bool git_is_index(const char *path);
