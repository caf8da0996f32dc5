/* `smctl groups`, and the metrics of groups. */
#pragma once

extern const struct control_feature multicast_control;
