#include "launcher/undo/casualties.h"

#include "base/cleanup.h"
#include "base/path.h"
#include "base/text.h"
#include "launcher/plan/project.h"
#include "launcher/undo/versions.h"

enum {
	MAX_KEPT = 12000,
	/* Of the tracked files only the newest are compared with git's, as edits are recent. */
	MAX_COMPARED = 200,
	BINARY_HEAD_LEN = 1024,
};

struct census {
	const char *run_dir;
	enum git_hash hash;
	size_t compared;
};

void undo_casualties_add(struct undo_casualties *casualties, const struct undo_record *record,
			 bool is_replaced)
{
	if (!S_ISREG(record->state.mode) ||
	    (record->state.size && !(record->flags & (UNDO_IN_PACK | UNDO_IN_FILE))) ||
	    (casualties->len >= MAX_KEPT && !git_is_index(record->path)))
		return;
	struct undo_casualty casualty = { *record, is_replaced };
	casualty.record.path = str_copy(record->path);
	casualty.record.text = NULL;
	vec_push(casualties, casualty);
}

static int compare_ages(const void *left, const void *right)
{
	const int64_t a = ((const struct undo_casualty *)left)->record.state.modified_ns;
	const int64_t b = ((const struct undo_casualty *)right)->record.state.modified_ns;
	return (a < b) - (a > b);
}

static int compare_lookups(const void *left, const void *right)
{
	return strcmp(((const struct git_lookup *)left)->path,
		      ((const struct git_lookup *)right)->path);
}

/* What counts is the index as it was before the command. */
static void look_up(const struct undo_casualties *casualties, const char *git_dir,
		    struct census *census, struct git_lookup *lookups, size_t len)
{
	auto_free char *path = path_join(git_dir, "index");
	auto_buf struct buf index = { 0 };
	vec_foreach(casualty, casualties) {
		if (index.len || !str_equal(casualty->record.path, path))
			continue;
		auto_undo_version struct undo_version saved =
			undo_version_saved(census->run_dir, &casualty->record);
		(void)undo_version_read(&saved, &index);
	}
	static const enum git_hash hashes[] = { GIT_SHA1, GIT_SHA256 };
	int r = -EINVAL;
	for (size_t i = 0; i < ARRAY_LEN(hashes) && r == -EINVAL; i++) {
		census->hash = hashes[i];
		r = index.len ? git_index_search(index.data, index.len, git_dir, hashes[i], lookups,
						 len, NULL)
			      : git_index_find(git_dir, hashes[i], lookups, len, NULL);
	}
}

/* A binary file that was replaced is most likely a build's output, and no loss. */
static bool is_beyond_git(struct census *census, const struct undo_casualty *casualty,
			  const struct git_lookup *lookup)
{
	const bool is_tracked = lookup && lookup->listed;
	if (is_tracked &&
	    (casualty->record.state.size > UNDO_SMALL_LEN || census->compared++ >= MAX_COMPARED))
		return false;
	if (!is_tracked && !casualty->is_replaced)
		return true;
	auto_undo_version struct undo_version saved =
		undo_version_saved(census->run_dir, &casualty->record);
	if (!is_tracked && saved.state.size > BINARY_HEAD_LEN)
		saved.state.size = BINARY_HEAD_LEN;
	auto_buf struct buf content = { 0 };
	(void)undo_version_read(&saved, &content);
	if (!is_tracked)
		return strlen(buf_str(&content)) == content.len;
	const struct git_id id = git_blob_id(census->hash, buf_str(&content), content.len);
	return !git_id_equal(&id, &lookup->id);
}

static bool has_repository(const struct git_layout *own)
{
	auto_free char *head = own->work_tree ? path_join(own->git_dir, "HEAD") : NULL;
	return head && access(head, F_OK) == 0;
}

bool undo_casualties_are_many(struct undo_casualties *casualties, const struct plan *plan,
			      const char *run_dir)
{
	if (casualties->len < MANY_CASUALTIES)
		return false;
	const struct git_layout *own = &plan->project->own;
	if (own->work_tree && !has_repository(own))
		return true;
	auto_free struct git_lookup *lookups = mem_zeroed(casualties->len, sizeof(*lookups));
	size_t len = 0;
	vec_foreach(casualty, casualties)
		if (own->work_tree && !git_has_dot_git(casualty->record.path) &&
		    (lookups[len].path = path_relative(casualty->record.path, own->work_tree)))
			len++;
	qsort(lookups, len, sizeof(*lookups), compare_lookups);
	struct census census = { .run_dir = run_dir };
	if (len >= MANY_CASUALTIES)
		look_up(casualties, own->git_dir, &census, lookups, len);

	qsort(casualties->items, casualties->len, sizeof(*casualties->items), compare_ages);
	size_t count = 0;
	for (size_t i = 0; i < casualties->len && count < MANY_CASUALTIES; i++) {
		const char *path = casualties->items[i].record.path;
		const struct git_lookup key = { .path = len ? path_relative(path, own->work_tree)
							    : NULL };
		const struct git_lookup *lookup =
			key.path ? bsearch(&key, lookups, len, sizeof(key), compare_lookups) : NULL;
		count += !git_has_dot_git(path) &&
			 is_beyond_git(&census, &casualties->items[i], lookup);
	}
	return count >= MANY_CASUALTIES;
}

void undo_casualties_free(struct undo_casualties *casualties)
{
	vec_foreach(casualty, casualties)
		free((char *)casualty->record.path);
	free(casualties->items);
}
