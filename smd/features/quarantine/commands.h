/* `smctl quarantine list`, `set` and `lift`. */
#pragma once

extern const struct control_feature quarantine_control;
