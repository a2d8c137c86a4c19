#include "proxy/loop.h"

#include <sys/resource.h>

#include "base/cleanup.h"
#include "base/clock.h"

enum {
	WANTED_FDS = 16384
};

int loop_open(struct loop *loop)
{
	*loop = (struct loop){ .now_ms = clock_now_ms() };
	loop->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	return loop->epoll_fd < 0 ? -errno : 0;
}

static uint32_t events_of(enum watch_kind kind)
{
	switch (kind) {
	case WATCH_CONNECTION:
		return EPOLLIN | EPOLLOUT | EPOLLPRI;
	case WATCH_EVENTS:
		return EPOLLIN | EPOLLOUT;
	case WATCH_NETNS_HELPER:
		return EPOLLRDHUP;
	default:
		return EPOLLIN;
	}
}

static int change_watch(const struct loop *loop, int operation, int fd)
{
	const struct loop_watch *watch = &loop->watches.items[fd];
	struct epoll_event event = {
		.events = events_of(watch->kind) | EPOLLET,
		.data.u64 = (uint64_t)watch->generation << 32 | (uint32_t)fd,
	};
	return or_errno(epoll_ctl(loop->epoll_fd, operation, fd, &event));
}

int loop_add(struct loop *loop, int fd, enum watch_kind kind, void *owner)
{
	while (loop->watches.len <= (size_t)fd)
		vec_push(&loop->watches, (struct loop_watch){ 0 });
	struct loop_watch *watch = &loop->watches.items[fd];
	*watch = (struct loop_watch){ kind, owner, watch->generation + 1 };
	return change_watch(loop, EPOLL_CTL_ADD, fd);
}

void loop_again(const struct loop *loop, int fd)
{
	if (fd >= 0)
		(void)change_watch(loop, EPOLL_CTL_MOD, fd);
}

void loop_forget(struct loop *loop, int fd)
{
	if (fd >= 0 && (size_t)fd < loop->watches.len &&
	    loop->watches.items[fd].kind != WATCH_NONE) {
		(void)change_watch(loop, EPOLL_CTL_DEL, fd);
		loop->watches.items[fd].kind = WATCH_NONE;
	}
}

void loop_close(struct loop *loop, int *fd)
{
	/* epoll forgets a socket only with its last copy, and the launcher has copies of some. */
	loop_forget(loop, *fd);
	fd_close(fd);
}

bool loop_wait(struct loop *loop, int64_t until_ms)
{
	loop->ready_at = 0;
	loop->ready_len =
		epoll_wait(loop->epoll_fd, loop->ready, LOOP_BATCH_LEN, clock_until(until_ms));
	loop->now_ms = clock_now_ms();
	return loop->ready_len > 0;
}

bool loop_next(struct loop *loop, struct loop_event *event)
{
	while (loop->ready_at < loop->ready_len) {
		const struct epoll_event ready = loop->ready[loop->ready_at++];
		const uint32_t fd = (uint32_t)ready.data.u64;
		const struct loop_watch *watch = &loop->watches.items[fd];
		*event = (struct loop_event){ watch->kind, watch->owner, (int)fd, ready.events };
		if (watch->kind != WATCH_NONE && watch->generation == ready.data.u64 >> 32)
			return true;
	}
	return false;
}

size_t loop_raise_fd_limit(void)
{
	struct rlimit limit = { 0 };
	(void)getrlimit(RLIMIT_NOFILE, &limit);
	limit.rlim_cur = limit.rlim_max < WANTED_FDS ? limit.rlim_max : WANTED_FDS;
	(void)setrlimit(RLIMIT_NOFILE, &limit);
	return limit.rlim_cur;
}
