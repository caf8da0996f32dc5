/* Where log lines go: the journal, a stream, syslog or a file. Only log_target_new never blocks. */
#pragma once

#include <time.h>

#include "base/log.h"
#include "smd/config/config.h"

struct log_target *log_target_new(const struct config *config);

bool log_target_is_file(const struct log_target *target);

/* Opens the file anew. Until that works, lines go to the old one, or where they would with none. */
bool log_target_open(struct log_target *target, struct error *error);

bool log_target_write(struct log_target *target, struct timespec time, enum log_level level,
                      const char *line, struct error *error);

/* Blocks or fails as a write would, but writes nothing. */
bool log_target_test(const struct log_target *target, struct error *error);
