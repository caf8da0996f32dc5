#include "smd/io/umad/umad.h"

#include <errno.h>
#include <fcntl.h>
#include <infiniband/umad.h>
#include <limits.h>
#include <unistd.h>

#include "base/log.h"

/* Of each class. It bounds how long a flood of SA requests can keep an SMP waiting. */
#define MADS_PER_TURN 128

/* In the order of delivery. */
enum {
    AGENT_DIRECTED,
    AGENT_LID_ROUTED,
    AGENT_SA,
    AGENT_COUNT,
};

static const uint8_t classes[AGENT_COUNT] = {CLASS_SMP_DIRECTED, CLASS_SMP_LID, CLASS_SA};

struct sm_port {
    struct port_choice choice;
    struct agent *agents[AGENT_COUNT];
    int issm;
    bool reads_only;
    struct log_limit send_errors;
};

static bool choose(struct sm_port *port, const struct port_wish *wish, struct error *error)
{
    size_t count;
    struct host_port *ports = host_ports_list(&count);
    bool chosen = host_ports_choose(ports, count, wish, &port->choice, error);

    free(ports);
    return chosen;
}

static bool open_agents(struct sm_port *port, int wake, struct error *error)
{
    for (size_t i = 0; i < AGENT_COUNT; i++) {
        port->agents[i] = agent_open(i == AGENT_SA ? &port->choice.sa : &port->choice.smp,
                                     classes[i], !port->reads_only, wake, error);
        if (!port->agents[i])
            return false;
    }
    return true;
}

static bool claim_issm(struct sm_port *port, struct error *error)
{
    const struct host_port *smp = &port->choice.smp;
    char path[PATH_MAX];

    if (umad_get_issm_path(smp->device, smp->number, path, sizeof(path)) < 0)
        return fail_with(error, "%s port %u has no issm device", smp->device, smp->number);
    port->issm = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
    if (port->issm >= 0)
        return true;
    if (errno == EAGAIN)
        return fail_with(error, "another subnet manager is running on %s port %u", smp->device,
                         smp->number);
    return fail_with(error, "cannot open %s: %s", path, strerror(errno));
}

struct sm_port *sm_port_open(const struct port_wish *wish, enum port_use use, int wake,
                             struct error *error)
{
    struct sm_port *port = xcalloc(1, sizeof(*port));

    port->issm = -1;
    port->reads_only = use == PORT_TO_READ;
    umad_init();
    /* IsSM invites requests, so it is set last and cleared first. */
    if (choose(port, wish, error) && open_agents(port, wake, error) &&
        (port->reads_only || claim_issm(port, error)))
        return port;
    sm_port_close(port);
    return NULL;
}

void sm_port_stop(struct sm_port *port)
{
    if (port->issm >= 0)
        close(port->issm);
    for (size_t i = 0; i < AGENT_COUNT && port->agents[i]; i++)
        agent_stop(port->agents[i]);
    for (size_t i = 0; i < AGENT_COUNT && port->agents[i]; i++)
        agent_join(port->agents[i]);
}

void sm_port_close(struct sm_port *port)
{
    sm_port_stop(port);
    for (size_t i = 0; i < AGENT_COUNT && port->agents[i]; i++)
        agent_close(port->agents[i]);
    free(port);
}

const struct host_port *sm_port_identity(const struct sm_port *port)
{
    return &port->choice.smp;
}

void sm_port_send(struct sm_port *port, const struct mad_address *to, const uint8_t *mad,
                  size_t size, unsigned timeout_ms)
{
    assert(!port->reads_only || ib_get(mad, MAD_METHOD) == METHOD_GET);

    uint8_t class = (uint8_t)ib_get(mad, MAD_CLASS);
    const uint8_t *found = memchr(classes, class, AGENT_COUNT);
    int cause =
        found ? agent_send(port->agents[found - classes], to, mad, size, timeout_ms) : EPROTO;

    /* The kernel refuses a second reply while the first is on its way to a client that repeats. */
    bool routine = cause == EINVAL && (ib_get(mad, MAD_METHOD) & METHOD_RESPONSE);
    if (cause)
        log_limited(&port->send_errors, clock_now(), routine ? LEVEL_DEBUG : LEVEL_WARNING,
                    "cannot send a MAD of class 0x%02x to LID %u: %s", class, to->lid,
                    strerror(cause));
}

bool sm_port_deliver(struct sm_port *port, mad_handler *handle, void *context)
{
    bool more = false;

    for (size_t i = 0; i < AGENT_COUNT; i++)
        more |= agent_deliver(port->agents[i], MADS_PER_TURN, handle, context);
    return more;
}

bool sm_port_rest(struct sm_port *port)
{
    const struct agent *streaming = NULL;

    for (size_t i = 0; i < AGENT_COUNT; i++)
        if (agent_rest(port->agents[i], !streaming))
            streaming = port->agents[i];
    if (streaming)
        agent_linger(streaming);
    return streaming != NULL;
}

bool sm_port_has_failed(const struct sm_port *port, struct error *why)
{
    for (size_t i = 0; i < AGENT_COUNT; i++) {
        int cause = agent_failure(port->agents[i]);

        if (cause) {
            fail_with(why, "%s port %u stopped working (%s); was the device removed or reset?",
                      port->choice.smp.device, port->choice.smp.number, strerror(cause));
            return true;
        }
    }
    return false;
}
