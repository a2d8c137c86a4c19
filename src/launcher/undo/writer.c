#include "launcher/undo/writer.h"

#include <inttypes.h>
#include <sys/statvfs.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "launcher/undo/store.h"
#include "launcher/util/beneath.h"
#include "launcher/util/content.h"
#include "launcher/util/tree_remove.h"

enum {
	/* This much of the disk, or a tenth of a small one, is left to the command. */
	DISK_RESERVE = 256 << 20,
	INODE_RESERVE = 10000,
	/* An eighth of a run's share is kept for records, so that unsaved files can be named. */
	NAMES_PART = 8,
	MAX_QUEUED_LEN = 64 << 10,
	RECORD_LEN = 64, /* besides its strings */
};

struct number_text {
	char text[24];
};

static struct number_text text_of(uint64_t number)
{
	struct number_text name;
	(void)snprintf(name.text, sizeof(name.text), "%" PRIu64, number);
	return name;
}

static void measure_disk(struct undo_writer *writer)
{
	struct statvfs disk;
	writer->disk_room = INT64_MAX;
	if (!writer->store_bytes || fstatvfs(writer->dir_fd, &disk) < 0 || !disk.f_blocks)
		return;
	const uint64_t tenth = disk.f_blocks * disk.f_frsize / 10;
	writer->disk_room = (int64_t)(disk.f_bavail * disk.f_frsize) -
			    (int64_t)(tenth < DISK_RESERVE ? tenth : DISK_RESERVE);
	if (disk.f_favail < disk.f_files / 10 && disk.f_favail < INODE_RESERVE)
		writer->disk_room = 0;
}

static int create(const struct undo_writer *writer, const char *name)
{
	return file_open(writer->dir_fd, name, O_RDWR | O_CREAT | O_EXCL, 0600, 0);
}

int undo_writer_begin(struct undo_writer *writer, const struct undo_header *header)
{
	*writer = (struct undo_writer){
		writer->store_dir,
		.pack_fd = -1,
		.root_fd = open("/", O_PATH | O_CLOEXEC),
		.store_bytes = writer->store_bytes,
		.max_bytes = writer->store_bytes / 2,
	};
	auto_free char *name = undo_header_name(header);
	writer->dir_fd = undo_store_begin(writer->store_dir, clock_wall_ns(), name, &writer->dir);
	writer->journal_fd = writer->dir_fd < 0 ? writer->dir_fd : create(writer, UNDO_JOURNAL);
	undo_header_write(header, &writer->queued);
	writer->header_len = writer->queued.len;
	writer->progress.bytes = UNDO_RUN_OVERHEAD + writer->header_len;
	const int r = writer->journal_fd < 0 ? writer->journal_fd : undo_writer_flush(writer);
	if (r < 0)
		undo_writer_end(writer, false);
	return r;
}

/* A run may take the room that is free, or else half of the store. */
static bool fits(struct undo_writer *writer, uint64_t bytes, bool is_content)
{
	const uint64_t wanted = writer->progress.bytes + bytes;
	const uint64_t needed = is_content ? wanted + wanted / NAMES_PART : wanted;
	if (writer->store_bytes && needed > writer->max_bytes && !writer->knows_store) {
		const uint64_t others = undo_store_bytes(writer->store_dir, writer->dir);
		if (others < writer->store_bytes / 2)
			writer->max_bytes = writer->store_bytes - others;
		writer->knows_store = true;
	}
	return !writer->store_bytes || needed <= writer->max_bytes;
}

static int save_in_pack(struct undo_writer *writer, struct undo_record *record, int fd)
{
	static char content[UNDO_SMALL_LEN];
	if (writer->pack_fd < 0 && (writer->pack_fd = create(writer, UNDO_PACK)) < 0)
		return writer->pack_fd;
	const ssize_t len = pread(fd, content, record->state.size, 0);
	if (len < 0 ||
	    pwrite(writer->pack_fd, content, (size_t)len, (off_t)writer->progress.pack_len) != len)
		return -EIO;
	record->flags |= UNDO_IN_PACK;
	record->state.size = (uint64_t)len;
	record->place = writer->progress.pack_len;
	writer->progress.pack_len += (uint64_t)len;
	return 0;
}

/*
 * A file that is about to go needs no copy, if nothing can write it afterwards. The guard's
 * descriptor is of another mount, so the link is made by the file's name, and then checked.
 */
static bool save_as_link(const struct undo_writer *writer, const struct undo_record *record, int fd,
			 const char *name)
{
	if (!(record->flags & UNDO_IS_REMOVED) || record->state.links != 1 ||
	    (fd >= 0 && file_check_no_writer(fd) < 0))
		return false;
	auto_close int parent_fd = beneath_open_parent(writer->root_fd, record->path + 1);
	if (linkat(parent_fd, path_name(record->path), writer->dir_fd, name, 0) < 0)
		return false;
	struct stat st;
	if (fstatat(writer->dir_fd, name, &st, AT_SYMLINK_NOFOLLOW) == 0 && S_ISREG(st.st_mode) &&
	    st.st_ino == record->state.inode)
		return true;
	(void)unlinkat(writer->dir_fd, name, 0);
	return false;
}

/* fd may be the error of opening the file. */
static int save_in_file(struct undo_writer *writer, struct undo_record *record, int fd)
{
	const struct number_text name = text_of(writer->progress.files + 1);
	if (!save_as_link(writer, record, fd, name.text)) {
		auto_close int copy_fd = fd < 0 ? fd : create(writer, name.text);
		const int r = copy_fd < 0 ? copy_fd
					  : content_copy(fd, copy_fd, (off_t)record->state.size);
		if (r < 0) {
			(void)unlinkat(writer->dir_fd, name.text, 0);
			return r;
		}
	}
	record->flags |= UNDO_IN_FILE;
	record->place = ++writer->progress.files;
	return 0;
}

/* A deleted file that its owner may not read can be made readable, since it has no name left. */
static int open_content(int path_fd, const struct stat *st)
{
	auto_free char *path = str_format("/proc/self/fd/%d", path_fd);
	if (!st->st_nlink && !(st->st_mode & S_IRUSR))
		(void)chmod(path, 0400);
	return or_errno(open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC));
}

static int save(struct undo_writer *writer, struct undo_record *record, int path_fd)
{
	struct stat st;
	if (fstat(path_fd, &st) < 0 || !S_ISREG(st.st_mode))
		return -ESTALE;
	const bool is_small = record->state.size <= UNDO_SMALL_LEN;
	const uint64_t stored = (uint64_t)st.st_blocks * 512;
	const uint64_t bytes =
		is_small || stored > record->state.size ? record->state.size : stored;
	if (!fits(writer, bytes, true))
		return -E2BIG;
	if ((int64_t)bytes > writer->disk_room)
		return -ENOSPC;
	auto_close int fd = open_content(path_fd, &st);
	/* The pack may be as long as "ulimit -f" allows, while the file alone still fits. */
	const bool is_packed = is_small && fd >= 0 && save_in_pack(writer, record, fd) == 0;
	const int r = is_packed ? 0 : save_in_file(writer, record, fd);
	if (r == 0) {
		writer->progress.bytes += bytes;
		writer->disk_room -= (int64_t)bytes;
	}
	return r;
}

int undo_writer_add(struct undo_writer *writer, struct undo_record record, int path_fd)
{
	/* The UNDO_AFTER that will follow for each path is counted in advance. */
	const uint64_t bytes =
		2 * (RECORD_LEN + strlen(record.path) + (record.text ? strlen(record.text) : 0));
	writer->is_cut |= !fits(writer, bytes, false);
	if (writer->is_cut)
		return -E2BIG;
	writer->progress.bytes += bytes;
	const int r = undo_record_has_content(&record) ? save(writer, &record, path_fd) : 0;
	undo_record_write(&record, &writer->queued);
	return r;
}

void undo_writer_queue(struct undo_writer *writer, const struct undo_record *record)
{
	undo_record_write(record, &writer->queued);
	if (writer->queued.len > MAX_QUEUED_LEN)
		(void)undo_writer_flush(writer);
}

int undo_writer_flush(struct undo_writer *writer)
{
	const int r =
		fd_write_all(writer->journal_fd, buf_str(&writer->queued), writer->queued.len);
	if (r == 0)
		writer->progress.journal_len += writer->queued.len;
	else
		undo_writer_rewind(writer, writer->progress);
	writer->is_cut |= r < 0;
	writer->queued.len = 0;
	measure_disk(writer);
	return r;
}

void undo_writer_rewind(struct undo_writer *writer, struct undo_progress progress)
{
	for (; writer->progress.files > progress.files; writer->progress.files--)
		(void)unlinkat(writer->dir_fd, text_of(writer->progress.files).text, 0);
	writer->progress = progress;
	(void)!ftruncate(writer->journal_fd, (off_t)progress.journal_len);
	(void)lseek(writer->journal_fd, (off_t)progress.journal_len, SEEK_SET);
}

void undo_writer_end(struct undo_writer *writer, bool keeps)
{
	if (keeps)
		(void)undo_store_end(writer->dir, writer->progress.bytes);
	else
		(void)tree_remove(AT_FDCWD, writer->dir);
	free(ptr_take(writer->dir));
	buf_free(&writer->queued);
	fd_close(&writer->journal_fd);
	fd_close(&writer->pack_fd);
	fd_close(&writer->root_fd);
	fd_close(&writer->dir_fd);
}
