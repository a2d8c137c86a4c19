#include "launcher/undo/seal.h"

#include <sys/mman.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "launcher/git/index.h"
#include "launcher/undo/versions.h"

enum {
	/* A few files get a hash, which tells an edit from a touch. The rest have size and time. */
	MAX_HASHED_FILES = 128,
	MAX_HASHED_BYTES = 512 << 10,
	/* A command could make the work here grow with the square of its changes. */
	MAX_MOVE_STEPS = 200000000,
	RECORDS_IN_MEMORY = 4096,
};

struct sealed_move {
	size_t index; /* among the records */
	const char *from;
	const char *to;
	bool exchanges;
};

struct sealing {
	struct undo_writer *writer;
	struct undo_outcome *outcome;
	bool wants_open_files;
	int64_t start_ns; /* of the first record */
	int64_t time_ns;
	struct VEC(struct sealed_move) moves;
	size_t next_move;
	size_t move_steps;
	size_t hashed_files;
	uint64_t hashed_bytes;
	struct VEC(struct undo_record) indexes; /* git's, if they were replaced */
};

static void note_move(struct sealing *sealing, const struct undo_record *record, size_t index)
{
	const bool exchanges = record->kind == UNDO_EXCHANGE;
	if (exchanges || (record->kind == UNDO_MOVE && S_ISDIR(record->state.mode)))
		vec_push(&sealing->moves,
			 (struct sealed_move){ index, record->path, record->text, exchanges });
}

/* Where the moves that are still to come take a path, to free. */
static char *follow_moves(struct sealing *sealing, const char *path)
{
	char *now = str_copy(path);
	sealing->move_steps += sealing->moves.len - sealing->next_move;
	for (size_t i = sealing->next_move; i < sealing->moves.len; i++) {
		const struct sealed_move *move = &sealing->moves.items[i];
		const char *rest = path_relative(now, move->from);
		const char *back = move->exchanges ? path_relative(now, move->to) : NULL;
		if (!rest && !back)
			continue;
		auto_free char *before = now;
		now = rest ? path_join(move->to, rest) : path_join(move->from, back);
	}
	return now;
}

static bool deserves_hash(struct sealing *sealing, const struct undo_version *version)
{
	if (git_is_index(version->path))
		return true;
	if (sealing->hashed_files >= MAX_HASHED_FILES ||
	    sealing->hashed_bytes + version->state.size > MAX_HASHED_BYTES)
		return false;
	sealing->hashed_files++;
	sealing->hashed_bytes += version->state.size;
	return true;
}

/* Returns whether a background job still has it open for writing. */
static bool examine_file(struct sealing *sealing, struct undo_version *now)
{
	const bool hashes = deserves_hash(sealing, now);
	if (hashes || sealing->wants_open_files)
		undo_version_open(sealing->writer->root_fd, now);
	if (hashes)
		now->state.hash = undo_version_hash(now);
	const bool is_open = sealing->wants_open_files && file_check_no_writer(now->fd) == -EAGAIN;
	if (is_open)
		strv_add_unique(&sealing->outcome->open_files, now->path);
	return is_open;
}

static bool differs(const struct sealing *sealing, const struct undo_record *before,
		    struct undo_version *now)
{
	if (before->state.mode != now->state.mode)
		return true;
	if (before->state.modified_ns != now->state.modified_ns && S_ISREG(now->state.mode))
		return true;
	auto_undo_version struct undo_version saved =
		undo_version_saved(sealing->writer->dir, before);
	return !undo_version_is_current(sealing->writer->root_fd, &saved, now);
}

static void compare(struct sealing *sealing, const struct undo_record *before,
		    struct undo_version *now)
{
	struct undo_outcome *outcome = sealing->outcome;
	if (!differs(sealing, before, now))
		return;
	/* After a folder has moved, the guard records the run's own files too. */
	if (before->state.modified_ns < sealing->start_ns)
		undo_casualties_add(&outcome->casualties, before, now->state.mode != 0);
	if (!git_is_index(before->path) || !now->state.hash) {
		outcome->has_changes = true;
		return;
	}
	vec_push(&sealing->indexes, *before);
	sealing->indexes.items[sealing->indexes.len - 1].state.hash = now->state.hash;
}

static void seal_record(struct sealing *sealing, const struct undo_record *record, size_t index)
{
	sealing->start_ns = index ? sealing->start_ns : record->time_ns;
	while (sealing->next_move < sealing->moves.len &&
	       sealing->moves.items[sealing->next_move].index <= index)
		sealing->next_move++;
	sealing->outcome->has_changes |= record->kind != UNDO_BEFORE;
	if (record->kind == UNDO_LEFT_OUT || sealing->move_steps > MAX_MOVE_STEPS)
		return;
	const char *const paths[] = { record->path, record->text };
	for (size_t i = 0; i < 1U + undo_record_moves(record); i++) {
		auto_free char *path = follow_moves(sealing, paths[i]);
		auto_undo_version struct undo_version now;
		if (undo_version_of_disk(sealing->writer->root_fd, path, &now) < 0) {
			sealing->outcome->has_changes = true;
			continue;
		}
		/* A job may write again at once, which must not pass for someone else's edit. */
		if (!S_ISREG(now.state.mode) || !examine_file(sealing, &now))
			undo_writer_queue(sealing->writer,
					  &(struct undo_record){ UNDO_AFTER, 0, sealing->time_ns,
								 now.state, .path = path });
		if (record->kind == UNDO_BEFORE)
			compare(sealing, record, &now);
	}
}

/* An editor's "git status" must not become the command that "cordon undo" reverts. */
static void compare_indexes(const struct sealing *sealing)
{
	vec_foreach(index, &sealing->indexes) {
		if (sealing->outcome->has_changes)
			return;
		struct undo_record before = *index;
		before.state.hash = 0;
		auto_undo_version struct undo_version saved =
			undo_version_saved(sealing->writer->dir, &before);
		sealing->outcome->has_changes = undo_version_hash(&saved) != index->state.hash;
	}
}

/* The journal may be far larger than the memory that a supervisor should take. */
static void each_record(struct sealing *sealing, char *journal, size_t len,
			void (*visit)(struct sealing *sealing, const struct undo_record *record,
				      size_t index))
{
	struct reader reader = reader_of(journal, len);
	(void)reader_bytes(&reader, sealing->writer->header_len);
	struct undo_record record;
	for (size_t index = 0; undo_record_read(&reader, &record); index++) {
		visit(sealing, &record, index);
		if (index % RECORDS_IN_MEMORY == RECORDS_IN_MEMORY - 1)
			(void)madvise(journal, len, MADV_DONTNEED);
	}
}

void undo_seal(struct undo_writer *writer, bool wants_open_files, struct undo_outcome *outcome)
{
	struct sealing sealing = { writer, outcome, wants_open_files, .time_ns = clock_wall_ns() };
	const size_t len = writer->progress.journal_len;
	char *journal = mmap(NULL, len, PROT_READ, MAP_PRIVATE, writer->journal_fd, 0);
	outcome->has_changes = journal == MAP_FAILED || writer->is_cut;
	if (journal != MAP_FAILED) {
		each_record(&sealing, journal, len, note_move);
		each_record(&sealing, journal, len, seal_record);
		compare_indexes(&sealing);
		(void)munmap(journal, len);
	}
	free(sealing.moves.items);
	free(sealing.indexes.items);
	const uint8_t end_flags = writer->is_cut ? UNDO_WAS_CUT : 0;
	undo_writer_queue(
		writer, &(struct undo_record){ UNDO_END, end_flags, sealing.time_ns, .path = "/" });
	(void)undo_writer_flush(writer);
}

void undo_outcome_free(struct undo_outcome *outcome)
{
	undo_casualties_free(&outcome->casualties);
	strv_free(&outcome->open_files);
}
