#include "base/cleanup.h"
#include "fuzz.h"
#include "launcher/git/index.h"

static void search(const uint8_t *data, size_t size, enum git_hash hash)
{
	struct git_lookup lookups[] = { { .path = ".env" }, { .path = "certs/a.key" } };
	/* The folder is that of a split index's other half; nothing can lie below this one. */
	const int r =
		git_index_search(data, size, "/dev/null", hash, lookups, ARRAY_LEN(lookups), NULL);
	if (r < 0 && (lookups[0].listed || lookups[1].listed))
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	search(data, size, GIT_SHA1);
	search(data, size, GIT_SHA256);
	(void)git_index_digest(data, size);
	return 0;
}
