/* Renaming and linking: a file gets another name, and both names are checked. */
#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "sandbox/guard/change.h"
#include "sandbox/guard/folder_move.h"
#include "sandbox/guard/name_lock.h"
#include "sandbox/guard/perform.h"
#include "sandbox/guard/undo_client.h"
#include "sandbox/guard/watched_files.h"

/* Across mounts the kernel says EXDEV, and outside the zones it decides anyway. */
static bool is_for_kernel(const struct location *from, const struct location *to)
{
	return !from->zone || !to->zone || from->mount_id != to->mount_id;
}

static struct call_result check_move(struct guard *guard, struct name_change *move)
{
	struct call_result r = change_check_removal(guard, move->call, "rename", move->from);
	if (is_ok(r) && S_ISDIR(move->type))
		r = folder_move_check(guard, move->call, move->from, move->at);
	return is_ok(r) ? change_check(guard, move) : r;
}

static int rename_by_copy(const struct name_change *move)
{
	const struct location *from = move->from;
	struct stat st;
	int r = or_errno(fstatat(from->fd, from->name, &st, AT_SYMLINK_NOFOLLOW));
	if (r == 0)
		r = file_install(move->at, &move->copy, &st);
	return r < 0 ? r : or_errno(unlinkat(from->fd, from->name, 0));
}

static struct call_result rename_locked(struct guard *guard, struct call *call,
					const struct location *from, const struct location *to)
{
	struct name_change move = { call, "rename", to, from->type, .from = from };
	struct call_result r = CALL_OK;
	/* A rename onto itself changes nothing, and one into itself is an error. */
	if (!path_within(to->path, from->path)) {
		if (call->flags & RENAME_WHITEOUT)
			r = change_check(guard, &(struct name_change){ call, "rename", from,
								       .type = S_IFCHR });
		else if (call->flags & RENAME_EXCHANGE)
			r = check_move(guard, &(struct name_change){ call, "rename", from, to->type,
								     .from = to });
		if (is_ok(r))
			r = check_move(guard, &move);
		if (is_ok(r))
			r = undo_before_rename(guard, from, to, call->flags & RENAME_EXCHANGE);
	}
	if (is_ok(r))
		r = result_of(move.has_copy ? rename_by_copy(&move)
					    : or_errno(renameat2(from->fd, from->name, to->fd,
								 to->name, call->flags)));
	if (is_ok(r) && to->type)
		events_log(guard, OP_REPLACE, to, NULL);
	if (is_ok(r))
		events_log(guard, "rename", from, to->path);
	buf_free(&move.copy);
	return r;
}

struct call_result perform_rename(struct guard *guard, struct call *call)
{
	const bool exchanges = call->flags == RENAME_EXCHANGE;
	if (!exchanges && (call->flags & ~(uint32_t)(RENAME_NOREPLACE | RENAME_WHITEOUT)))
		return CALL_TO_KERNEL;
	auto_location struct location from;
	struct call_result r = location_find(guard, &call->source, 0, 0, &from);
	if (!is_ok(r))
		return r;
	auto_location struct location to;
	r = location_find_second(guard, call, &from, &to);
	if (!is_ok(r) || !*from.name || !*to.name)
		return is_ok(r) ? CALL_TO_KERNEL : r;
	if (is_for_kernel(&from, &to) && guard->may_divert && access_can_wait(guard, &from))
		return CALL_TO_PENDING;
	if (is_for_kernel(&from, &to))
		return from.type ? access_leave_to_kernel(guard, call, "rename", &to, ACCESS_WRITE)
				 : CALL_TO_KERNEL;
	if (!from.type || (!to.type && exchanges))
		return result_of(-ENOENT);
	if (to.type && (call->flags & RENAME_NOREPLACE))
		return result_of(-EEXIST);
	r = name_lock_take(guard, &to, from.type, &from);
	if (is_ok(r) && (call->flags & (RENAME_EXCHANGE | RENAME_WHITEOUT)))
		r = name_lock_take(guard, &from, exchanges ? to.type : S_IFCHR, &from);
	return is_ok(r) ? rename_locked(guard, call, &from, &to) : r;
}

static struct call_result link_locked(struct guard *guard, struct call *call,
				      const struct location *from, const struct location *to)
{
	auto_buf struct buf text = { 0 };
	auto_free char *symlink_text =
		S_ISLNK(from->type) ? file_read_link(from->fd, from->name) : NULL;
	if (symlink_text)
		buf_add_str(&text, symlink_text);
	struct name_change old = { call, "link", from, .type = S_IFREG };
	struct name_change new = { call, "link", to, from->type,
				   .content = symlink_text ? &text : NULL };
	/* The new name could write the file. One from O_TMPFILE has no old name to check. */
	struct call_result r =
		from->stat.stx_nlink && !S_ISDIR(from->type) ? change_check(guard, &old) : CALL_OK;
	if (is_ok(r))
		r = change_check(guard, &new);
	/*
	 * A watched file may have only one name. EPERM is what a file system without hard links
	 * says, and git then renames or copies instead.
	 */
	if (!is_ok(r) || old.needs_watching || new.needs_watching)
		return is_ok(r) ? result_of(-EPERM) : r;
	r = undo_before_link(guard, from, to);
	if (!is_ok(r))
		return r;

	char number[16];
	(void)snprintf(number, sizeof(number), "%d", from->fd);
	r = result_of(or_errno(*from->name ? linkat(from->fd, from->name, to->fd, to->name, 0)
					   : linkat(guard->own_fds_fd, number, to->fd, to->name,
						    AT_SYMLINK_FOLLOW)));
	if (is_ok(r))
		events_log(guard, "link", to, from->path);
	return r;
}

struct call_result perform_link(struct guard *guard, struct call *call)
{
	if (call->flags & ~(uint32_t)(AT_SYMLINK_FOLLOW | AT_EMPTY_PATH))
		return CALL_TO_KERNEL;
	const bool follows =
		(call->flags & AT_SYMLINK_FOLLOW) || str_ends_with(call->source.text, "/");
	const uint32_t how = (follows ? LOCATION_FOLLOW : 0) |
			     (call->flags & AT_EMPTY_PATH ? LOCATION_EMPTY : 0);
	auto_location struct location from;
	struct call_result r = location_find(guard, &call->source, how, 0, &from);
	if (!is_ok(r) || !from.type)
		return is_ok(r) ? result_of(-ENOENT) : r;
	auto_location struct location to;
	r = location_find_second(guard, call, how ? NULL : &from, &to);
	if (!is_ok(r) || to.type)
		return is_ok(r) ? result_of(-EEXIST) : r;
	if (is_for_kernel(&from, &to))
		return access_leave_to_kernel(guard, call, "link", &to, ACCESS_WRITE);
	r = name_lock_take(guard, &to, from.type, &from);
	return is_ok(r) ? link_locked(guard, call, &from, &to) : r;
}
