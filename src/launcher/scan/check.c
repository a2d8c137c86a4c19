/*
 * Compares a snapshot with the disk. In a large project this is most of cordon's start, and nearly
 * all of it is one statx() for each folder: so paths are kept short, and processors share the work.
 */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "launcher/scan/snapshot.h"

enum {
	BATCH_LEN = 128,
	NODES_PER_THREAD = 600, /* fewer are checked before a thread has paid for itself */
	MAX_THREADS = 8,
	STACK_LEN = 256 << 10,
};

struct check_job {
	const struct snapshot *snapshot;
	bool *unchanged;
	atomic_uint next;
};

/* An open folder from which paths are looked up, so that the kernel walks fewer names. */
struct anchor {
	uint32_t node;
	int fd;
};

static void anchor_move(struct anchor *anchor, const struct snapshot *snapshot, uint32_t node)
{
	char room[PATH_MAX];
	const char *path = snapshot_path(snapshot, node, NO_NODE, room);
	fd_close(&anchor->fd);
	anchor->fd = path ? file_open(AT_FDCWD, path, O_PATH | O_DIRECTORY, 0, 0) : -1;
	anchor->node = anchor->fd >= 0 ? node : NO_NODE;
}

/* How many names lie between the anchor and the children of parent; many if it is not above. */
static uint32_t distance(const struct snapshot *snapshot, uint32_t anchor, uint32_t parent)
{
	uint32_t names = 0;
	for (; parent != anchor; parent = snapshot->nodes[parent].parent, names++)
		if (parent == NO_NODE)
			return UINT16_MAX;
	return anchor == NO_NODE ? UINT16_MAX : names;
}

/* The nearest folder that holds a good number of the nodes from first on. */
static uint32_t choose_anchor(const struct snapshot *snapshot, uint32_t first, uint32_t end)
{
	uint32_t a = snapshot->nodes[first].parent;
	uint32_t b = snapshot->nodes[end - first > 8 ? first + 7 : end - 1].parent;
	/* A parent comes before its children, so the later of two is never the ancestor. */
	while (a != b && a != NO_NODE && b != NO_NODE) {
		if (a > b)
			a = snapshot->nodes[a].parent;
		else
			b = snapshot->nodes[b].parent;
	}
	return a == b ? a : snapshot->nodes[first].parent;
}

static bool is_unchanged(const struct snapshot *snapshot, uint32_t i, const struct anchor *anchor)
{
	const struct snapshot_node *node = &snapshot->nodes[i];
	char room[PATH_MAX];
	const char *path = snapshot_path(snapshot, i, anchor->node, room);
	/*
	 * AT_STATX_DONT_SYNC keeps a network mount that has appeared here since from blocking us.
	 */
	const int sync = node->flags & NODE_REMOTE ? AT_STATX_SYNC_AS_STAT : AT_STATX_DONT_SYNC;
	struct stamp now;
	return path && stamp_take(anchor->fd, path, sync, &now) == 0 &&
	       stamp_equal(&node->stamp, &now);
}

static void check_batch(const struct check_job *job, uint32_t first, uint32_t end,
			struct anchor *anchor)
{
	const struct snapshot *snapshot = job->snapshot;
	for (uint32_t i = first; i < end; i++) {
		const struct snapshot_node *node = &snapshot->nodes[i];
		if (!node->stamp.changed_ns)
			continue;
		const bool new_parent = i == first || node->parent != node[-1].parent;
		if (new_parent && node->parent != NO_NODE &&
		    distance(snapshot, anchor->node, node->parent) > 2) {
			const uint32_t better = choose_anchor(snapshot, i, end);
			if (better != anchor->node)
				anchor_move(anchor, snapshot, better);
		}
		job->unchanged[i] = is_unchanged(snapshot, i, anchor);
	}
}

static void *work(void *context)
{
	struct check_job *job = context;
	const uint32_t len = job->snapshot->len;
	struct anchor anchor = { NO_NODE, -1 };
	for (uint32_t first; (first = atomic_fetch_add(&job->next, BATCH_LEN)) < len;)
		check_batch(job, first, len - first > BATCH_LEN ? first + BATCH_LEN : len, &anchor);
	fd_close(&anchor.fd);
	return NULL;
}

/*
 * A new thread may be queued behind its creator, and the scheduler can take longer to spread them
 * than the whole check does. So it is moved away once, and then left free again.
 */
static void move_to_other_cpu(pthread_t thread, const cpu_set_t *allowed)
{
	cpu_set_t others = *allowed;
	CPU_CLR((size_t)sched_getcpu(), &others);
	if (pthread_setaffinity_np(thread, sizeof(others), &others) == 0)
		(void)pthread_setaffinity_np(thread, sizeof(*allowed), allowed);
}

/* Returns how many threads were started. If fewer start, the others do their share. */
static size_t start_threads(struct check_job *job, pthread_t *threads)
{
	size_t wanted = job->snapshot->len / NODES_PER_THREAD;
	cpu_set_t allowed;
	pthread_attr_t attributes;
	if (wanted < 2 || sched_getaffinity(0, sizeof(allowed), &allowed) < 0 ||
	    pthread_attr_init(&attributes) != 0)
		return 0;
	if (wanted > (size_t)CPU_COUNT(&allowed))
		wanted = (size_t)CPU_COUNT(&allowed);
	pthread_attr_setstacksize(&attributes, STACK_LEN);

	size_t started = 0;
	while (started + 1 < wanted && started + 1 < MAX_THREADS &&
	       pthread_create(&threads[started], &attributes, work, job) == 0)
		move_to_other_cpu(threads[started++], &allowed);
	pthread_attr_destroy(&attributes);
	return started;
}

void snapshot_check(const struct snapshot *snapshot, bool *unchanged)
{
	struct check_job job = { .snapshot = snapshot };
	job.unchanged = unchanged;
	pthread_t threads[MAX_THREADS];
	const size_t started = start_threads(&job, threads);
	work(&job);
	for (size_t i = 0; i < started; i++)
		pthread_join(threads[i], NULL);
}
