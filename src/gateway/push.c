#include "gateway/push.h"

#include "base/cleanup.h"
#include "base/text.h"

#define HEX_DIGITS "0123456789abcdef"

enum {
	LENGTH_LEN = 4, /* a packet starts with its length in hex, which counts these digits too */
	SHA1_HEX_LEN = 40,
	SHA256_HEX_LEN = 64,
	MAX_REF_LEN = 1024,
	MAX_REASON_LEN = 2048,
};

/* Only a name that no server could read as another one. git permits fewer still. */
static bool is_plain_ref(const char *ref)
{
	for (const char *at = ref; *at; at++)
		if ((uint8_t)*at <= ' ' || *at == '\\' || *at == 0x7f)
			return false;
	return str_after(ref, "refs/") && strlen(ref) <= MAX_REF_LEN && !strstr(ref, "..") &&
	       !strstr(ref, "//") && !strstr(ref, "/.") && !str_ends_with(ref, "/");
}

static void read_capabilities(const char *text, struct push *push)
{
	auto_strv struct strv words = { 0 };
	strv_split(&words, text, ' ');
	push->wants_report |=
		strv_has(&words, "report-status") || strv_has(&words, "report-status-v2");
	push->has_side_band |= strv_has(&words, "side-band-64k");
}

/* "OLD NEW REF", and in the first command a NUL and the capabilities. */
static int read_command(const char *data, size_t len, struct push *push)
{
	auto_buf struct buf copy = { 0 };
	buf_add(&copy, data, len - (len && data[len - 1] == '\n'));
	const char *line = copy.data;
	if (str_after(line, "shallow "))
		return 0;
	if (str_equal(line, "push-cert"))
		return -ENOTSUP;
	const size_t id_len = strspn(line, HEX_DIGITS);
	if ((id_len != SHA1_HEX_LEN && id_len != SHA256_HEX_LEN) || line[id_len] != ' ')
		return -EINVAL;
	const char *new_id = line + id_len + 1;
	if (strspn(new_id, HEX_DIGITS) != id_len || new_id[id_len] != ' ' ||
	    !is_plain_ref(new_id + id_len + 1))
		return -EINVAL;
	vec_push(&push->updates, (struct ref_update){ .ref = str_copy(new_id + id_len + 1),
						      .deletes = strspn(new_id, "0") == id_len });
	if (strlen(line) < copy.len)
		read_capabilities(line + strlen(line) + 1, push);
	return 0;
}

int push_parse(const char *data, size_t len, struct push *push)
{
	for (size_t at = 0; len - at >= LENGTH_LEN;) {
		char digits[LENGTH_LEN + 1] = { 0 };
		memcpy(digits, data + at, LENGTH_LEN);
		if (strspn(digits, HEX_DIGITS) != LENGTH_LEN)
			return -EINVAL;
		const size_t packet_len = strtoul(digits, NULL, 16);
		if (packet_len <= LENGTH_LEN)
			return packet_len ? -EINVAL : 0;
		if (packet_len > len - at)
			break;
		const int r = read_command(data + at + LENGTH_LEN, packet_len - LENGTH_LEN, push);
		if (r < 0)
			return r;
		at += packet_len;
	}
	return -EAGAIN;
}

static void add_packet(struct buf *out, const char *text)
{
	buf_format(out, "%04zx%s", *text ? strlen(text) + LENGTH_LEN : 0, text);
}

/* With a side band, each packet of the report travels in a packet of band 1. */
static void add_report_line(const struct push *push, const char *text, struct buf *out)
{
	auto_buf struct buf packet = { 0 };
	buf_add_str(&packet, push->has_side_band ? "\1" : "");
	add_packet(&packet, text);
	if (push->has_side_band)
		add_packet(out, packet.data);
	else
		buf_add_str(out, packet.data);
}

void push_write_refusal(const struct push *push, const struct strv *reasons, struct buf *out)
{
	add_report_line(push, "unpack ok\n", out);
	for (size_t i = 0; i < push->updates.len; i++) {
		auto_free char *line = str_format("ng %s %.*s\n", push->updates.items[i].ref,
						  MAX_REASON_LEN, reasons->items[i]);
		add_report_line(push, line, out);
	}
	add_report_line(push, "", out);
	if (push->has_side_band)
		add_packet(out, "");
}

void push_free(struct push *push)
{
	vec_foreach(update, &push->updates)
		free(update->ref);
	free(push->updates.items);
	*push = (struct push){ 0 };
}
