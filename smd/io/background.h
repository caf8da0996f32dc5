/* For init systems that want a daemon to detach and to write a pid file. */
#pragma once

#include "base/base.h"

/*
 * Forks, and returns only in the child: a descriptor for background_ready, or -1 with an error. The
 * parent exits once the child is ready, or with its status, so that start-up errors reach the
 * caller.
 */
int background_enter(struct error *error);
void background_ready(int parent);

bool pid_file_write(const char *path, struct error *error);
