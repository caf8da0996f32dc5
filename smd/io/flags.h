/* smd's command line, which takes all of OpenSM's flags. */
#pragma once

#include "smd/config/config.h"

#define FLAG_OVERRIDES_MAX 96

/* It points into itself and into argv, so it stays where flags_parse found it. */
struct flags {
    char **argv;
    struct config_request request;
    struct config_override overrides[FLAG_OVERRIDES_MAX];
    char numbers[FLAG_OVERRIDES_MAX][32]; /* for values that were typed without their 0x */
    char host_name[256];
    const char *create_config;
    bool verbose;
    bool once;
    bool trial;
    bool json;
    bool help;
    bool version;
};

bool flags_parse(struct flags *flags, int argc, char **argv, struct error *error);
void flags_print_help(FILE *out);
