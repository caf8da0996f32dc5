#include "smd/topology/traps.h"

#include "smd/topology/ask.h"
#include "smd/topology/look.h"

static void repress(struct view *view, const struct mad_in *trap, const struct device *source)
{
    _Alignas(8) uint8_t mad[MAD_SIZE];
    struct mad_address to = trap->from;

    memcpy(mad, trap->data, MAD_SIZE);
    ib_set(mad, MAD_METHOD, METHOD_TRAP_REPRESS);
    ib_set(mad, SMP_M_KEY, ask_key(view, source));
    if (to.lid == 0 && source)
        to.lid = port_lid(source->end);
    view->sm->sender.send(view->sm->sender.context, &to, mad, MAD_SIZE, 0);
}

/* LID 0 is the local port. */
static struct device *device_at(const struct view *view, uint16_t lid)
{
    if (lid == 0)
        return view->own;

    const struct port *published = topology_port_by_lid(view->fabric->topology, lid);
    const struct port *port = published ? topology_port(view->topology, published->guid) : NULL;
    return port ? device_of(port) : NULL;
}

static const char *const complaints[] = {
    [TRAP_LINK_INTEGRITY] = "too many link errors",
    [TRAP_BUFFER_OVERRUN] = "too many buffer overruns",
    [TRAP_FLOW_CONTROL] = "a flow control timeout",
    [TRAP_BAD_M_KEY] = "a wrong M_Key",
    [TRAP_BAD_P_KEY] = "a wrong P_Key",
    [TRAP_BAD_Q_KEY] = "a wrong Q_Key",
    [TRAP_BAD_SWITCH_P_KEY] = "a wrong P_Key",
};

static void log_complaint(struct device *source, unsigned number, const uint8_t *notice)
{
    struct view *view = source->view;
    const struct port *port = source->end;
    uint64_t named = ib_get(notice, NOTICE_PORT);

    if (number <= TRAP_FLOW_CONTROL && is_switch(port) && named <= port->node->port_count)
        port += named;
    log_limited(&view->trap_log, view->now, LEVEL_WARNING, "%s reports %s (trap %u)",
                link_name(policy_of(source), port).text, complaints[number], number);
}

/* A switch's port 0 also speaks for changes to the enabled modes of its other ports. */
static void on_local_change(struct device *source, const uint8_t *notice)
{
    bool has_flags = ib_get(notice, NOTICE_144_OTHER);

    seen(source->end)->marks |= MARK_PORT_INFO;
    device_want(source, has_flags ? LOOK_DESCRIPTION | LOOK_PORTS : 0);
    /* An SM says so when its priority changes, or when it wants the master's attention. */
    if (ib_get(notice, NOTICE_144_CAPABILITIES) & CAP_IS_SM)
        source->view->news |= NEWS_MANAGERS;
}

static void act_on(struct view *view, struct device *source, const uint8_t *notice)
{
    unsigned number = (unsigned)ib_get(notice, NOTICE_NUMBER);

    if (!source) {
        /* The sender is none that we know, so some switch has a new link. */
        view->news |= NEWS_STRANGER;
    } else if (number < COUNT_OF(complaints) && complaints[number]) {
        log_complaint(source, number, notice);
    } else if (number == TRAP_LOCAL_CHANGE) {
        on_local_change(source, notice);
    } else if (number == TRAP_SYSTEM_GUID) {
        device_want(source, LOOK_DESCRIPTION);
    } else if (number == TRAP_LINK_STATE && view->fabric->policy->sweep_on_trap) {
        /* The link may be on our way to the switch, and the switch before it would know. */
        device_want(source, LOOK_PORTS);
        look_at_ancestors(source, LOOK_CHECK, 0);
    }
}

struct device *trap_receive(struct view *view, const struct mad_in *mad)
{
    const uint8_t *notice = mad->data + SMP_DATA_OFFSET;
    struct device *source = device_at(view, mad->from.lid);

    repress(view, mad, source);
    if (ib_get(notice, NOTICE_IS_GENERIC))
        act_on(view, source, notice);
    return source;
}
