/* Opening and truncating. */
#include <signal.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "base/text.h"
#include "sandbox/guard/change.h"
#include "sandbox/guard/deferred_write.h"
#include "sandbox/guard/name_lock.h"
#include "sandbox/guard/perform.h"
#include "sandbox/guard/undo_client.h"
#include "sandbox/guard/watched_files.h"

static bool is_unnamed(const struct call *call)
{
	return (call->flags & O_TMPFILE) == O_TMPFILE;
}

/* An old Landlock does not check truncation, so the guard performs that even in /tmp. */
static bool is_for_guard(const struct guard *guard, const struct call *call,
			 const struct location *at)
{
	return at->zone || (call_escapes_landlock(guard->spec, call) && at->mount &&
			    mount_is_disposable(at->mount));
}

/* Gives the caller a copy of fd, which may be an error. */
static int give(struct guard *guard, struct call *call, int fd, bool needs_watching)
{
	/* The file has been created or truncated, even if the caller is gone or cannot take it. */
	undo_settle(guard, fd >= 0);
	const int r = fd >= 0 && needs_watching ? watched_files_add(guard, fd) : fd;
	call->value = r < 0 ? r : call_give_fd(guard->listener_fd, call->id, fd, call->flags);
	return call->value;
}

static struct call_result open_new(struct guard *guard, struct call *call,
				   const struct location *at, bool needs_watching)
{
	auto_close int fd = location_open(guard, at, call->flags | O_EXCL, call->mode);
	if (fd == -EEXIST && !(call->flags & O_EXCL))
		return CALL_RETRY;
	const int r = give(guard, call, fd, needs_watching);
	/* The kernel looks for a free descriptor before it creates anything. */
	if (r == -EMFILE && fd >= 0)
		unlinkat(at->fd, at->name, 0);
	return result_of(r);
}

/* The guard must never block, so it asks for O_NONBLOCK and takes it back afterwards. */
static struct call_result open_existing(struct guard *guard, struct call *call,
					const struct location *at, bool needs_watching)
{
	const bool blocks = !(call->flags & O_NONBLOCK);
	if (S_ISFIFO(at->type) && blocks)
		return perform_blocking_open(guard, call, at);

	/*
	 * After EMFILE the content must still be there, so the file is truncated only once the
	 * caller has it. In an overlay it is truncated at once, or the kernel would first copy the
	 * content.
	 */
	const uint32_t access = call->flags & O_ACCMODE;
	const bool truncates_late = (call->flags & O_TRUNC) && S_ISREG(at->type) &&
				    at->stat.stx_size && (access == O_WRONLY || access == O_RDWR) &&
				    !(at->mount && at->mount->kind == MOUNT_OVERLAY);
	const uint32_t dropped = O_CREAT | (truncates_late ? O_TRUNC : 0);
	auto_close int fd = location_open(guard, at, (call->flags & ~dropped) | O_NONBLOCK, 0);
	/* A file that another thread opens later could not be watched. */
	if (fd == -EWOULDBLOCK && blocks)
		return needs_watching ? CALL_RETRY : perform_blocking_open(guard, call, at);
	if (fd == -ENOENT || (fd == -ELOOP && !S_ISLNK(at->type)))
		return CALL_RETRY;
	if (fd >= 0 && blocks && fcntl(fd, F_SETFL, call->flags & ~(uint32_t)O_ASYNC) < 0)
		return result_of(-errno);
	const int r =
		give(guard, call, fd, needs_watching && S_ISREG(at->type) && access != O_RDONLY);
	return result_of(r >= 0 && truncates_late ? or_errno(ftruncate(fd, 0)) : r);
}

/*
 * Whether Landlock withholds reading there. With project = none that includes listing a folder
 * above the project, since the right would pass down to the project.
 */
static bool reads_through_guard(const struct spec *spec, const struct location *at)
{
	if (spec->policy->settings.project != PROJECT_NONE)
		return false;
	vec_foreach(zone, &spec->zones)
		if (S_ISDIR(at->type) && path_below(zone->path, at->path))
			return true;
	return at->zone != NULL;
}

static struct call_result open_to_read(struct guard *guard, struct call *call,
				       const struct location *at)
{
	if (!guard->spec->guard_reads)
		return CALL_TO_KERNEL;
	if (!reads_through_guard(guard->spec, at))
		return access_leave_to_kernel(guard, call, "read", at, ACCESS_READ);

	struct path_query query = access_query(at);
	query.access = ACCESS_READ;
	struct call_result r = name_lock_take(guard, at, 0, NULL);
	if (is_ok(r) && !(at->mount && at->mount->kind == MOUNT_TEXT))
		r = access_check(guard, call, "read", &query);
	if (is_ok(r))
		r = open_existing(guard, call, at, false);
	if (is_ok(r) || r.fate == FATE_HANDED_OFF)
		events_log(guard, "read", at, NULL);
	return r;
}

/* A file from O_TMPFILE only takes up room until it is linked, and that is checked. */
static struct call_result open_unnamed(struct guard *guard, struct call *call,
				       const struct location *at)
{
	if (!at->zone)
		return CALL_TO_KERNEL;
	struct path_query query = access_query(at);
	query.is_new = true;
	const struct call_result r = access_check(guard, call, "create", &query);
	if (!is_ok(r))
		return r;
	const int code = perform_use_umask(guard);
	auto_close int fd = code < 0 ? code : location_open(guard, at, call->flags, call->mode);
	return result_of(give(guard, call, fd, false));
}

/*
 * A deferred write is refused only after close(), too late for the writer to notice. So a write to
 * an existing configuration is not deferred, but refused at once.
 */
static bool can_defer(const struct call *call, const struct location *at)
{
	return !at->type || (S_ISREG(at->type) && *at->name && (call->flags & O_TRUNC) &&
			     strncasecmp(at->name, "config", strlen("config")) != 0);
}

static struct call_result open_deferred(struct guard *guard, struct call *call,
					const struct location *at)
{
	auto_close int fd = -1;
	const struct call_result r = deferred_write_open(guard, call, at, &fd);
	return is_ok(r) ? result_of(give(guard, call, fd, false)) : r;
}

static struct call_result open_to_write(struct guard *guard, struct call *call,
					const struct location *at)
{
	const char *op = at->type ? "write" : "create";
	if (!is_for_guard(guard, call, at))
		return access_leave_to_kernel(guard, call, op, at, ACCESS_WRITE);

	struct name_change change = { call, op, at, S_IFREG, .can_defer = can_defer(call, at) };
	deferred_write_settle_at(guard, at);
	struct call_result r = name_lock_take(guard, at, S_IFREG, NULL);
	if (is_ok(r))
		r = change_check(guard, &change);
	if (is_ok(r) && !at->type)
		r = result_of(perform_use_umask(guard));
	if (is_ok(r))
		r = undo_before_write(guard, at);
	if (!is_ok(r))
		return r;
	if (change.is_deferred)
		r = open_deferred(guard, call, at);
	else
		r = (at->type ? open_existing : open_new)(guard, call, at, change.needs_watching);
	if (is_ok(r) || r.fate == FATE_HANDED_OFF)
		events_log(guard, op, at, NULL);
	return r;
}

/* The kernel finds no file behind a masked name. Only creating one is refused as a denial. */
static struct call_result open_absent_mask(struct guard *guard, struct call *call,
					   const struct location *at)
{
	const bool writes = call->flags & (O_ACCMODE | O_TRUNC | O_CREAT);
	if (!(call->flags & O_CREAT))
		return access_leave_to_kernel(guard, call, writes ? "write" : "read", at,
					      writes ? ACCESS_WRITE : ACCESS_READ);
	const struct path_query query = access_query(at);
	const struct call_result r = access_check(guard, call, "write", &query);
	return is_ok(r) ? CALL_TO_KERNEL : r;
}

/* The error that the kernel gives for these flags and what is at the location, or 0. */
static int find_open_error(const struct call *call, const struct location *at)
{
	const uint32_t flags = call->flags;
	if (!at->type && !(flags & O_CREAT))
		return -ENOENT;
	if (at->type && (flags & O_CREAT) && (flags & O_EXCL))
		return -EEXIST;
	if ((flags & O_DIRECTORY) && !S_ISDIR(at->type))
		return -ENOTDIR;
	if (S_ISLNK(at->type))
		return -ELOOP;
	if (S_ISDIR(at->type) && !is_unnamed(call) && (flags & (O_ACCMODE | O_TRUNC | O_CREAT)))
		return -EISDIR;
	return 0;
}

struct call_result perform_open(struct guard *guard, struct call *call)
{
	const uint32_t flags = call->flags;
	if (((flags & O_CREAT) && (flags & O_DIRECTORY)) ||
	    (is_unnamed(call) && !(flags & O_ACCMODE)))
		return result_of(-EINVAL);

	auto_location struct location at;
	const bool is_exclusive = (flags & O_CREAT) && (flags & O_EXCL);
	const bool follows =
		str_ends_with(call->path.text, "/") || !(is_exclusive || (flags & O_NOFOLLOW));
	const uint32_t how =
		(follows ? LOCATION_FOLLOW : 0) | (flags & O_CREAT ? LOCATION_FILE : 0);
	struct call_result r = location_find(guard, &call->path, how, call->resolve, &at);
	if (is_ok(r) && follows && S_ISLNK(at.type) && *at.name)
		return open_absent_mask(guard, call, &at);
	/* The host may have a device that the sandbox lacks, and the launcher then notes that. */
	if (is_ok(r) && !at.type && (flags & O_ACCMODE) && path_below(at.path, "/dev") && !at.zone)
		return access_leave_to_kernel(guard, call, "write", &at, ACCESS_WRITE);
	if (is_ok(r))
		r = result_of(find_open_error(call, &at));
	if (!is_ok(r))
		return r;
	if (is_unnamed(call))
		return open_unnamed(guard, call, &at);
	if (at.type && !(flags & (O_ACCMODE | O_TRUNC)))
		return open_to_read(guard, call, &at);
	return open_to_write(guard, call, &at);
}

/* The guard has no RLIMIT_FSIZE of its own, so it applies the caller's, with the same signal. */
static int check_size_limit(struct guard *guard, const struct call *call, const struct location *at)
{
	struct rlimit limit;
	if (call->number <= at->stat.stx_size ||
	    prlimit(call->tid, RLIMIT_FSIZE, NULL, &limit) < 0 || call->number <= limit.rlim_cur)
		return 0;
	(void)syscall(SYS_tgkill, caller_process(&guard->caller), call->tid, SIGXFSZ);
	return -EFBIG;
}

struct call_result perform_truncate(struct guard *guard, struct call *call)
{
	if ((int64_t)call->number < 0)
		return result_of(-EINVAL);
	auto_location struct location at;
	struct call_result r = location_find(guard, &call->path, LOCATION_FOLLOW, 0, &at);
	if (!is_ok(r))
		return r;
	if (S_ISLNK(at.type) && *at.name) /* a mask */
		return access_leave_to_kernel(guard, call, "write", &at, ACCESS_WRITE);
	if (!S_ISREG(at.type))
		return result_of(!at.type ? -ENOENT : S_ISDIR(at.type) ? -EISDIR : -EINVAL);
	if (!is_for_guard(guard, call, &at))
		return access_leave_to_kernel(guard, call, "write", &at, ACCESS_WRITE);
	r = name_lock_take(guard, &at, S_IFREG, NULL);
	if (is_ok(r))
		r = change_check(guard,
				 &(struct name_change){ call, "write", &at, .type = S_IFREG });
	if (!is_ok(r))
		return r;

	auto_close int fd = location_open(guard, &at, O_WRONLY | O_NONBLOCK, 0);
	r = result_of(fd < 0 ? fd : check_size_limit(guard, call, &at));
	if (is_ok(r))
		r = undo_before_write(guard, &at);
	if (is_ok(r))
		r = result_of(or_errno(ftruncate(fd, (off_t)call->number)));
	if (is_ok(r))
		events_log(guard, "write", &at, NULL);
	return r;
}
