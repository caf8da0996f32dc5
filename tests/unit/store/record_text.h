/* A stored record as text, field by field, so that a change in what its bytes mean shows. */
#pragma once

#include <stdio.h>

#include "base/base.h"

void describe_record(FILE *out, struct bytes key, struct bytes value);
