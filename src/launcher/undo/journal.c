#include "launcher/undo/journal.h"

#include "base/cleanup.h"
#include "base/text.h"
#include "spec/wire.h"

#define MAGIC "cordon undo"

enum {
	VERSION = 1
};

void undo_header_write(const struct undo_header *header, struct buf *out)
{
	buf_add_cstr(out, MAGIC);
	buf_add_number(out, VERSION, sizeof(uint16_t));
	buf_add_cstr(out, header->id);
	buf_add_number(out, header->is_job, 1);
	buf_add_cstr(out, header->session);
	buf_add_cstr(out, header->command);
	wire_write_list(&header->folders, out);
	wire_write_list(&header->undoes, out);
}

int undo_header_read(struct reader *reader, struct undo_header *header)
{
	*header = (struct undo_header){ 0 };
	if (!str_equal(reader_cstr(reader), MAGIC))
		return -EBADMSG;
	if (reader_u16(reader) != VERSION)
		return reader->failed ? -EBADMSG : -EPROTONOSUPPORT;
	header->id = reader_cstr(reader);
	header->is_job = reader_bool(reader);
	header->session = reader_cstr(reader);
	header->command = reader_cstr(reader);
	wire_read_list(reader, reader_path, &header->folders);
	wire_read_list(reader, reader_cstr, &header->undoes);
	return reader->failed ? -EBADMSG : 0;
}

char *undo_header_name(const struct undo_header *header)
{
	return str_format("%s%s", header->id, header->is_job ? "+" : "");
}

void undo_header_free(struct undo_header *header)
{
	strv_free(&header->folders);
	strv_free(&header->undoes);
}
