/* Speaks to the kernel's rdma_cm directly, since librdmacm wants a device with user-space verbs. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <rdma/rdma_user_cm.h>
#include <unistd.h>

#include "tests/linux/probe/probe.h"

#define INTERVAL (25 * MSEC)
#define TIMEOUT_MS 2000 /* as in librdmacm's examples */

/* Of the kernel's enum rdma_cm_event_type, which no header for user space has. */
enum {
    ADDRESS_RESOLVED = 0,
    ROUTE_RESOLVED = 2,
    MULTICAST_JOINED = 12,
};

static int channel;

/* Returns 0, or a negative errno as events do. */
static int call(uint32_t command, const void *body, size_t size, size_t answer_size)
{
    struct {
        struct rdma_ucm_cmd_hdr header;
        uint8_t body[512];
    } message = {.header = {command, size, answer_size}};

    memcpy(message.body, body, size);
    return write(channel, &message, sizeof(message.header) + size) < 0 ? -errno : 0;
}

static void open_channel(void)
{
    channel = open("/dev/infiniband/rdma_cm", O_RDWR | O_NONBLOCK);
    if (channel < 0)
        err(1, "/dev/infiniband/rdma_cm");
}

static bool next_event(struct rdma_ucm_event_resp *event)
{
    struct rdma_ucm_get_event request = {.response = (uintptr_t)event};

    return call(RDMA_USER_CM_CMD_GET_EVENT, &request, sizeof(request), sizeof(*event)) == 0;
}

static void destroy(uint32_t id)
{
    struct rdma_ucm_destroy_id_resp answer;
    struct rdma_ucm_destroy_id request = {.response = (uintptr_t)&answer, .id = id};

    call(RDMA_USER_CM_CMD_DESTROY_ID, &request, sizeof(request), sizeof(answer));
}

static void resolve_address(uint64_t number, enum rdma_ucm_port_space space,
                            struct sockaddr_in from, struct sockaddr_in to)
{
    struct rdma_ucm_create_id_resp made = {0};
    struct rdma_ucm_create_id create = {.uid = number, .response = (uintptr_t)&made, .ps = space};

    if (call(RDMA_USER_CM_CMD_CREATE_ID, &create, sizeof(create), sizeof(made)))
        err(1, "creating an rdma_cm id");
    report("asked", number, 0);

    struct rdma_ucm_resolve_ip resolve = {.id = made.id, .timeout_ms = TIMEOUT_MS};
    memcpy(&resolve.src_addr, &from, sizeof(from));
    memcpy(&resolve.dst_addr, &to, sizeof(to));
    int status = call(RDMA_USER_CM_CMD_RESOLVE_IP, &resolve, sizeof(resolve), 0);
    if (status) {
        report("failed", number, status);
        destroy(made.id);
    }
}

static void advance_route(const struct rdma_ucm_event_resp *event)
{
    struct rdma_ucm_resolve_route request = {.id = event->id, .timeout_ms = TIMEOUT_MS};
    int status = (int)event->status;

    if (event->event == ADDRESS_RESOLVED) {
        status = call(RDMA_USER_CM_CMD_RESOLVE_ROUTE, &request, sizeof(request), 0);
        if (!status)
            return;
    }
    report(event->event == ROUTE_RESOLVED ? "answered" : "failed", event->uid, status);
    destroy(event->id);
}

void probe_routes(struct sockaddr_in from, struct sockaddr_in to)
{
    struct rdma_ucm_event_resp event = {0};
    uint64_t number = 0;

    open_channel();
    for (usec_t due = clock_now();;) {
        if (wait_for(channel, due)) {
            resolve_address(++number, RDMA_PS_TCP, from, to);
            due = clock_now() + INTERVAL;
        }
        while (next_event(&event))
            advance_route(&event);
    }
}

static int join(uint32_t id, struct sockaddr_in group)
{
    struct rdma_ucm_create_id_resp made;
    struct rdma_ucm_join_ip_mcast request = {.response = (uintptr_t)&made, .id = id};

    memcpy(&request.addr, &group, sizeof(group));
    return call(RDMA_USER_CM_CMD_JOIN_IP_MCAST, &request, sizeof(request), sizeof(made));
}

void probe_multicast(struct sockaddr_in from, struct sockaddr_in group)
{
    struct rdma_ucm_event_resp event = {0};

    open_channel();
    resolve_address(1, RDMA_PS_UDP, from, group);
    for (;;) {
        wait_for(channel, NEVER);
        while (next_event(&event)) {
            int status =
                event.event == ADDRESS_RESOLVED ? join(event.id, group) : (int)event.status;

            if (status || event.event == MULTICAST_JOINED)
                report(status ? "failed" : "answered", 1, status);
        }
    }
}
