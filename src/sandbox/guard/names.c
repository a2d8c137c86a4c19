/* Making and removing one name. */
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "base/text.h"
#include "sandbox/guard/change.h"
#include "sandbox/guard/name_lock.h"
#include "sandbox/guard/new_caches.h"
#include "sandbox/guard/perform.h"
#include "sandbox/guard/undo_client.h"

int perform_use_umask(struct guard *guard)
{
	const int mask = caller_umask(&guard->caller);
	if (mask < 0)
		return mask;
	if (mask != guard->umask)
		umask((mode_t)mask);
	guard->umask = mask;
	return 0;
}

/*
 * A socket reports the path by which it was bound. The caller's spelling is kept when it is the
 * tail of the real path: then it holds no symlink, and the name lock keeps it from changing.
 */
static const char *enter_for_bind(const struct call *call, const struct location *at)
{
	const char *text = call->path.text;
	const char *tail = str_after(text, "./") ? text + 2 : text;
	if (str_equal(text, at->path))
		return text;
	if (*tail != '/' && str_ends_with(at->path, tail)) {
		auto_free char *dir = str_copy_n(at->path, strlen(at->path) - strlen(tail));
		if (str_ends_with(dir, "/") && chdir(dir) == 0)
			return text;
	}
	return fchdir(at->fd) == 0 ? at->name : NULL;
}

static int bind_socket(struct guard *guard, const struct call *call, const struct location *at)
{
	auto_close int fd =
		(int)call->number < 0 ? -EBADF : caller_fd(&guard->caller, (int)call->number);
	if (fd < 0)
		return fd;
	const char *text = enter_for_bind(call, at);
	if (!text)
		return -errno;
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	const size_t len = strlen(text);
	if (len > sizeof(address.sun_path))
		return -ENAMETOOLONG;
	memcpy(address.sun_path, text, len);
	return or_errno(bind(fd, (struct sockaddr *)&address, sizeof(address)));
}

static int make(struct guard *guard, const struct call *call, const struct location *at)
{
	if (call->kind == CALL_SYMLINK)
		return or_errno(symlinkat(call->source.text, at->fd, at->name));
	const int r = perform_use_umask(guard);
	if (r < 0)
		return r;
	if (call->kind == CALL_MKDIR && new_cache_is_at(at))
		return new_cache_make(guard, at, call->mode & ~(mode_t)guard->umask);
	if (call->kind == CALL_MKDIR)
		return or_errno(mkdirat(at->fd, at->name, call->mode));
	if (call->kind == CALL_BIND)
		return bind_socket(guard, call, at);
	return or_errno(syscall(SYS_mknodat, at->fd, at->name, call->mode, call->number));
}

/* A session lets its later commands connect to this very file. */
static void announce_socket(struct guard *guard, const struct location *at)
{
	struct stat st = { 0 };
	(void)fstatat(at->fd, at->name, &st, AT_SYMLINK_NOFOLLOW);
	events_add(guard, &(struct event){ .kind = EVENT_FILE,
					   .flags = EVENT_SOCKET,
					   .sent = st.st_ino,
					   .op = "create",
					   .target = at->path });
}

/* 0 for arguments that the kernel refuses before it looks at the path. */
static mode_t type_to_make(const struct call *call)
{
	if (call->kind == CALL_MKDIR)
		return S_IFDIR;
	if (call->kind == CALL_SYMLINK)
		return *call->source.text ? S_IFLNK : 0;
	if (call->kind == CALL_BIND)
		return S_IFSOCK;
	const mode_t type = call->mode & S_IFMT ? call->mode & S_IFMT : S_IFREG;
	return S_ISREG(type) || S_ISFIFO(type) || S_ISSOCK(type) || S_ISCHR(type) || S_ISBLK(type)
		       ? type
		       : 0;
}

struct call_result perform_make(struct guard *guard, struct call *call)
{
	const mode_t type = type_to_make(call);
	if (!type)
		return CALL_TO_KERNEL;
	auto_location struct location at;
	struct call_result r = location_find(guard, &call->path, 0, 0, &at);
	if (!is_ok(r))
		return r;
	if (at.type)
		return result_of(call->kind == CALL_BIND ? -EADDRINUSE : -EEXIST);

	const char *op = S_ISDIR(type) ? "mkdir" : S_ISLNK(type) ? "link" : "create";
	if (!at.zone)
		return access_leave_to_kernel(guard, call, op, &at, ACCESS_WRITE);
	const struct buf text = { .data = call->source.text,
				  .len = S_ISLNK(type) ? strlen(call->source.text) : 0 };
	r = name_lock_take(guard, &at, type, NULL);
	if (is_ok(r))
		r = change_check(guard,
				 &(struct name_change){ call, op, &at, type,
							.content = text.len ? &text : NULL });
	if (is_ok(r))
		r = (S_ISDIR(type) ? undo_before_mkdir : undo_before_write)(guard, &at);
	if (is_ok(r))
		r = result_of(make(guard, call, &at));
	if (is_ok(r) && call->kind == CALL_BIND && location_is_guarded(&at))
		announce_socket(guard, &at);
	else if (is_ok(r))
		events_log(guard, op, &at, S_ISLNK(type) ? call->source.text : NULL);
	return r;
}

struct call_result perform_unlink(struct guard *guard, struct call *call)
{
	if (call->flags & ~(uint32_t)AT_REMOVEDIR)
		return CALL_TO_KERNEL;
	auto_location struct location at;
	struct call_result r = location_find(guard, &call->path, 0, 0, &at);
	if (!is_ok(r) || !*at.name)
		return is_ok(r) ? CALL_TO_KERNEL : r;
	if (!at.type)
		return result_of(-ENOENT);
	if (!at.zone)
		return access_leave_to_kernel(guard, call, "delete", &at, ACCESS_WRITE);
	r = name_lock_take(guard, &at, 0, NULL);
	if (is_ok(r))
		r = change_check_removal(guard, call, "delete", &at);
	if (is_ok(r))
		r = undo_before_removal(guard, &at);
	if (is_ok(r))
		r = result_of(or_errno(unlinkat(at.fd, at.name, (int)call->flags)));
	if (is_ok(r))
		events_log(guard, "delete", &at, NULL);
	return r;
}
