#include "launcher/caches/host_view.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/dir.h"
#include "base/mount_api.h"

enum {
	FIRST_PERIOD_MS = 50,
	LAST_PERIOD_MS = 1000,
};

void host_view_hold(struct host_view *view, const int *fds, const struct init_layers *layers)
{
	const size_t overlays = layers->overlays;
	for (size_t i = overlays; i-- > 0;)
		vec_push(&view->overlays, (struct held_overlay){ fds[i], layers->is_read_only[i] });
	for (size_t i = overlays; i < overlays + layers->listings; i++) {
		auto_close int folder_fd = fds[i];
		auto_dir struct dir listing = dir_open(folder_fd, ".", 0);
		(void)dir_next(&listing);
		vec_push(&view->listing_fds, fd_take(&listing.fd));
	}
	view->period_ms = FIRST_PERIOD_MS;
	view->due_ms = overlays ? clock_now_ms() + view->period_ms : 0;
}

void host_view_forget(const struct host_view *view)
{
	vec_foreach(overlay, &view->overlays)
		(void)mount_refresh_picked(overlay->picked_fd, overlay->is_read_only);
}

void host_view_refresh(struct host_view *view)
{
	if (clock_until(view->due_ms) != 0)
		return;
	host_view_forget(view);
	if (view->period_ms < LAST_PERIOD_MS)
		view->period_ms += FIRST_PERIOD_MS;
	view->due_ms = clock_now_ms() + view->period_ms;
}

void host_view_close(struct host_view *view)
{
	vec_foreach(overlay, &view->overlays)
		fd_close(&overlay->picked_fd);
	vec_foreach(fd, &view->listing_fds)
		fd_close(fd);
	free(view->overlays.items);
	free(view->listing_fds.items);
	*view = (struct host_view){ 0 };
}
