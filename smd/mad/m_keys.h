/* A port that missed a change of M_Key still has an earlier one, so a Get is offered each. */
#pragma once

#include "smd/core/fabric.h"
#include "smd/mad/request.h"

/* Returns whether the request now has another key, and must be sent again. */
bool m_keys_fall_back(const struct fabric *fabric, struct mad_request *request,
                      const struct mad_result *result);
