#include "launcher/profile/syntax.h"

#include <ctype.h>

#include "base/cleanup.h"
#include "base/text.h"
#include "spec/quote.h"

/* at follows an opening quote. Only \" and \xNN are escapes; other backslashes are a pattern's. */
static const char *take_quoted(const char *at, struct buf *out)
{
	while (*at && *at != '"') {
		if (at[0] == '\\' && at[1] == 'x' && isxdigit((uint8_t)at[2]) &&
		    isxdigit((uint8_t)at[3]) && !str_after(at, "\\x00")) {
			const char digits[] = { at[2], at[3], '\0' };
			buf_add_char(out, (char)strtoul(digits, NULL, 16));
			at += 4;
		} else if (at[0] == '\\' && at[1] == '"') {
			buf_add_char(out, '"');
			at += 2;
		} else {
			const size_t len = at[0] == '\\' && at[1] ? 2 : 1;
			buf_add(out, at, len);
			at += len;
		}
	}
	return *at ? at + 1 : NULL;
}

static bool ends_item(char c, unsigned int flags)
{
	return !c || (c == ',' && (flags & SYNTAX_LIST)) ||
	       ((c == ';' || c == '#') && (flags & SYNTAX_COMMENT));
}

/* Leaves *cursor at the comma, the comment or the end. */
static int take_item(const char **cursor, unsigned int flags, struct value_items *items,
		     struct error *err)
{
	const char *at = *cursor;
	while (blank_len(at))
		at += blank_len(at);
	if (is_other_quote(at))
		return error_set(err, -EINVAL, "only plain double quotes (\") can enclose a value");

	struct buf *text = &items->text;
	const size_t start = text->len;
	size_t end = start;
	bool glued = false;
	while (!ends_item(*at, flags)) {
		const size_t blank = blank_len(at);
		const size_t len = blank ? blank : 1 + strcspn(at + 1, "\",;# \t\f\v\xc2");
		glued = !blank && *at != '"';
		if (*at != '"') {
			buf_add(text, at, len);
			at += len;
		} else if (!(at = take_quoted(at + 1, text))) {
			return error_set(err, -EINVAL, "a double quote is not closed");
		}
		end = blank ? end : text->len;
	}
	/* "a#b" may be a name, or "a" and a comment. A wrong guess would deny the wrong path. */
	if (glued && *at && *at != ',' && at[1] && !blank_len(at + 1))
		return error_set(err, -EINVAL,
				 "put a space before %c to start a comment, or the value in double "
				 "quotes to keep it",
				 *at);
	if (text->len > end)
		buf_resize(text, end);
	if (end > start) {
		buf_add_char(text, '\0');
		items->len++;
	}
	items->comment_touches = glued && *at;
	*cursor = at;
	return 0;
}

int syntax_split(const char *raw, unsigned int flags, struct value_items *items, struct error *err)
{
	buf_resize(&items->text, 0);
	items->len = 0;
	for (;; raw++) {
		const int r = take_item(&raw, flags, items, err);
		if (r < 0)
			return r;
		if (*raw != ',')
			break;
	}
	items->comment = raw + strspn(raw, ";# \t");
	items->comment_len = strlen(items->comment);
	while (items->comment_len && strchr(BLANKS, items->comment[items->comment_len - 1]))
		items->comment_len--;
	return 0;
}
