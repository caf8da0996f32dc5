/* Reads the configuration from the disk. */
#pragma once

#include "smd/config/config.h"

/* Reads the file and those that it names. Returns NULL at the first mistake. */
struct config *config_load(const struct config_request *request, struct error *error);

/* As config_parse_node. `text` stands for the file; with NULL, the file is read. */
struct config *config_load_node(const struct config_request *request, const char *text,
                                struct error *error);

/* The file's lines that have no mistake, for the caller to free. None, if it cannot be read. */
char *config_sound_lines(const struct config_request *request);

/* Leaves `*text` NULL, and succeeds, if the file does not exist. `limit` is whole MiB, in bytes. */
bool read_text_file(const char *path, size_t limit, char **text, struct error *error);
