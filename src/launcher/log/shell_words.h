/* Splits a shell command into words, roughly: for hints, unless the words are literal. */
#pragma once

#include "base/vec.h"

/* These take the place of operators: the end of a simple command, and an output redirection. */
#define WORD_BREAK "\n"
#define WORD_OUTPUT "\n>"

/* Appends the first few hundred words, less their quotes. Nothing is expanded. */
void shell_words_split(const char *command, struct strv *words);
/*
 * Whether the command is one list of words in which a shell would expand nothing. The split of such
 * a command is exact.
 */
bool shell_words_are_literal(const char *command);
