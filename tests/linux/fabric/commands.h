/*
 * What a test can do to the fabric. A port is NAME:NUMBER, or NAME for port 1.
 *
 *     plug ADAPTER, plug-vf ADAPTER, unplug ADAPTER     as the guest's kernel sees it
 *     cut PORT, mend PORT                               its cable
 *     move PORT PORT                                    the first one's cable, to that free port
 *     off NODE, on NODE                                 its power
 *     hang NODE, resume NODE                            its firmware; it goes on forwarding
 *     train-slowly NODE                                 every link takes a second, as real ones do
 *     judge PORT                                        the subnet, with its master at that port
 *     look PORT                                         what the port holds, and the fabric's
 * counts
 */
#pragma once

#include <jansson.h>

#include "tests/model/model.h"

/* Takes the line apart. The answer is an object, which has "error" if the command failed. */
json_t *command_run(struct model *model, char *line);
