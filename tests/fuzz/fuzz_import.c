/* Another tool's settings. No value may add a line of its own to the profile. */
#include "base/cleanup.h"
#include "base/text.h"
#include "fuzz.h"
#include "tools/agent/document.h"
#include "tools/import/import.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static char home[] = "/home/me";
	const struct policy policy = { .places.home = home };
	struct error err;
	auto_document struct document settings = { .comments = true };
	auto_buf struct buf profile = { 0 };
	auto_strv struct strv remarks = { 0 };
	if (document_parse(&settings, (const char *)data, size, &err) < 0 ||
	    import_settings(settings.value, ".", &policy, "/home/me/app", &profile, &remarks,
			    &err) < 0)
		return 0;
	auto_strv struct strv lines = { 0 };
	strv_split(&lines, profile.data, '\n');
	vec_foreach(line, &lines)
		if (strchr(*line, '\r') || !(strchr(";[", **line) || strstr(*line, " = ")))
			abort();
	return 0;
}
