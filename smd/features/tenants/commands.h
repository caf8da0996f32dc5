/* `smctl partition create`, `delete`, `add` and `remove`. */
#pragma once

extern const struct control_feature tenants_control;
