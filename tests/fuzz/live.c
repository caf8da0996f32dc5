#include "tests/fuzz/live.h"

#include "tests/model/build.h"
#include "tests/model/vports.h"
#include "tests/support/verdict.h"

#define INPUTS_PER_CLUSTER 500
#define EDIT_SIZE 4

struct edits {
    bool mads;
    const uint8_t *next;
    size_t size;
    unsigned passed;
};

struct testbed *live_new(size_t machines)
{
    struct model *model = model_new(1);

    model_build_fat_tree(model, 1, 2, 2);
    model_node_support(model_switch(model, 0), (struct link_mode){SPEED_XDR, 4});
    model_node_support(model_switch(model, 1), (struct link_mode){SPEED_FDR10, 4});
    struct testbed *bed = testbed_new(model, machines, "qos TRUE\nvirt_enabled 2\n");
    testbed_add_host(bed, &model_add_vport(bed->hosts[0]->port, 1, 0x5001)->port);
    testbed_start_all(bed);
    for (size_t i = 0; i < bed->host_count; i++) {
        host_join(bed->hosts[i], 1);
        host_register(bed->hosts[i], 1);
        host_subscribe(bed->hosts[i]);
    }
    return bed;
}

struct testbed *live_shared(void)
{
    static struct testbed *bed;
    static unsigned inputs;
    struct error why;

    if (inputs++ % INPUTS_PER_CLUSTER == 0) {
        if (bed)
            testbed_free(bed);
        bed = live_new(2);
        bool settled = testbed_settle(bed, 60 * SECOND, &why);
        assert(settled);
    }
    return bed;
}

void live_run(struct testbed *bed, usec_t duration)
{
    model_run_for(bed->model, duration);
}

static void strike(struct testbed *bed, bool is_mad, uint8_t *data, size_t size)
{
    struct edits *edits = bed->context;

    if (is_mad != edits->mads || !size)
        return;
    for (; edits->size >= EDIT_SIZE && edits->passed >= edits->next[0]; edits->size -= EDIT_SIZE) {
        /* Beyond its first half an SMP holds only its route. */
        data[ib_get(edits->next, IB_FIELD(8, 16)) % (is_mad ? MAD_SIZE / 2 : size)] ^=
            edits->next[3];
        edits->next += EDIT_SIZE;
        edits->passed = 0;
    }
    edits->passed++;
}

void live_tamper(bool mads, const uint8_t *data, size_t size)
{
    struct testbed *bed = live_new(2);

    bed->context = &(struct edits){mads, data, size, 0};
    bed->tamper = strike;
    live_run(bed, SECOND);
    machine_kill(bed->machines);
    live_run(bed, 200 * MSEC);
    machine_start(bed->machines);
    live_run(bed, 500 * MSEC);
    testbed_free(bed);
}
