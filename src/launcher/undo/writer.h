/* Writes one run into the store: its journal and its files' old content. Errors are -errno. */
#pragma once

#include "launcher/undo/journal.h"

struct undo_writer {
	const char *store_dir; /* borrowed */
	char *dir;	       /* the run's folder; NULL while none is open */
	int dir_fd;
	int journal_fd;
	int pack_fd;
	int root_fd;	   /* of "/" */
	struct buf queued; /* records that are not yet in the journal */
	uint64_t header_len;
	bool is_cut; /* the journal takes no more changes */

	uint64_t store_bytes; /* [undo] size; 0 where nothing may be left unsaved */
	uint64_t max_bytes;   /* for this run */
	bool knows_store;     /* max_bytes takes the other runs into account */
	int64_t disk_room;

	/* A copy of this is a place to go back to. */
	struct undo_progress {
		uint64_t journal_len;
		uint64_t pack_len;
		uint64_t files;
		uint64_t bytes;
	} progress;
};

int undo_writer_begin(struct undo_writer *writer, const struct undo_header *header);
/*
 * Queues a record of the guard's, and saves the file behind path_fd if the record has content. The
 * record is kept even if that fails. -E2BIG means that the run has used up its share of the store.
 */
int undo_writer_add(struct undo_writer *writer, struct undo_record record, int path_fd);
/* Queues a record whose room has been set aside: an UNDO_AFTER or the UNDO_END. */
void undo_writer_queue(struct undo_writer *writer, const struct undo_record *record);
int undo_writer_flush(struct undo_writer *writer);
/* Forgets all that was added since the writer had that progress. */
void undo_writer_rewind(struct undo_writer *writer, struct undo_progress progress);
/* Keeps or removes the run. The writer may then begin another. */
void undo_writer_end(struct undo_writer *writer, bool keeps);
