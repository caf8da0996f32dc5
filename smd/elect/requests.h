/* Answers SMInfo Gets, and obeys Sets. */
#pragma once

#include "smd/ib/mad.h"

struct elect;

void elect_on_request(struct elect *elect, usec_t now, const struct mad_in *mad);
