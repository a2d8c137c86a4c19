#include "spec/undo.h"

#include <unistd.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "base/text.h"
#include "spec/builtin.h"
#include "spec/git/layout.h"

enum {
	IDLE = CHANNEL_FIRST_STATE,
	ASKED = 2,
};

/* clang-format off */
const struct message_rule undo_protocol[] = {
	/* sender         kind         state  next   length           descriptors */
	{ CHANNEL_CLIENT, UNDO_BATCH,  IDLE,  IDLE,  CHANNEL_ANY_LEN, UNDO_MAX_FDS },
	{ CHANNEL_CLIENT, UNDO_ASK,    IDLE,  ASKED, CHANNEL_ANY_LEN, UNDO_MAX_FDS },
	{ CHANNEL_SERVER, UNDO_REPLY,  ASKED, IDLE,  sizeof(int32_t), 0 },
	{ CHANNEL_CLIENT, UNDO_CANCEL, IDLE,  IDLE,  0,               0 },
	{ CHANNEL_CLIENT, UNDO_DONE,   IDLE,  IDLE,  0,               0 },
	{ 0 },
};
/* clang-format on */

void undo_record_write(const struct undo_record *record, struct buf *out)
{
	const struct undo_state *state = &record->state;
	buf_add_number(out, record->kind, 1);
	buf_add_number(out, record->flags, 1);
	buf_add_number(out, (uint64_t)record->time_ns, sizeof(uint64_t));
	buf_add_cstr(out, record->path);
	buf_add_cstr(out, record->text);
	buf_add_number(out, state->mode, sizeof(uint16_t));
	if (!state->mode)
		return;
	buf_add_number(out, state->links, sizeof(uint32_t));
	const uint64_t numbers[] = { state->inode, state->size, (uint64_t)state->modified_ns,
				     state->hash, record->place };
	for (size_t i = 0; i < ARRAY_LEN(numbers); i++)
		buf_add_number(out, numbers[i], sizeof(uint64_t));
}

static bool is_tidy(const char *path)
{
	auto_free char *tidy = path_absolute("/", path);
	return str_equal(path, tidy);
}

bool undo_record_read(struct reader *reader, struct undo_record *record)
{
	if (!reader->left)
		return false;
	struct undo_state *state = &record->state;
	*record = (struct undo_record){ .kind = (enum undo_kind)reader_up_to(reader, 1, UNDO_END) };
	record->flags = reader_u8(reader);
	record->time_ns = (int64_t)reader_up_to(reader, sizeof(uint64_t), INT64_MAX / 2);
	record->path = reader_path(reader);
	record->text = undo_record_moves(record) ? reader_path(reader) : reader_cstr(reader);
	/* With another spelling of its path, a folder could be moved into itself. */
	if (undo_record_moves(record) && !(is_tidy(record->path) && is_tidy(record->text)))
		reader_fail(reader);
	state->mode = reader_u16(reader);
	if (state->mode) {
		state->links = reader_u32(reader);
		state->inode = reader_number(reader, sizeof(uint64_t));
		state->size = reader_up_to(reader, sizeof(uint64_t), INT64_MAX);
		state->modified_ns = (int64_t)reader_number(reader, sizeof(uint64_t));
		state->hash = reader_number(reader, sizeof(uint64_t));
		record->place = reader_up_to(reader, sizeof(uint64_t), INT64_MAX / 2);
	}
	return !reader->failed;
}

/* A git directory has folders that are named after branches and submodules, such as vendor. */
bool undo_leaves_out(const struct policy *policy, const char *dir)
{
	auto_free char *tag = path_join(dir, "CACHEDIR.TAG");
	return !git_has_dot_git(dir) &&
	       (builtin_file_rule(policy, KEY_DEPENDENCY, dir) || access(tag, F_OK) == 0);
}
