#include "launcher/git/recheck.h"

#include <limits.h>
#include <linux/openat2.h>
#include <sys/random.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "launcher/git/recorded_targets.h"
#include "launcher/git/records_file.h"
#include "spec/git/layout.h"
#include "spec/git/safety.h"

/* A symlink is made just after its record. One that is this much younger is somebody else's. */
static const int64_t symlink_delay_ns = 1000000000;

struct recheck {
	const struct spec *spec;
	struct git_records targets; /* of all projects */
	struct strv *warnings;
	const struct git_record *record; /* the one being checked */
};

/* Inside a git directory, git could still find the file under any name. */
static char *folder_for_unsafe(const struct spec *spec, const char *path)
{
	char *dir = path_parent(path);
	for (;;) {
		auto_free char *git_dir = git_dir_of(&git_disk, dir);
		auto_free char *above = git_dir ? path_parent(git_dir) : NULL;
		if (!above ||
		    (path_within(spec->policy->places.root, git_dir) && !git_has_dot_git(git_dir)))
			return dir;
		free(dir);
		dir = ptr_take(above);
	}
}

/* Another sandbox may be running, so no symlink is followed, and the new name cannot be guessed. */
static void set_aside(const struct recheck *recheck, const char *path, const char *reason)
{
	uint32_t random = 0;
	(void)!getrandom(&random, sizeof(random), 0);
	auto_free char *name = str_format("%.200s.unsafe-%08x", path_name(path), random);
	auto_free char *from = path_parent(path);
	auto_free char *to = folder_for_unsafe(recheck->spec, path);
	auto_close int from_fd = file_open(AT_FDCWD, from, O_PATH, 0, RESOLVE_NO_SYMLINKS);
	auto_close int to_fd = file_open(AT_FDCWD, to, O_PATH, 0, RESOLVE_NO_SYMLINKS);
	if (renameat(from_fd, path_name(path), to_fd, name) == 0)
		strv_take(
			recheck->warnings,
			str_format(
				"warning: a command left %s unsafe (%s), so it was renamed to %s/%s",
				path, reason, to, name));
	else
		strv_take(
			recheck->warnings,
			str_format(
				"warning: a command left %s unsafe (%s), and it cannot be renamed: %s; remove it before you run git there",
				path, reason, strerror(errno)));
}

static void warn(const struct recheck *recheck, const char *path, const char *reason)
{
	auto_free char *text = str_format(
		"warning: %s is unsafe after a command's change (%s); look at it before you run git there",
		path, reason);
	strv_add_unique(recheck->warnings, text);
}

struct file_times {
	int64_t born_ns; /* the same as changed_ns on a file system that does not keep it */
	int64_t changed_ns;
	bool is_symlink;
};

static struct file_times times_of(const char *path)
{
	struct statx st;
	if (statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, STATX_TYPE | STATX_BTIME | STATX_CTIME,
		  &st) < 0)
		return (struct file_times){ INT64_MAX, INT64_MAX, false };
	const struct statx_timestamp born = st.stx_mask & STATX_BTIME ? st.stx_btime : st.stx_ctime;
	return (struct file_times){ born.tv_sec * 1000000000 + born.tv_nsec,
				    st.stx_ctime.tv_sec * 1000000000 + st.stx_ctime.tv_nsec,
				    S_ISLNK(st.stx_mode) };
}

/*
 * The guard tested all that the folder held, and what came later may be the user's. That leaves
 * what appeared during the test, and a symlink that the rename put on a route which the guard did
 * not know.
 */
static void blame_in_folder(const struct recheck *recheck, const struct git_objection *objection,
			    const char *reason)
{
	const struct git_record *record = recheck->record;
	const struct file_times times = times_of(objection->path);
	const bool is_on_route = times.is_symlink && objection->role == GIT_ROLE_POINTER;
	if (!path_below(objection->path, record->path) || times.born_ns > record->until_ns ||
	    (times.born_ns < record->since_ns && !is_on_route))
		return;
	if (is_on_route || times.changed_ns <= record->until_ns)
		set_aside(recheck, objection->path, reason);
	else
		warn(recheck, objection->path, reason);
}

static bool on_objection(struct git_check *check, const struct git_objection *objection)
{
	const struct recheck *recheck = check->context;
	const struct git_record *record = recheck->record;
	auto_free char *reason = git_objection_text(recheck->spec->policy, objection);
	if (record->kind == GIT_RECORD_FOLDER) {
		blame_in_folder(recheck, objection, reason);
		return true;
	}
	/* Only the user can change the hooks or settings that a pointer leads to. */
	if (record->kind == GIT_RECORD_TARGET && objection->role != GIT_ROLE_POINTER)
		return true;
	/* A configuration holds the user's settings too. */
	if (record->kind == GIT_RECORD_TARGET && !git_is_named(record->path, ".git"))
		warn(recheck, record->path, reason);
	else
		set_aside(recheck, record->path, reason);
	return false;
}

static bool is_same_symlink(const struct git_record *record)
{
	auto_free char *text = file_read_link(AT_FDCWD, record->path);
	return text && str_equal(text, record->other) &&
	       times_of(record->path).born_ns - symlink_delay_ns <= record->until_ns;
}

/* A record of the kind GIT_RECORD_TARGET stands for all these targets of its pointer. */
static void check_record(struct recheck *recheck, const struct git_record *record,
			 const struct strv *targets)
{
	struct git_check check = { recheck->spec,     &git_disk, &git_disk,
				   &recheck->targets, recheck,	 .object = on_objection };
	recheck->record = record;
	/* A symlink above the path would make it name something else. */
	auto_free char *dir = path_parent(record->path);
	auto_close int dir_fd = file_open(AT_FDCWD, dir, O_PATH, 0, RESOLVE_NO_SYMLINKS);
	if (dir_fd < 0)
		return;
	if (record->kind == GIT_RECORD_TARGET)
		git_check_routes_through(&check, record->path, targets);
	else if (record->kind == GIT_RECORD_FOLDER)
		git_check_change(&check, record->path, record->other);
	else if (is_same_symlink(record))
		git_check_change(&check, record->path, NULL);
}

/* Sorts the records that wait for this check into "due". Holds their owners' locks from here on. */
static void find_due(int fd, const struct git_records *all, struct git_records *due,
		     struct git_records *kept)
{
	uint64_t owner = 0;
	bool has_ended = true;
	vec_foreach(record, &all->list) {
		if (record->owner != owner) {
			owner = record->owner;
			has_ended = !owner || lock_take(git_records_owner_lock(fd, owner), 0) == 0;
		}
		/* If a command has made a folder unreadable, its record waits until that ends. */
		const bool must_wait =
			owner &&
			(!has_ended || git_disk.mode(&git_disk, record->path) == GIT_MODE_UNKNOWN);
		struct git_record *last =
			due->list.len ? &due->list.items[due->list.len - 1] : NULL;
		if (must_wait)
			git_records_add(kept, record);
		else if (last && record->kind == GIT_RECORD_FOLDER &&
			 last->since_ns == record->since_ns &&
			 str_equal(last->path, record->path) &&
			 str_equal(last->other, record->other))
			last->until_ns = record->until_ns;
		else
			git_records_add(due, record);
	}
}

/* Symlinks go first, so that a pointer is not set aside for the fault of a symlink on its route. */
static void check_due(const struct spec *spec, const struct git_records *due, struct strv *warnings)
{
	static const enum git_record_kind order[] = { GIT_RECORD_SYMLINK, GIT_RECORD_FOLDER };
	struct recheck recheck = { spec, .warnings = warnings };
	records_file_read_all(spec, &recheck.targets, warnings);
	for (size_t i = 0; i < ARRAY_LEN(order); i++)
		vec_foreach(record, &due->list)
			if (record->owner && record->kind == order[i])
				check_record(&recheck, record, NULL);

	auto_recorded_pointers struct recorded_pointers pointers = recorded_pointers_of(due, true);
	vec_foreach(pointer, &pointers)
		check_record(&recheck,
			     &(struct git_record){ GIT_RECORD_TARGET, .path = pointer->path },
			     &pointer->targets);
	git_records_free(&recheck.targets);
}

/* Unless the file is in use, rewrites it as "kept" and what guards have added since it was read. */
static void prune(int fd, struct git_records *all, struct git_records *kept)
{
	const size_t old_len = all->list.len;
	kept->generation = all->generation;
	if (lock_take(git_records_lock(fd, false), 0) < 0 || git_records_read(fd, all) < 0 ||
	    all->generation != kept->generation)
		return;
	for (size_t i = old_len; i < all->list.len; i++)
		git_records_add(kept, &all->list.items[i]);
	(void)git_records_rewrite(fd, kept);
}

void git_recheck(const struct spec *spec, struct strv *warnings)
{
	auto_free char *path = records_file_path(spec);
	struct stat st;
	if (stat(path, &st) < 0 || st.st_size <= GIT_RECORDS_HEADER_LEN)
		return;
	auto_close int fd = file_open(AT_FDCWD, path, O_RDWR, 0, 0);
	auto_git_records struct git_records all = { 0 };
	auto_git_records struct git_records due = { 0 };
	auto_git_records struct git_records kept = { 0 };
	/* Without the lock, a record may be of a change that is yet to be made, and must stay. */
	const bool may_prune = lock_take(git_records_lock(fd, false), 0) == 0;
	(void)git_records_read(fd, &all);
	lock_release(git_records_lock(fd, false));
	find_due(fd, &all, &due, &kept);
	if (!git_records_have_new(&due))
		return;
	check_due(spec, &due, warnings);
	if (!may_prune)
		return;
	recorded_targets_keep_live(spec, &due, &kept);
	prune(fd, &all, &kept);
}
