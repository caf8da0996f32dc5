/*
 * The commands that programs send. docs/contributors/fabric.md gives their arguments and results.
 * A refusal of "partition change" is a result too, whose "error" has a "kind" and a "text".
 */
#pragma once

extern const struct command partition_change_command, partition_read_command;
