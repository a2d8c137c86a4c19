/* Puts the hook into an agent's settings, and takes it out again. */
#pragma once

#include "base/vec.h"
#include "launcher/profile/agent.h"
#include "tools/agent/document.h"

/* The line for the settings: "SELF hook AGENT WORD... || exit 2". To free. */
char *install_line(const struct agent *agent, const char *self, const struct strv *words);

/* Whether a program is cordon, wherever it is installed. */
bool install_names_cordon(const char *program);
/* These three look at parsed settings. */
void install_find_lines(const struct agent *agent, const json_t *settings, struct strv *lines);
const char *install_find_prefix(const struct agent *agent, const json_t *settings);
/* Appends a line for each setting that keeps the hook from working. */
void install_find_conflicts(const json_t *settings, struct strv *warnings);

/*
 * Replaces cordon's hook lines in the settings by this one, or by none if it is NULL. The line's
 * program becomes the agent's shell prefix, if it has one. No I/O.
 */
int install_edit(const struct agent *agent, struct document *settings, const char *line,
		 struct error *err);

/*
 * Does the same to the file at a real path, atomically. Returns whether it changed, or -errno.
 * Appends a warning for each setting that would keep the hook from working.
 */
int install_file(const struct agent *agent, const char *path, const char *line,
		 bool remove_if_empty, struct strv *warnings, struct error *err);
