/* `smctl events`, and how it prints them. */
#pragma once

extern const struct command events_command;
