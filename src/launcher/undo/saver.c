#include "launcher/undo/saver.h"

#include <sys/resource.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text.h"
#include "launcher/log/label.h"
#include "launcher/plan/mount_table.h"
#include "launcher/undo/seal.h"
#include "launcher/undo/store.h"
#include "launcher/undo/versions.h"
#include "spec/builtin.h"

enum {
	LIFE_SIGN_MS = 1000,
	/* The descriptors in a socket count against a limit for all of the user's processes. */
	SOCKET_LEN = 24 << 10,
	/* With a lower "ulimit -n", the kernel may refuse to pass batches of descriptors. */
	MIN_FDS_FOR_BATCHES = 1024,
	MAX_COMMAND_LEN = 4096,
};

struct undo_saver undo_saver_of(const struct plan *plan, const struct recorder_setup *recording,
				struct recorder *recorder, const struct undo_order *order)
{
	struct undo_saver saver = {
		plan,
		recorder,
		order,
		{ recorder_run_id(recorder), .session = recording->session,
		  .command = recording->command },
		.guard.fd = -1,
		.writer.store_bytes = order ? 0 : plan->policy->settings.undo_bytes,
	};
	for (size_t i = 0; order && i < order->undoes.len; i++)
		strv_add(&saver.header.undoes, order->undoes.items[i]);
	return saver;
}

static enum undo_mode choose_mode(const struct undo_saver *saver)
{
	const struct plan *plan = saver->plan;
	if (saver->order)
		return UNDO_STRICT;
	if (!plan->policy->settings.undo_bytes || !plan->spec.layers.guard)
		return UNDO_OFF;
	struct rlimit files;
	if (getrlimit(RLIMIT_NOFILE, &files) < 0 || files.rlim_cur < MIN_FDS_FOR_BATCHES)
		return UNDO_AWAITED;
	vec_foreach(mount, &plan->host_mounts->mounts)
		if (host_mount_is_remote(mount) && spec_zone_at(&plan->spec, mount->point))
			return UNDO_AWAITED;
	vec_foreach(zone, &plan->spec.zones)
		if (mount_table_is_remote(plan->host_mounts, zone->path))
			return UNDO_AWAITED;
	return UNDO_BATCHED;
}

int undo_saver_fd(const struct undo_saver *saver)
{
	return saver->is_done ? -1 : saver->guard.fd;
}

static void complete_header(struct undo_saver *saver)
{
	struct buf command = { 0 };
	redact(recorder_redactor(saver->recorder), saver->header.command, &command);
	if (command.len > MAX_COMMAND_LEN)
		buf_resize(&command, MAX_COMMAND_LEN);
	saver->header.command = saver->command = buf_take(&command);
	vec_foreach(zone, &saver->plan->spec.zones)
		if (!zone->relay)
			strv_add(&saver->header.folders, zone->path);
	saver->writer.store_dir = saver->store_dir = undo_store_dir(saver->plan);
}

/* If the run's folder cannot be made, the rest of the run goes unrecorded. */
static int open_run(struct undo_saver *saver)
{
	if (saver->has_records)
		return saver->writer.dir ? 0 : -EIO;
	saver->has_records = true;
	if (!saver->store_dir)
		complete_header(saver);
	const int r = undo_writer_begin(&saver->writer, &saver->header);
	saver->due_ms = r < 0 ? 0 : clock_now_ms() + LIFE_SIGN_MS;
	saver->losses.error = r;
	return r;
}

static void count_loss(struct undo_saver *saver, const struct undo_record *record, int error)
{
	if (!saver->losses.error)
		saver->losses.error = error;
	if (record->kind != UNDO_BEFORE || !record->state.mode || S_ISDIR(record->state.mode) ||
	    saver->losses.count++)
		return;
	free(saver->first_lost);
	saver->first_lost = str_copy(record->path);
}

static int add(struct undo_saver *saver, struct undo_record record, int path_fd)
{
	record.flags &= UNDO_IS_REMOVED;
	if (S_ISREG(record.state.mode) && builtin_secret_rule(saver->plan->policy, record.path) &&
	    !plan_may_record(saver->plan, record.path))
		record.flags |= UNDO_IS_SECRET;
	const int r = saver->writer.dir ? undo_writer_add(&saver->writer, record, path_fd) : -EIO;
	if (r < 0)
		count_loss(saver, &record, r);
	return r;
}

/* Saves paths that are about to change without a call to the guard. */
static void record_paths(struct undo_saver *saver, const struct strv *paths)
{
	if (!paths->len || open_run(saver) < 0)
		return;
	vec_foreach(path, paths) {
		auto_undo_version struct undo_version now;
		if (undo_version_of_disk(saver->writer.root_fd, *path, &now) < 0)
			continue;
		undo_version_open(saver->writer.root_fd, &now);
		const struct undo_record record = { UNDO_BEFORE, 0, clock_wall_ns(), now.state,
						    .path = *path };
		(void)add(saver, record, now.fd);
	}
	(void)undo_writer_flush(&saver->writer);
}

int undo_saver_start(struct undo_saver *saver, enum undo_mode *mode, int *guard_fd,
		     struct error *err)
{
	*mode = choose_mode(saver);
	if (*mode == UNDO_STRICT && !saver->plan->spec.layers.guard)
		return error_set(
			err, -ENOTSUP,
			"undo needs the guard, to keep what it replaces; see cordon doctor, and [sandbox] guard");
	if (*mode == UNDO_OFF)
		return 0;
	int fds[2];
	const int r = message_pair(fds);
	if (r < 0)
		return error_errno(err, r, "cannot connect to the sandbox");
	(void)setsockopt(fds[1], SOL_SOCKET, SO_SNDBUF, &(int){ SOCKET_LEN }, sizeof(int));
	saver->guard = channel_of(fds[0], CHANNEL_SERVER, undo_protocol);
	*guard_fd = fds[1];
	if (saver->order)
		record_paths(saver, &saver->order->folders);
	return 0;
}

/* Returns the first error. */
static int take_records(struct undo_saver *saver)
{
	struct channel *guard = &saver->guard;
	int result = open_run(saver);
	saver->losses_before = saver->losses;
	saver->progress_before = saver->writer.progress;
	struct reader reader = reader_of(guard->body.data, guard->body.len);
	size_t next_fd = 0;
	for (struct undo_record record; undo_record_read(&reader, &record);) {
		const bool has_fd = undo_record_has_content(&record) && next_fd < guard->fds.len;
		const int r = record.kind < UNDO_AFTER
				      ? add(saver, record, has_fd ? guard->fds.fds[next_fd++] : -1)
				      : -EPROTO;
		result = result ? result : r;
	}
	message_fds_close(&guard->fds);
	const int r = saver->writer.dir ? undo_writer_flush(&saver->writer) : 0;
	saver->losses.error = saver->losses.error ? saver->losses.error : r;
	return result ? result : r;
}

bool undo_saver_hear(struct undo_saver *saver)
{
	struct channel *guard = &saver->guard;
	const int r = undo_saver_fd(saver) < 0 ? -EAGAIN : channel_receive(guard, MSG_DONTWAIT);
	if (r < 0 && r != -EAGAIN)
		channel_close(guard);
	if (r < 0)
		return false;
	saver->is_done = guard->kind == UNDO_DONE;
	if (guard->kind == UNDO_CANCEL && saver->writer.dir) {
		undo_writer_rewind(&saver->writer, saver->progress_before);
		saver->losses = saver->losses_before;
	} else if (guard->kind == UNDO_BATCH || guard->kind == UNDO_ASK) {
		const int32_t result = take_records(saver);
		if (guard->kind == UNDO_ASK)
			(void)channel_send(guard, UNDO_REPLY, &result, sizeof(result), NULL, 0);
	}
	return true;
}

void undo_saver_show_life(struct undo_saver *saver)
{
	if (!saver->due_ms || clock_until(saver->due_ms))
		return;
	(void)futimens(saver->writer.journal_fd, NULL);
	saver->due_ms = clock_now_ms() + LIFE_SIGN_MS;
}

static char *describe_losses(const struct undo_saver *saver)
{
	const struct places *places = &saver->plan->policy->places;
	const struct undo_losses *losses = &saver->losses;
	struct buf line = { 0 };
	auto_free char *label = losses->count ? label_path(places, saver->first_lost) : NULL;
	buf_format(&line, "this command can be undone only in part: %s",
		   label ? label : "its last changes");
	if (losses->count > 1)
		buf_format(&line, " and %zu more", losses->count - 1);
	if (losses->error == -E2BIG)
		buf_add_str(&line, " did not fit in [undo] size");
	else if (losses->error == -EPIPE)
		buf_add_str(&line, " may not have been recorded, since the guard was cut off");
	else
		buf_format(&line, " could not be saved in %s/undo (%s)", places->state_dir,
			   strerror(-losses->error));
	return buf_take(&line);
}

static void close_run(struct undo_saver *saver, bool has_jobs, struct undo_outcome *outcome,
		      struct strv *notes)
{
	/* If the guard was killed, the journal stays as it would if this process had been. */
	if (saver->is_done) {
		undo_seal(&saver->writer, has_jobs, outcome);
	} else {
		(void)futimens(saver->writer.journal_fd, NULL);
		saver->losses.error = saver->losses.error ? saver->losses.error : -EPIPE;
	}
	if (!saver->order &&
	    undo_casualties_are_many(&outcome->casualties, saver->plan, saver->writer.dir))
		strv_take(
			notes,
			str_format(
				"this command deleted or overwrote many files that git cannot bring back; if that was a mistake, ask the user to run: cordon undo %.8s",
				saver->header.id));
	undo_writer_end(&saver->writer, outcome->has_changes);
	if (outcome->has_changes)
		undo_store_prune(saver->store_dir, &saver->plan->policy->settings);
}

void undo_saver_finish(struct undo_saver *saver, bool has_jobs, struct strv *notes)
{
	while (undo_saver_hear(saver))
		continue;
	auto_undo_outcome struct undo_outcome outcome = { .has_changes = saver->has_records };
	if (saver->writer.dir)
		close_run(saver, has_jobs, &outcome, notes);
	if (outcome.has_changes && saver->losses.error && !saver->order)
		strv_take(notes, describe_losses(saver));
	saver->has_records = saver->is_done = false;
	saver->due_ms = 0;
	saver->losses = (struct undo_losses){ 0 };
	saver->header.is_job = true;
	/* A job goes on writing through its open files, so its run starts with them. */
	record_paths(saver, &outcome.open_files);
}

void undo_saver_free(struct undo_saver *saver)
{
	channel_close(&saver->guard);
	undo_header_free(&saver->header);
	free(saver->command);
	free(saver->store_dir);
	free(saver->first_lost);
}
