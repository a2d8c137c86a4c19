/* cordon show: the resolved policy, or the spec that is compiled from it. */
#include <stdlib.h>

#include "tools/cli/commands.h"
#include "tools/show/describe.h"
#include "tools/show/in_force.h"
#include "tools/show/markdown.h"
#include "tools/show/spec.h"

int cli_show(const struct options *options)
{
	auto_loaded struct loaded loaded = { 0 };
	struct error err;
	const bool as_json = options->flags & FLAG_JSON;
	const bool of_spec = options->flags & FLAG_SPEC;
	if ((as_json || of_spec) && (options->flags & FLAG_MARKDOWN)) {
		say("choose one of %s and --markdown", as_json ? "--json" : "--spec");
		return EXIT_REFUSED;
	}
	if (in_force_load(options, of_spec, &loaded, &err) < 0 ||
	    cli_check_session_mode(&loaded, &err) < 0)
		return error_refuse(&err);
	cli_load_warn(options, &loaded);

	auto_buf struct buf out = { 0 };
	if (of_spec)
		spec_describe(&loaded.plan->spec, as_json, &out);
	else if (as_json)
		policy_as_json(loaded.policy, &out);
	else if (options->flags & FLAG_MARKDOWN)
		policy_as_markdown(loaded.policy, &out);
	else
		policy_as_text(loaded.policy, &out);
	return cli_print(&out, EXIT_SUCCESS);
}
