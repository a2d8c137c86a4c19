/*
 * The supervisor's part of undo: it takes the guard's records and saves the old files. A run gets a
 * folder in the store only with its first change. A failure here costs a note, and never fails a
 * command's call.
 */
#pragma once

#include "launcher/log/recorder.h"
#include "launcher/plan/plan.h"
#include "launcher/undo/writer.h"

/* Marks a launch as the one that carries out "cordon undo". */
struct undo_order {
	struct strv undoes;	 /* as in struct undo_header */
	bool restores_secrets;	 /* so what it writes must not pass for a command's own files */
	bool removes_repository; /* as in struct plan_request */
	struct strv folders;	 /* it sets their modes and times, which the guard does not see */
};

struct undo_saver {
	const struct plan *plan;
	struct recorder *recorder;
	const struct undo_order *order; /* or NULL */
	struct undo_header header;
	char *command;
	char *store_dir;
	struct channel guard;
	struct undo_writer writer;
	int64_t due_ms;	  /* for undo_saver_show_life(); 0 while no run is open */
	bool has_records; /* since the last undo_saver_finish() */
	bool is_done;	  /* the guard has said that the command ended */

	/* What could not be saved; the second is how things stood before the last UNDO_ASK. */
	struct undo_losses {
		size_t count;
		int error;
	} losses, losses_before;
	char *first_lost;
	struct undo_progress progress_before;
};

/* order may be NULL. */
struct undo_saver undo_saver_of(const struct plan *plan, const struct recorder_setup *recording,
				struct recorder *recorder, const struct undo_order *order);
/* Stores the guard's mode, and its end of the socket unless undo is off. */
int undo_saver_start(struct undo_saver *saver, enum undo_mode *mode, int *guard_fd,
		     struct error *err);
/* Readable when undo_saver_hear() has work; or -1. */
int undo_saver_fd(const struct undo_saver *saver);
/* Returns false once there is nothing more for now. */
bool undo_saver_hear(struct undo_saver *saver);
/* If this process is killed, the journal's time tells until when changes were the command's. */
void undo_saver_show_life(struct undo_saver *saver);
/* After the command, and again after its background jobs. Appends the notes for the agent. */
void undo_saver_finish(struct undo_saver *saver, bool has_jobs, struct strv *notes);
void undo_saver_free(struct undo_saver *saver);
