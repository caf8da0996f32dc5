/* MTUs and rates, written as the specification's codes or in real units. */
#pragma once

#include "smd/config/reader.h"

/* A code, or real units: 4096 or 4K, and 100G. Each gives the code. */
bool read_mtu(struct reader *reader, const char *what, const char *text, uint8_t *code);
bool read_rate(struct reader *reader, const char *what, const char *text, uint8_t *code);
