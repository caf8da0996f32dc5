/* `smctl partitions`. */
#pragma once

extern const struct control_feature partitions_control;
