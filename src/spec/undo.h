/*
 * What the guard tells the supervisor before it changes a file, so that the change can be undone.
 * The same records make up a run's journal (launcher/undo/journal.h). Paths are real ones.
 */
#pragma once

#include <sys/stat.h>

#include "base/reader.h"
#include "spec/channel.h"
#include "spec/policy.h"

enum undo_mode {
	UNDO_OFF,
	/* A small file is passed out as it is deleted, and saved while the command goes on. */
	UNDO_BATCHED,
	/* Each call waits. A network file system cannot remove a folder with an open file in it. */
	UNDO_AWAITED,
	/* For an undo itself: nothing is left out, and a call fails unless all has been saved. */
	UNDO_STRICT,
};

enum {
	UNDO_SMALL_LEN = 128 << 10, /* a larger file gets a file of its own in the store */
	UNDO_MAX_FDS = 32,	    /* in one message */
};

/* What is at a path. */
struct undo_state {
	mode_t mode; /* 0 if nothing is */
	uint32_t links;
	uint64_t inode;
	uint64_t size;
	int64_t modified_ns;
	uint64_t hash; /* of the content; 0 if it was not taken */
};

/* These numbers are stored. */
enum undo_kind {
	UNDO_BEFORE,   /* "path" had this state; what is there from now on is the run's own */
	UNDO_MOVE,     /* what was at "path", in this state, went to "text" */
	UNDO_EXCHANGE, /* the same, and what was at "text" went to "path" */
	UNDO_LEFT_OUT, /* something changes in this folder, and is not recorded */
	UNDO_AFTER,    /* the run has left "path" in this state; only in a journal */
	UNDO_END,
};

enum {
	/* For UNDO_BEFORE. A regular file with neither of the first two is empty, or is lost. */
	UNDO_IN_PACK = 1,
	UNDO_IN_FILE = 2,
	UNDO_IS_REMOVED = 4, /* the file loses this name, and is not written */
	UNDO_IS_SECRET = 8,  /* only a person's rule let the command at it */
	/* For UNDO_END: the journal may lack the run's last changes. */
	UNDO_WAS_KILLED = 16,
	UNDO_WAS_CUT = 32, /* there was no room for them */
};

struct undo_record {
	enum undo_kind kind;
	uint8_t flags;
	int64_t time_ns;
	struct undo_state state;
	uint64_t place; /* of the content: an offset in the pack, or the number of its file */
	const char *path;
	const char *text; /* a symlink's text, or where a move leads; else NULL or "" */
};

void undo_record_write(const struct undo_record *record, struct buf *out);
/* False at the end, or with reader->failed set. The strings stay in the reader's bytes. */
bool undo_record_read(struct reader *reader, struct undo_record *record);
static inline bool undo_record_moves(const struct undo_record *record)
{
	return record->kind == UNDO_MOVE || record->kind == UNDO_EXCHANGE;
}

/* Whether there is content to save. The guard sends an O_PATH descriptor with each such record. */
static inline bool undo_record_has_content(const struct undo_record *record)
{
	return record->kind == UNDO_BEFORE && S_ISREG(record->state.mode) && record->state.size;
}

/* Whether it is a dependency folder, or holds a CACHEDIR.TAG. */
bool undo_leaves_out(const struct policy *policy, const char *dir);

/* The guard is the client. */
enum undo_message {
	UNDO_BATCH,  /* records of calls that have been made */
	UNDO_ASK,    /* the records of one call, which waits for the reply */
	UNDO_REPLY,  /* an int32_t: 0 if all was saved, or -errno */
	UNDO_CANCEL, /* the call of the last UNDO_ASK has failed */
	UNDO_DONE,   /* the command has ended; any further records are its background jobs' */
};

extern const struct message_rule undo_protocol[];
