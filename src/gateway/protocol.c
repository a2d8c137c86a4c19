#include "gateway/protocol.h"

enum {
	NEW = CHANNEL_FIRST_STATE,
	RUNNING = 2,
	BUSY = 4,
};

/* clang-format off */
const struct message_rule gateway_rules[] = {
	/* sender         kind               states   next     length           descriptors */
	{ CHANNEL_CLIENT, GATEWAY_ATTACH,    NEW,     RUNNING, 1,               GATEWAY_FD_COUNT },
	{ CHANNEL_CLIENT, GATEWAY_CONFIGURE, RUNNING, BUSY,    CHANNEL_ANY_LEN, 0 },
	{ CHANNEL_CLIENT, GATEWAY_SOURCE,    RUNNING, BUSY,    0,               1 },
	{ CHANNEL_SERVER, GATEWAY_DONE,      BUSY,    RUNNING, 0,               0 },
	{ 0 },
};

const struct message_rule authority_rules[] = {
	{ CHANNEL_CLIENT, AUTHORITY_ORDER,   NEW,     BUSY,    CHANNEL_ANY_LEN, 0 },
	{ CHANNEL_SERVER, AUTHORITY_ORDER,   BUSY,    RUNNING, CHANNEL_ANY_LEN, 0 },
	{ 0 },
};
/* clang-format on */
