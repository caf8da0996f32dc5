/*
 * The HTTP API: UFM's calls for partitions, and the commands that change nothing, for holders of a
 * token. A request becomes an order on the listener's thread (exchange.h), and the owner's thread
 * carries that out (orders.h).
 */
#include "smd/features/feature.h"
#include "smd/features/api/commands.h"
#include "smd/features/api/orders.h"
#include "smd/features/api/settings.h"

static const struct key keys[] = {
    NODE_KEY(api_settings, api_listen, &type_endpoint, .smd_only = true),
    NODE_KEY(api_settings, api_certificate_file, &type_path, .smd_only = true),
    NODE_KEY(api_settings, api_key_file, &type_path, .smd_only = true),
    {0},
};

static usec_t step(struct control *control, usec_t now)
{
    usec_t orders_due = orders_step(control, now), tokens_due = tokens_tidy(control, now);

    return MIN(orders_due, tokens_due);
}

static const struct control_feature control = {
    .commands = LIST_OF(command, &token_create_command, &token_list_command, &token_revoke_command),
    .state_size = sizeof(struct orders),
    .step = step,
    .close = orders_close,
};

const struct feature api_feature = {
    .keys = keys,
    .tables = LIST_OF(table, &tokens_table),
    .control = &control,
};
