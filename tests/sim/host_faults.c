/* What hosts ask for, and what they forget. */
#include "tests/model/vports.h"
#include "tests/sim/faults.h"

/* What a host has left it never takes up again: its own late leave could undo that, on any SA. */
void make_request(struct testbed *bed, uint64_t *dice)
{
    struct host *host = any_host(bed, dice);
    unsigned number = 1 + roll(dice, HOST_GROUPS_MAX - 1), kind = roll(dice, 8);
    bool sends = host->groups[number].wanted && host->groups[number].send_only;

    if (kind < 3 && !host->groups[number].left && !sends)
        host_join(host, number);
    else if (kind == 3 && host->groups[number].wanted)
        host_leave(host, number);
    else if ((kind == 4 || kind == 5) && !host->services[number].left)
        host_register(host, number);
    else if (kind == 6 && host->services[number].wanted)
        host_unregister(host, number);
    else
        host_query_path(host, any_host(bed, dice)->port);
}

/* Such a membership is not renewed at the next reregistration, and no leave ends it. */
static void send_to_group(struct testbed *bed, uint64_t *dice)
{
    struct host *host = any_host(bed, dice);
    unsigned number = 1 + roll(dice, HOST_GROUPS_MAX - 1);

    if (host->groups[number].wanted || host->groups[number].left)
        return;
    testbed_note(bed, "%s sends to group %u", host->port->node->description, number);
    host_send_to(host, number);
}

/* The next fault comes at about the time when what was not renewed ends. */
static void let_renewals_run_out(struct testbed *bed, uint64_t *dice)
{
    testbed_run(bed, 43 * SECOND + (usec_t)roll(dice, 4 * SECOND));
}

static void restart_guest(struct testbed *bed, uint64_t *dice)
{
    struct model_vport *vport = (struct model_vport *)any_host(bed, dice)->port;

    if (!vport->port.physical)
        return;
    testbed_note(bed, "virtual port %u of %s restarts", vport->index,
                 vport->port.node->description);
    model_plug_vport(vport, false);
    testbed_run(bed, (usec_t)roll(dice, SECOND) >> roll(dice, 14));
    model_plug_vport(vport, true);
}

const struct fault host_faults[] = {
    {4, restart_guest},
    {4, send_to_group},
    {1, let_renewals_run_out},
    {0},
};
