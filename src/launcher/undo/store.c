#include "launcher/undo/store.h"

#include <inttypes.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/dir.h"
#include "base/file.h"
#include "base/lock.h"
#include "base/path.h"
#include "base/text.h"
#include "launcher/plan/project.h"
#include "launcher/util/hash.h"
#include "launcher/util/tree_remove.h"

/* A run is renamed to this before it is removed, so that a killed removal leaves no half of one. */
#define TRASH "trash"

enum {
	BRIEF_WAIT_MS = 1000
};

const char *undo_project(const struct plan *plan)
{
	const struct git_layout *own = &plan->project->own;
	return own->work_tree ? own->work_tree : plan->policy->places.root;
}

char *undo_store_dir(const struct plan *plan)
{
	return str_format("%s/undo/%s", plan->policy->places.state_dir,
			  hash_name(undo_project(plan)).hex);
}

static int open_locked(const char *path, bool shared, int wait_ms)
{
	auto_close int fd = file_open(AT_FDCWD, path, O_RDONLY | O_DIRECTORY, 0, 0);
	const int r =
		fd < 0 ? fd
		       : lock_take((struct lock){ fd, LOCK_WHOLE_FILE, .shared = shared }, wait_ms);
	return r < 0 ? r : fd_take(&fd);
}

int undo_store_lock(const char *store_dir, int wait_ms)
{
	return open_locked(store_dir, false, wait_ms);
}

int undo_store_begin(const char *store_dir, int64_t time_ns, const char *name, char **path)
{
	*path = str_format("%s/%" PRId64 "-%s", store_dir, time_ns, name);
	const int r = mkdir(*path, 0700) == 0 ? 0 : dir_make_all(AT_FDCWD, *path, 0700);
	return r < 0 ? r : open_locked(*path, false, BRIEF_WAIT_MS);
}

int undo_store_end(const char *path, uint64_t bytes)
{
	auto_free char *final = str_format("%s-%" PRIu64, path, bytes);
	return or_errno(rename(path, final));
}

/* For a run that is live, or was killed. */
static void measure(struct undo_folder *folder)
{
	auto_close int lock_fd = open_locked(folder->path, true, 0);
	folder->is_live = lock_fd == -EWOULDBLOCK;
	folder->bytes = UNDO_RUN_OVERHEAD;
	auto_dir struct dir dir = dir_open(AT_FDCWD, folder->path, 0);
	for (struct stat st; dir_next(&dir);)
		if (fstatat(dir.fd, dir.name, &st, AT_SYMLINK_NOFOLLOW) == 0)
			folder->bytes += (uint64_t)st.st_blocks * 512;
}

static int compare_times(const void *left, const void *right)
{
	const struct undo_folder *a = left;
	const struct undo_folder *b = right;
	return (a->time_ns > b->time_ns) - (a->time_ns < b->time_ns);
}

void undo_store_list(const char *store_dir, struct undo_folders *folders)
{
	auto_dir struct dir dir = dir_open(AT_FDCWD, store_dir, 0);
	while (dir_next(&dir)) {
		char *rest;
		struct undo_folder folder = { .time_ns = strtoll(dir.name, &rest, 10) };
		if (*rest != '-' || folder.time_ns <= 0)
			continue;
		folder.path = path_join(store_dir, dir.name);
		const char *bytes = strchr(rest + 1, '-');
		if (!bytes || str_to_number(bytes + 1, INT64_MAX, &folder.bytes) < 0)
			measure(&folder);
		vec_push(folders, folder);
	}
	if (folders->len)
		qsort(folders->items, folders->len, sizeof(*folders->items), compare_times);
}

static uint64_t bytes_of(const struct undo_folders *folders)
{
	uint64_t bytes = 0;
	vec_foreach(folder, folders)
		bytes += folder->bytes;
	return bytes;
}

uint64_t undo_store_bytes(const char *store_dir, const char *but)
{
	auto_undo_folders struct undo_folders folders = { 0 };
	undo_store_list(store_dir, &folders);
	vec_foreach(folder, &folders)
		folder->bytes = str_equal(folder->path, but) ? 0 : folder->bytes;
	return bytes_of(&folders);
}

static void drop(int store_fd, struct undo_folder *folder)
{
	(void)tree_remove(store_fd, TRASH);
	(void)renameat(AT_FDCWD, folder->path, store_fd, TRASH);
	(void)tree_remove(store_fd, TRASH);
	folder->bytes = 0;
}

/*
 * Among runs of one size the oldest goes first. But a large run goes before many small ones, so
 * that a command which churns through junk cannot push out the history. The newest always stays.
 */
static struct undo_folder *choose_to_drop(const struct undo_folders *folders)
{
	struct undo_folder *chosen = NULL;
	double most = 0;
	for (size_t i = 0; i + 1 < folders->len; i++) {
		const double weight = (double)folders->items[i].bytes * (double)(folders->len - i);
		if (!folders->items[i].is_live && weight > most) {
			chosen = &folders->items[i];
			most = weight;
		}
	}
	return chosen;
}

void undo_store_prune(const char *store_dir, const struct settings *settings)
{
	auto_close int store_fd = undo_store_lock(store_dir, 0);
	if (store_fd < 0)
		return;
	auto_undo_folders struct undo_folders folders = { 0 };
	undo_store_list(store_dir, &folders);
	const int64_t now_ns = clock_wall_ns();
	vec_foreach(folder, &folders)
		if (settings->undo_keep_ms && !folder->is_live &&
		    (now_ns - folder->time_ns) / 1000000 > (int64_t)settings->undo_keep_ms)
			drop(store_fd, folder);
	struct undo_folder *chosen;
	while (settings->undo_bytes && bytes_of(&folders) > settings->undo_bytes &&
	       (chosen = choose_to_drop(&folders)))
		drop(store_fd, chosen);
}

void undo_folders_free(struct undo_folders *folders)
{
	vec_foreach(folder, folders)
		free(folder->path);
	free(folders->items);
}
