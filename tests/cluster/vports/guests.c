#include "tests/cluster/vports/guests.h"

#include "tests/model/build.h"
#include "tests/support/policies.h"

#define MANAGERS 2
#define HOSTS 8

struct testbed *bed;

int guests_set_up(void **state UNUSED)
{
    struct model *model = model_new(1);

    model_build_fat_tree(model, 2, 2, (MANAGERS + HOSTS) / 2);
    bed = testbed_new(model, MANAGERS, "");
    return 0;
}

int guests_stop(void **state UNUSED)
{
    bool sound = !bed->broken && !bed->model->violations;

    testbed_free(bed);
    return sound ? 0 : -1;
}

void calm(void)
{
    testbed_run(bed, 1500 * MSEC);
    assert_settles(bed);
    assert_within(bed, TESTBED_PATIENCE, !testbed_master(bed)->status.busy);
}

void start(const char *settings, const char *partitions)
{
    for (size_t i = 0; i < MANAGERS; i++) {
        policy_free(bed->machines[i].policy);
        bed->machines[i].policy = policy_from_text(settings, partitions, NULL);
    }
    testbed_start_all(bed);
    assert_settles(bed);
    calm();
}

void apply(const char *settings, const char *partitions)
{
    struct policy *policy = policy_from_text(settings, partitions, NULL);

    assert_true(fabric_policy_replace(manager_fabric(machine_enter(testbed_master(bed))), policy));
    policy_free(policy);
    calm();
}

void fail_over(void)
{
    struct machine *former = testbed_master(bed);

    machine_kill(former);
    assert_within(bed, TESTBED_PATIENCE, testbed_master(bed));
    assert_false(testbed_master(bed)->status.in_doubt);
    machine_start(former);
    calm();
}

struct model_port *host(size_t n)
{
    return model_host_port(bed->model, MANAGERS + n);
}

struct fabric *master_fabric(void)
{
    return machine_fabric(testbed_master(bed));
}

bool alarm_says(const char *kind, const char *text)
{
    const struct alarms *alarms = &master_fabric()->alarms;

    for (size_t i = 0; i < alarms->count; i++)
        if (strcmp(alarms->list[i].kind, kind) == 0 && strstr(alarms->list[i].text, text))
            return true;
    return false;
}

bool is_served(const struct model_vport *vport)
{
    for (size_t i = 0; i < HOSTS; i++)
        if (model_state(host(i)) == PORT_ACTIVE &&
            model_trace(host(i), model_lid(&vport->port)) != vport->port.physical)
            return false;
    return model_state(&vport->port) == PORT_ACTIVE;
}

bool holds_pkey(const struct model_port *port, uint16_t pkey)
{
    for (unsigned i = 0; i < 128; i++)
        if (model_pkey(port, i) == pkey)
            return true;
    return false;
}
