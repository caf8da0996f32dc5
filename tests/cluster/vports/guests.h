/* Two managers and eight hosts on the strict model, to which tests add virtual ports. */
#pragma once

#include "smd/features/vports/vports.h"
#include "tests/model/vports.h"
#include "tests/support/expect.h"

#define GUESTS_TEST(function) cmocka_unit_test_setup_teardown(function, guests_set_up, guests_stop)
#define GUEST(n) (UINT64_C(0x5000) + (n))
#define ON "virt_enabled 2\n"

extern struct testbed *bed;

/* Makes the testbed, and starts nothing. */
int guests_set_up(void **state);
int guests_stop(void **state);

/* Each runs until the cluster has settled and is idle. `partitions` may be NULL. */
void start(const char *settings, const char *partitions);
void apply(const char *settings, const char *partitions);
void calm(void);
/* Kills the master, and starts it again once the other leads. */
void fail_over(void);

struct model_port *host(size_t n);
struct fabric *master_fabric(void);
/* Whether an alarm of this kind is raised at the master, and says this. */
bool alarm_says(const char *kind, const char *text);
/* Active, and reached by its LID from every host. */
bool is_served(const struct model_vport *vport);
bool holds_pkey(const struct model_port *port, uint16_t pkey);
