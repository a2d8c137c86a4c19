/* cordon hook AGENT --install and --uninstall, and cordon hook status. */
#pragma once

#include "launcher/cli/options.h"

int hook_set_up(const struct options *options, const struct agent *agent, struct error *err);
/* Returns whether every install works, or -errno. */
int hook_print_status(const struct options *options, struct error *err);
