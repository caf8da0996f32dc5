/* Commands for tenants on the SA's test cluster, and what its ports then hold. */
#pragma once

#include "smd/control/json.h"
#include "tests/cluster/sa/sa_cluster.h"
#include "tests/support/errands.h"

#define TENANT_TEST(function) cmocka_unit_test_teardown(function, tenants_stop)
#define CLOSED "Default=0x7fff, ipoib: ALL=limited;"
#define BLUE 0x10
#define GUID "'" GUID_FORMAT "'"

extern struct errand errand; /* the latest */

/* Runs a command to its end. The first fails the test unless it succeeds, and gives the result. */
#define succeed_at(machine, ...) (errand_start(&errand, machine, __VA_ARGS__), errand_result())
#define succeed(...) succeed_at(sa_cluster_standby(), __VA_ARGS__)
#define assert_refused(why, ...)                                                                   \
    (errand_start(&errand, sa_cluster_standby(), __VA_ARGS__), errand_refusal(why))
json_t *errand_result(void);
void errand_refusal(const char *why);

/* With the default partition closed, and blue created. */
void tenants_start(struct model *model, const char *settings, const char *qos);
int tenants_stop(void **state);

uint64_t guid_of(size_t host);
json_t *add_to_blue(size_t host, const char *flags);
json_t *remove_from_blue(size_t host);

/* The entry for that partition in the model's port, or 0. */
uint16_t entry_at(const struct model_port *port, uint16_t pkey);
/* The host's. Fails the test if the switch port's differs. */
uint16_t entry_of(size_t host, uint16_t pkey);

/* Whether the member of the latest result, as JSON, holds the text. */
bool result_says(const char *member, const char *text);
