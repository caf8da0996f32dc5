/*
 * Any bytes as a message from a peer, at the master and at the standby. They are also offered after
 * the peer's latest real message: protobuf reads that as one message in which the later fields win,
 * so the input has the right sender, incarnation and epoch unless it says otherwise.
 */
#include "tests/fuzz/live.h"

#define REAL_SIZE_MAX 4096
#define SENDER_AT 4 /* after the version, and the name's tag and length */

static struct {
    uint8_t data[REAL_SIZE_MAX];
    size_t size;
} latest_from[2];

static void overhear(struct testbed *bed UNUSED, bool is_mad, uint8_t *data, size_t size)
{
    if (is_mad || size <= SENDER_AT || size > REAL_SIZE_MAX)
        return;

    unsigned sender = data[SENDER_AT] - 'a';
    assert(sender < COUNT_OF(latest_from));
    memcpy(latest_from[sender].data, data, size);
    latest_from[sender].size = size;
}

static void offer(struct machine *machine, const uint8_t *data, size_t size)
{
    size_t peer = !machine->index, real = latest_from[peer].size;
    uint8_t *joined = xcalloc(1, real + size + 1);

    memcpy(joined, latest_from[peer].data, real);
    memcpy(joined + real, data, size);
    manager_on_peer_message(machine_enter(machine), machine_now(machine), 0,
                            (struct bytes){data, size});
    manager_on_peer_message(machine_enter(machine), machine_now(machine), 1,
                            (struct bytes){joined, real + size});
    free(joined);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct testbed *bed = live_shared();

    bed->tamper = overhear;
    offer(&bed->machines[0], data, size);
    offer(&bed->machines[1], data, size);
    live_run(bed, MSEC);
    return 0;
}
