/*
 * The process that carries an undo out. It is the command of a sandbox, so the guard holds it to
 * the same rules as any other, and saves what it replaces. It has no access to the store: it gets
 * each step on its standard input, and answers with an int32_t that is 0 or -errno.
 *
 * A step is a record (spec/undo.h). UNDO_MOVE renames a path, and replaces nothing. UNDO_BEFORE
 * gives a path that state, and comes with a descriptor if there is content. With UNDO_IS_REMOVED a
 * file is replaced, and without it written in place.
 */
#pragma once

/* The names that it gives to files on their way start with this. */
#define RESTORER_PREFIX ".cordon-undo-"

int restorer_main(void);
