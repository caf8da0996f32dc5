/* smd's command line, which takes all of OpenSM's flags. */
#pragma once

#include <stdio.h>

#include "smd/config/config.h"

#define FLAG_OVERRIDES_MAX 96

/* It points into itself and into argv, so it stays where flags_parse found it. */
struct flags {
    char **argv;
    struct config_request request;
    struct config_override overrides[FLAG_OVERRIDES_MAX];
    char numbers[FLAG_OVERRIDES_MAX][32]; /* for values that were typed without their 0x */
    const char *create_config;
    bool verbose;
    bool once;
    bool trial;
    bool json;
    bool help;
    bool version;
};

/* Leaves the request's host name to the caller. */
bool flags_parse(struct flags *flags, int argc, char **argv, struct error *error);

/* `-g 0` leaves the choice of a port to the operator, unless there is none to make. */
bool flags_ask_for_ports(const struct flags *flags);

enum log_level flags_log_level(const struct flags *flags, const struct config *config);
void flags_print_help(FILE *out);
