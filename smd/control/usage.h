/* A command's usage, read as the grammar of its arguments. */
#pragma once

#include "base/base.h"

#define PARAMETERS_MAX 12
#define PARAMETER_NAME_SIZE 32

struct parameter {
    char name[PARAMETER_NAME_SIZE];  /* in lower case, without dashes */
    char shown[PARAMETER_NAME_SIZE]; /* as in the usage */
    bool option;
    bool takes_value;
    bool required;
    bool repeats; /* it takes all further operands, as an array */
};

struct grammar {
    struct parameter list[PARAMETERS_MAX];
    size_t count;
};

/* A term is "NAME", "NAME...", "[NAME]", "[--name]" or "[--name VALUE]". */
struct grammar read_grammar(const char *usage);
