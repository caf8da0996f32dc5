/* Takes a round through its phases, a slice at a time. */
#pragma once

#include "smd/program/state.h"

void round_start(struct sweep *sweep);
/* Goes on from a survey that has only just finished. */
void round_resume_survey(struct sweep *sweep);
/* Returns whether it stopped only to let others run. */
bool round_step(struct sweep *sweep);
