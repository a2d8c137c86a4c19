#include "launcher/log/audit.h"

#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/lock.h"
#include "base/text.h"
#include "launcher/log/line.h"

enum {
	LOCK_WAIT_MS = 2000,
	MAX_REOPENS = 64,
};

char *audit_path(const char *dir, int age)
{
	if (age == AUDIT_ARCHIVE)
		return str_format("%s/audit.old.jsonl", dir);
	return age ? str_format("%s/audit.%d.jsonl", dir, age) : str_format("%s/audit.jsonl", dir);
}

struct audit audit_of(const char *dir)
{
	return (struct audit){ .dir = str_copy(dir), .fd = -1, .max_len = AUDIT_FILE_MAX_LEN };
}

void audit_close(struct audit *audit)
{
	fd_close(&audit->fd);
	free(ptr_take(audit->dir));
}

static int open_newest(struct audit *audit)
{
	const int flags = O_RDWR | O_APPEND | O_CREAT | O_NONBLOCK | O_NOCTTY | O_NOFOLLOW;
	auto_free char *path = audit_path(audit->dir, 0);
	int fd = file_open(AT_FDCWD, path, flags, 0600, 0);
	if (fd == -ENOENT) {
		const int r = dir_make_all(AT_FDCWD, audit->dir, 0700);
		fd = r < 0 ? r : file_open(AT_FDCWD, path, flags, 0600, 0);
	}
	audit->fd = fd < 0 ? -1 : fd;
	audit->known_end = 0;
	return fd;
}

/*
 * Goes through a file's records, less those of files, a line at a time. Takes each one's length off
 * *skip_len, and writes those that come after that is used up. A file that does not exist has none.
 */
static int copy_lasting_records(const char *path, int64_t *skip_len, FILE *out)
{
	auto_fclose FILE *in = fopen(path, "re");
	if (!in)
		return errno == ENOENT ? 0 : -errno;
	auto_free char *line = NULL;
	size_t cap = 0;
	for (ssize_t len; (len = getline(&line, &cap, in)) > 0;) {
		len -= line[len - 1] == '\n';
		line[len] = '\0';
		const char *record = line_last_record(line, (size_t)len);
		if (!str_after(record, LINE_OPENING) || record_line_is(record, "file"))
			continue;
		if (*skip_len <= 0 && fprintf(out, "%s\n", record) < 0)
			return -errno;
		*skip_len -= (int64_t)strlen(record) + 1;
	}
	return ferror(in) ? -EIO : 0;
}

static int write_archive(const char *archive, const char *oldest, int64_t skip_len)
{
	auto_free char *draft = str_format("%s.XXXXXX", archive);
	const int fd = mkostemp(draft, O_CLOEXEC);
	auto_fclose FILE *out = fd < 0 ? NULL : fdopen(fd, "w");
	int r = out ? copy_lasting_records(archive, &skip_len, out) : -errno;
	if (r == 0)
		r = copy_lasting_records(oldest, &skip_len, out);
	if (r == 0 && (fflush(out) != 0 || rename(draft, archive) < 0))
		r = -errno;
	if (r < 0 && fd >= 0)
		(void)unlink(draft);
	return r;
}

/*
 * The archive holds as much as all the other files, so it loses only what they would have lost
 * without any file records. It is replaced whole, which leaves a reader the version that it opened.
 */
static int archive_oldest(const struct audit *audit)
{
	auto_free char *oldest = audit_path(audit->dir, AUDIT_FILE_COUNT - 1);
	auto_free char *archive = audit_path(audit->dir, AUDIT_ARCHIVE);
	int64_t left = INT64_MAX;
	const int r = copy_lasting_records(oldest, &left, NULL);
	if (r < 0 || left == INT64_MAX)
		return r;
	struct stat st = { 0 };
	(void)stat(archive, &st);
	return write_archive(archive, oldest,
			     st.st_size + (INT64_MAX - left) - audit->max_len * AUDIT_FILE_COUNT);
}

/* The caller holds the lock of a full file. Another writer may have rotated it already. */
static int rotate(const struct audit *audit, const struct stat *full)
{
	auto_free char *newest = audit_path(audit->dir, 0);
	struct stat st;
	if (lstat(newest, &st) < 0 || st.st_ino != full->st_ino || st.st_dev != full->st_dev)
		return 0;
	const int r = archive_oldest(audit);
	if (r < 0)
		return r;
	for (int age = AUDIT_FILE_COUNT - 1; age > 0; age--) {
		auto_free char *from = audit_path(audit->dir, age - 1);
		auto_free char *to = audit_path(audit->dir, age);
		if (rename(from, to) < 0 && errno != ENOENT)
			return -errno;
	}
	return 0;
}

/* A crash or a full disk may have cut the last line short. Our record must start a new one. */
static int end_partial_line(const struct audit *audit, off_t *end)
{
	char last = '\n';
	if (*end && *end != audit->known_end && pread(audit->fd, &last, 1, *end - 1) < 0)
		return -errno;
	if (last == '\n')
		return 0;
	++*end;
	return fd_write_all(audit->fd, "\n", 1);
}

/* Returns -ESTALE if the open file was deleted, or is full and so has been rotated. */
static int append_locked(struct audit *audit, const struct buf *lines)
{
	struct stat st;
	if (fstat(audit->fd, &st) < 0)
		return -errno;
	if (!S_ISREG(st.st_mode))
		return -EINVAL;
	if (st.st_nlink == 0)
		return -ESTALE;
	if (st.st_size >= audit->max_len) {
		const int r = rotate(audit, &st);
		return r < 0 ? r : -ESTALE;
	}
	int r = end_partial_line(audit, &st.st_size);
	if (r == 0)
		r = fd_write_all(audit->fd, lines->data, lines->len);
	audit->known_end = r < 0 ? 0 : st.st_size + (off_t)lines->len;
	return r;
}

int audit_append(struct audit *audit, const struct buf *lines)
{
	int r = -ESTALE;
	for (int i = 0; i < MAX_REOPENS && r == -ESTALE; i++) {
		if (audit->fd < 0 && (r = open_newest(audit)) < 0)
			return r;
		/* If the lock's holder is stopped, go on: O_APPEND alone keeps lines whole. */
		(void)lock_take(lock_of_file(audit->fd), LOCK_WAIT_MS);
		r = append_locked(audit, lines);
		lock_release(lock_of_file(audit->fd));
		if (r == -ESTALE)
			fd_close(&audit->fd);
	}
	return r;
}
