/* Finds what answers each method and attribute, among the records that features declare. */
#pragma once

#include "smd/sa/query.h"

/* If the SA has no such attribute, the result has no size and no handler. */
const struct sa_record *sa_record_of(uint16_t attribute);

/* Checks the request's form, and calls its handler. */
uint16_t query_dispatch(struct query *query);
