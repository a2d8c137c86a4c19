/*
 * Tells the supervisor what is at a path before the command first changes it (spec/undo.h). Init
 * has no access to the store. Call these after the change has been checked, and just before it is
 * made. They fail only for UNDO_STRICT.
 */
#pragma once

#include "sandbox/guard/location.h"

/* A file is about to be created or written there. */
struct call_result undo_before_write(struct guard *guard, const struct location *at);
/* What is there is about to be deleted or replaced. */
struct call_result undo_before_removal(struct guard *guard, const struct location *at);
struct call_result undo_before_mkdir(struct guard *guard, const struct location *at);
struct call_result undo_before_rename(struct guard *guard, const struct location *from,
				      const struct location *to, bool exchanges);
struct call_result undo_before_link(struct guard *guard, const struct location *from,
				    const struct location *to);
/* Ends the change. If it was not made after all, its records are taken back. */
void undo_settle(struct guard *guard, bool was_made);

void undo_send(struct guard *guard);
/* The command has ended. What its background jobs do is recorded afresh. */
void undo_end_command(struct guard *guard);
