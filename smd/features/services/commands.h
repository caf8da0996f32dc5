/* `smctl services`, and their metric. */
#pragma once

extern const struct control_feature services_control;
