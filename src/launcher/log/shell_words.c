#include "launcher/log/shell_words.h"

#include <string.h>

#include "base/buf.h"

enum {
	MAX_WORDS = 400
};

/* Appends one word, and returns what follows it. */
static const char *take_word(const char *at, struct strv *words)
{
	struct buf word = { 0 };
	for (char quote = '\0'; *at && (quote || !strchr(" \t\n;|&()`<>", *at)); at++) {
		if (*at == quote)
			quote = '\0';
		else if (!quote && (*at == '\'' || *at == '"'))
			quote = *at;
		else if (*at == '\\' && quote != '\'' && at[1])
			buf_add_char(&word, *++at);
		else
			buf_add_char(&word, *at);
	}
	strv_take(words, buf_take(&word));
	return at;
}

void shell_words_split(const char *command, struct strv *words)
{
	for (const char *at = command; *at && words->len < MAX_WORDS;) {
		if (strchr(" \t<", *at)) {
			at++;
		} else if (*at == '>') {
			strv_add(words, WORD_OUTPUT);
			at += strspn(at, ">|&");
		} else if (strchr("\n;|&()`", *at)) {
			strv_add(words, WORD_BREAK);
			at++;
		} else {
			at = take_word(at, words);
		}
	}
}

bool shell_words_are_literal(const char *command)
{
	char quote = '\0';
	size_t words = 1;
	for (const char *at = command; *at; at++) {
		const char *special = !quote ? "$`;|&()<>*?[{~#\n" : quote == '"' ? "$`\\" : "";
		const bool escapes = !quote && *at == '\\';
		if (strchr(special, *at) || (escapes && (!at[1] || at[1] == '\n')))
			return false;
		if (escapes)
			at++;
		else if (*at == quote)
			quote = '\0';
		else if (!quote && (*at == '\'' || *at == '"'))
			quote = *at;
		else
			words += !quote && strchr(" \t", *at);
	}
	return !quote && words < MAX_WORDS;
}
