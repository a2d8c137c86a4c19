#include "launcher/log/reword.h"

#include "base/cleanup.h"
#include "base/text.h"
#include "launcher/log/label.h"
#include "launcher/log/path_remedy.h"
#include "launcher/log/preset_remedy.h"
#include "launcher/log/ssh_alias.h"
#include "proxy/decide_host.h"

static void set_remedy(struct reworded *out, char *remedy)
{
	free(out->remedy);
	out->event.remedy = out->remedy = remedy;
}

static void add_to_reason(struct reworded *out, const char *text)
{
	const char *reason = out->event.reason;
	out->event.reason = out->reason = str_format("%s; %s", reason ? reason : "denied", text);
}

/* People also give a real name, such as github.com, other settings for ssh than for the web. */
static bool may_be_alias(const struct event *denial, const char *command)
{
	const char *dot = strrchr(denial->target, '.');
	const bool is_domain = dot && !dot[1 + strspn(dot + 1, "abcdefghijklmnopqrstuvwxyz")];
	return !denial->port && (!is_domain || (command && strstr(command, "ssh ")));
}

/* Where the real host is allowed already, ssh lacks only its settings. */
static void name_real_host(const struct policy *policy, struct reworded *out)
{
	struct host host;
	if (!ssh_alias_find(policy, out->event.target, &host))
		return;
	const struct host_decision decided = decide_host(policy, NULL, host.name, host.port);
	auto_free char *text = str_format("in the masked ~/.ssh/config it is an alias of %s",
					  host_format(host.name, host.port).text);
	add_to_reason(out, text);
	set_remedy(out, host_decision_remedy(policy, &decided));
}

struct reworded reword(const struct policy *policy, const char *command, const struct notes *notes,
		       const struct event *event)
{
	struct reworded out = { .event = *event };
	if (event->kind != EVENT_DENY || (event->flags & EVENT_TOOL) || !event->op ||
	    !event->target)
		return out;
	const char *remedy = event->remedy ? event->remedy : "";
	if (str_equal(event_access(event), "write") && *event->target == '/') {
		out.is_void = path_is_closed_anyway(policy, event);
		if (!out.is_void && *remedy) {
			const struct path_remedy found =
				path_remedy_of(policy, command, notes, event);
			set_remedy(&out, found.rule);
			if (found.help)
				add_to_reason(&out, found.help);
		}
	} else if (str_after(remedy, "[network] allow ") && may_be_alias(event, command)) {
		name_real_host(policy, &out);
	}
	char *preset = preset_remedy(policy, &out.event, NULL);
	if (preset)
		set_remedy(&out, preset);
	return out;
}

void reworded_free(struct reworded *reworded)
{
	free(reworded->reason);
	free(reworded->remedy);
}
