/*
 * A write rule may name one file in a folder that stays closed, as with ~/.gitconfig. That "single
 * file" is a mount, which nobody inside can create, delete or rename. And programs write its next
 * version beside it, as a "draft", which they then rename.
 *
 * So the guard sends these calls to the supervisor (launcher/pending/single_files.h). It changes
 * the single file on the host, and keeps each draft in the sandbox.
 */
#pragma once

#include "spec/spec.h"

/* Whether a rule names path as a single file. One that is absent may become a folder as well. */
bool spec_is_single_file(const struct spec *spec, const char *path);
/* Whether path may not be written, but is named like a draft of a file beside it that may. */
bool spec_names_draft(const struct spec *spec, const char *path);
/* The same, but not in an ephemeral project, whose overlay keeps a draft off the host by itself. */
bool spec_is_draft(const struct spec *spec, const char *path);
/* Whether path's last name is one that programs give the next version of the file "name". */
bool draft_is_named_after(const struct policy *policy, const char *path, const char *name);
