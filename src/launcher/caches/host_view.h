/*
 * What a running command sees of the host through the caches' overlays. Init cannot look after
 * that, since it gives up its capabilities, so it hands the supervisor the descriptors for two
 * jobs.
 *
 * An overlay remembers each name that it has looked up, even an absent one, so a command would wait
 * for ever for a file that the host makes in the home. The overlays are therefore made to forget,
 * often at first and then once a second. Masks and working directories are in use, and stay.
 *
 * Some folders' listings must not change; see sandbox/caches.c. They are listed once and held open.
 */
#pragma once

#include <stdint.h>

#include "base/vec.h"
#include "spec/init_protocol.h"

struct held_overlay {
	int picked_fd;
	bool is_read_only;
};

struct host_view {
	struct VEC(struct held_overlay) overlays; /* each after the one that it is a layer of */
	struct VEC(int) listing_fds;
	int64_t period_ms;
	int64_t due_ms; /* 0 without overlays */
};

/* Takes over the descriptors, which are as struct init_layers says. */
void host_view_hold(struct host_view *view, const int *fds, const struct init_layers *layers);
void host_view_forget(const struct host_view *view);
/* The same, but does nothing before due_ms. */
void host_view_refresh(struct host_view *view);
void host_view_close(struct host_view *view);
