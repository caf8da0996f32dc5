/* The two kinds of file that hold a plan. */
#pragma once

#include "smd/features/cabling/plan.h"

/* What ibnetdiscover or `smctl topology` prints, or what ibsim loads. */
bool plan_is_ibnetdiscover(const char *text);
bool plan_read_ibnetdiscover(struct cable_plan *plan, const char *text, struct error *error);

/* A spreadsheet with a row for each cable. */
bool plan_read_csv(struct cable_plan *plan, const char *text, struct error *error);
