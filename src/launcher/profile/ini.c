/*
 * Builds of the inih library differ in their longest line, in comments and in what an indented line
 * means. So inih gets only the head of each line, "[section]" or "key =", and the value stays here.
 */
#include "launcher/profile/ini.h"

#include <iconv.h>
#include <ini.h>

#include "base/cleanup.h"
#include "base/text.h"
#include "spec/quote.h"

#define BOM "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"

enum {
	MAX_HEAD_LEN = 48 /* inih cuts the name of a section at 49 bytes */
};

struct ini_input {
	char *rest;	   /* NULL at the end */
	const char *value; /* of the line that inih has now */
	uint32_t *line_number;
	ini_visitor visit;
	ini_recovery recover; /* may be NULL */
	void *context;
	struct error *err;
	int result;
	bool in_bad_section;
};

/* Text copied from a web page is indented with no-break spaces; joined files have inner BOMs. */
static char *skip_blanks(char *text)
{
	for (;;) {
		const size_t len = str_after(text, BOM) ? strlen(BOM) : blank_len(text);
		if (!len)
			return text;
		text += len;
	}
}

static char *next_line(struct ini_input *input)
{
	char *line = input->rest;
	char *end = line + strcspn(line, "\r\n");
	input->rest = !*end ? NULL : end + (end[0] == '\r' && end[1] == '\n' ? 2 : 1);
	*end = '\0';
	++*input->line_number;
	return skip_blanks(line);
}

static bool is_comment_or_empty(const char *text)
{
	return !*text || *text == ';' || *text == '#';
}

static size_t trimmed_len(const char *text, size_t len)
{
	for (;;) {
		if (len && strchr(BLANKS, text[len - 1]))
			len--;
		else if (len >= 2 && str_after(text + len - 2, NO_BREAK_SPACE))
			len -= 2;
		else
			return len;
	}
}

static int section_head(struct ini_input *input, char *line, char *head, size_t cap)
{
	char *name = skip_blanks(line + 1);
	const size_t len = strcspn(name, "];#");
	if (name[len] != ']' || len > MAX_HEAD_LEN ||
	    !is_comment_or_empty(skip_blanks(name + len + 1)))
		return error_set(
			input->err, -EINVAL,
			"a section is a name in brackets on a line of its own, like [network]");
	name[trimmed_len(name, len)] = '\0';
	(void)snprintf(head, cap, "[%s]\n", name);
	return input->visit(input->context, &(struct ini_line){ .section = name }, input->err);
}

/* The message never quotes the line: a hostile profile could include a secret file to print it. */
static int key_head(struct ini_input *input, const char *line, char *head, size_t cap)
{
	const char *equals = line + strcspn(line, "=;#:");
	const size_t len = trimmed_len(line, (size_t)(equals - line));
	if (!len || len > MAX_HEAD_LEN || *equals != '=' || cap < len + sizeof("=\n"))
		return error_set(
			input->err, -EINVAL,
			"expected KEY = VALUE or [SECTION]; to continue a list, repeat its key");
	memcpy(mempcpy(head, line, len), "=\n", sizeof("=\n"));
	input->value = equals + 1;
	return 0;
}

static void take_result(struct ini_input *input, int r)
{
	input->result = r < 0 && input->recover ? input->recover(input->context, r, input->err) : r;
}

static char *read_head(char *head, int cap, void *stream)
{
	struct ini_input *input = stream;
	while (input->rest && input->result == 0) {
		char *line = next_line(input);
		const bool is_section = *line == '[';
		if (is_comment_or_empty(line) || (input->in_bad_section && !is_section))
			continue;
		const int r = is_section ? section_head(input, line, head, (size_t)cap)
					 : key_head(input, line, head, (size_t)cap);
		input->in_bad_section = is_section && r < 0;
		if (r == 0)
			return head;
		take_result(input, r);
	}
	return NULL;
}

static int take_key(void *user, const char *section, const char *name, const char *value)
{
	(void)value;
	struct ini_input *input = user;
	if (name) {
		const struct ini_line line = { section, name, input->value };
		take_result(input, input->visit(input->context, &line, input->err));
	}
	return input->result == 0;
}

/* What Notepad calls Unicode, and what ">" writes in Windows PowerShell. */
static bool is_utf16(const char *text, size_t len)
{
	return len >= 2 && (memcmp(text, "\xff\xfe", 2) == 0 || memcmp(text, "\xfe\xff", 2) == 0);
}

int ini_convert(const char *text, size_t len, const char *from, const char *to, struct buf *out)
{
	iconv_t converter = iconv_open(to, from);
	if ((intptr_t)converter == -1)
		return -errno;
	auto_free char *copy = memcpy(mem_zeroed(len, 1), text, len);
	char *in = copy;
	size_t room = len * 2;
	char *end = buf_reserve(out, room);
	const int r = iconv(converter, &in, &len, &end, &room) == (size_t)-1 ? -errno : 0;
	buf_resize(out, (size_t)(end - out->data));
	iconv_close(converter);
	return r;
}

int ini_read_all(const char *text, size_t len, ini_visitor visit, ini_recovery recover,
		 void *context, uint32_t *line_number, struct error *err)
{
	auto_buf struct buf copy = { 0 };
	*line_number = 1;
	if (!is_utf16(text, len))
		buf_add(&copy, text, len);
	else if (ini_convert(text, len, "UTF-16", "UTF-8", &copy) < 0)
		return error_set(err, -EINVAL, "cannot read this UTF-16 text; save it as UTF-8");
	if (strlen(buf_str(&copy)) != copy.len) {
		for (const char *at = copy.data; *at; at++)
			*line_number += *at == '\n';
		return error_set(err, -EINVAL, "a NUL byte; save the profile as UTF-8 text");
	}

	*line_number = 0;
	struct ini_input input = { copy.data, "",  line_number, visit, recover,
				   context,   err, 0,		false };
	const int bad_line = ini_parse_stream(read_head, &input, take_key, &input);
	if (bad_line && input.result == 0)
		return error_set(err, -EINVAL, "expected KEY = VALUE or [SECTION]");
	return input.result;
}

int ini_read(const char *text, size_t len, ini_visitor visit, void *context, uint32_t *line_number,
	     struct error *err)
{
	return ini_read_all(text, len, visit, NULL, context, line_number, err);
}
