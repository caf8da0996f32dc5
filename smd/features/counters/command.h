/* `smctl counters`: the ports whose errors or waiting are rising. */
#pragma once

extern const struct command counters_command;
