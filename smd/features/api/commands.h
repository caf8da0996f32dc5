/* smctl token create, list and revoke. */
#pragma once

extern const struct command token_create_command, token_list_command, token_revoke_command;
