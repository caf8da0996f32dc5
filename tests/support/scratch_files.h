/* A scratch directory of configuration files, for one test. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>

#include "smd/config/config.h"

#include <cmocka.h>

struct files {
    char directory[64];
    char path[128]; /* of smd.conf */
    struct config_request request;
    struct config *config; /* of the latest load */
    struct error error;
};

int files_set_up(void **state);
int files_tear_down(void **state);
#define FILES_TEST(test) cmocka_unit_test_setup_teardown(test, files_set_up, files_tear_down)

/* NULL removes the file. */
void files_write(struct files *files, const char *name, const char *text);

/* These write one file, and then load smd.conf and all that it names. */
const struct config *files_load(struct files *files, const char *name, const char *text);
void files_refuse(struct files *files, const char *name, const char *text, const char *message);

/* How many of the latest load's warnings hold the text. */
size_t files_warnings(const struct files *files, const char *text);

/* A file of the source tree, or beside it, for the caller to free. Skips the test without it. */
char *source_file(const char *source_dir, const char *name);

void assert_contains(const char *text, const char *part);
