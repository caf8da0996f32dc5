#include "smd/program/ports.h"

#include "smd/program/refusals.h"
#include "smd/program/wanted.h"
#include "smd/topology/links.h"
#include "smd/topology/observe.h"
#include "smd/topology/reach.h"

void port_fail(struct port *port, const char *what)
{
    port_work(port)->failed_in = view_of(port)->pass;
    seen(port)->marks |= MARK_PORT_INFO;
    device_fail(device_of(port), what);
}

static bool is_current(const struct port *port)
{
    return port->known && !is_marked(port, MARK_PORT_INFO | MARK_PEER) &&
           !device_is_silent(device_of(port));
}

bool port_is_ready(const struct port *port)
{
    const struct device *device = device_of(port);

    if (!is_current(port) || !device_is_known(device) || !device_work(device)->lids.lid ||
        !sweep_of(device)->tenure.sm_lid || port_work(port)->failed_in == device->view->pass)
        return false;
    return port->number == 0 || (port->peer && port->peer->known);
}

static bool has_its_lid(const struct device *device)
{
    return device_work(device)->lids.lid && port_lid(device->end) == device_work(device)->lids.lid;
}

/* Whether the answer was taken. Otherwise a Set may have done anything, and is read back later. */
static bool take(struct port *port, const struct mad_result *result)
{
    if (result->outcome == MAD_ANSWERED)
        observe_port(port, result);
    else
        port_fail(port, "PortInfo");
    return result->outcome == MAD_ANSWERED;
}

static bool is_fresh(const struct port *port)
{
    return seen(port)->read_in == view_of(port)->pass;
}

static void get(struct port *port, answer_handler *handler)
{
    ask_get(port, ATTR_PORT_INFO, port_info_modifier(port), handler);
}

static void set(struct port *port, const uint8_t *data, answer_handler *handler)
{
    round_set(port, ATTR_PORT_INFO, port_info_modifier(port), data, handler);
}

/* A Set that changes nothing. */
static void echo(const struct port *port, uint8_t *data)
{
    memcpy(data, port->info, PORT_INFO_SIZE);
    wanted_to_wire(port, data);
}

static bool parameters_differ(const struct port *port, uint8_t *wanted)
{
    if (!port_is_ready(port))
        return false;

    wanted_port_info(port, wanted);
    uint32_t missing = difference(wanted, port->info, PORT_INFO_SIZE);
    return missing != 0 && missing != port->conceded;
}

static void on_reset(struct port *port, const struct mad_result *result)
{
    /* A reset that we asked for raises no PortStateChange here, and the link is back at once. */
    if (take(port, result) && !link_is_cut_off(port))
        port_want(port, MARK_PORT_INFO);
}

static void reset_link(struct port *port)
{
    uint8_t data[PORT_INFO_SIZE];

    echo(port, data);
    ib_set(data, PI_STATE, PORT_DOWN);
    set(port, data, on_reset);
}

/* IPoIB that is down learns a new prefix from nothing else, and would keep the old one. */
static bool gets_new_prefix(const struct port *end)
{
    return ib_get(end->info, PI_GID_PREFIX) != policy_of(device_of(end))->subnet_prefix;
}

static bool can_reregister(const struct device *device)
{
    return port_capabilities(device->end) & CAP_CLIENT_REREGISTER &&
           !policy_of(device)->no_clients_rereg;
}

/* NULL if only ClientReregister will do. */
static const struct program_hooks *signaller_of(const struct device *device)
{
    FOR_EACH_PROGRAM_HOOK (hooks, sweep_of(device), can_signal)
        if (hooks->can_signal(device))
            return hooks;
    return NULL;
}

static void choose_signal(struct device *device)
{
    if (!device_work(device)->owes_signal || signaller_of(device))
        return;
    device_work(device)->owes_signal = false;
    device->end->owes_reregistration = true;
}

/* Linux on mlx4 and mlx5 does not notice a new MasterSMLID by itself. */
static void note_new_sm(struct port *port, const uint8_t *data)
{
    if (port_is_end(port) && port_state(port) == PORT_ACTIVE &&
        ib_get(data, PI_SM_LID) != ib_get(port->info, PI_SM_LID))
        device_work(device_of(port))->owes_signal = true;
    choose_signal(device_of(port));
}

/* A port that is not yet active has nothing to rejoin, so it is told with the prefix itself. */
static void tell_of_prefix(const struct port *port, uint8_t *data)
{
    if (port_is_end(port) && port_state(port) != PORT_ACTIVE && can_reregister(device_of(port)) &&
        gets_new_prefix(port))
        ib_set(data, PI_CLIENT_REREGISTER, 1);
}

static void configure(struct port *port);

static void on_read_to_configure(struct port *port, const struct mad_result *result)
{
    if (take(port, result))
        configure(port);
}

/* A link is worth more at the speed that it has than out of service. */
static bool retry_without_modes(struct port *port, const struct mad_result *result)
{
    const struct policy *policy = policy_of(device_of(port));

    if (!changes_modes(result->request->data)) {
        refusal_note(port, REFUSED_MODES, false); /* they were not the reason */
        return false;
    }
    if (sweep_of(device_of(port))->round.outdated)
        return false;
    log_limited(&view_of(port)->trouble_log, result->now, LEVEL_WARNING,
                "%s refuses a change of its enabled speeds or widths",
                link_name(policy, port).text);
    refusal_note(port, REFUSED_MODES, true);
    get(port, on_read_to_configure);
    return true;
}

static void on_configured(struct port *port, const struct mad_result *result)
{
    bool was_running = port_state(port) == PORT_ACTIVE;
    uint8_t before[PORT_INFO_SIZE], wanted[PORT_INFO_SIZE];

    if (result->outcome == MAD_REFUSED && retry_without_modes(port, result))
        return;
    memcpy(before, port->info, sizeof(before));
    if (!take(port, result) || !port_is_ready(port) || sweep_of(device_of(port))->round.outdated)
        return;
    if (port_is_end(port) && !has_its_lid(device_of(port))) {
        port_fail(port, "LID");
        return;
    }

    /* The port took the Set, so what still differs is what it cannot keep. Asking again is vain. */
    wanted_port_info(port, wanted);
    uint32_t missing = difference(wanted, port->info, PORT_INFO_SIZE);
    device_of(port)->dirty |= missing != port->conceded;
    port->conceded = missing;
    if (was_running && !is_switch(port) && device_of(port) != view_of(port)->own &&
        (ib_get(before, PI_NEIGHBOR_MTU) != ib_get(port->info, PI_NEIGHBOR_MTU) ||
         ib_get(before, PI_OPERATIONAL_VLS) != ib_get(port->info, PI_OPERATIONAL_VLS)))
        reset_link(port);
}

static void configure(struct port *port)
{
    uint8_t data[PORT_INFO_SIZE];

    if (!parameters_differ(port, data)) {
        if (is_marked(port, MARK_CONFIRM) && !port_is_end(port) && is_current(port))
            get(port, on_read_to_configure);
    } else if (!is_fresh(port)) {
        get(port, on_read_to_configure);
    } else {
        wanted_to_wire(port, data);
        note_new_sm(port, data);
        tell_of_prefix(port, data);
        set(port, data, on_configured);
    }
}

void ports_configure_end(struct device *device)
{
    configure(device->end);
}

void ports_configure_links(struct device *device)
{
    FOR_EACH_PORT (port, device)
        if (!port_is_end(port))
            configure(port);
}

/* Firmware may fail to keep many a field, but a link is broken or unsafe without these. */
static bool lacks_vital_field(const struct port *port)
{
    static const ib_field vital[] = {PI_NEIGHBOR_MTU, PI_OPERATIONAL_VLS, PI_ENFORCE_INBOUND,
                                     PI_ENFORCE_OUTBOUND};
    uint8_t wanted[PORT_INFO_SIZE];

    wanted_port_info(port, wanted);
    for (size_t i = 0; port->peer && i < COUNT_OF(vital); i++)
        if (ib_get(wanted, vital[i]) != ib_get(port->info, vital[i]))
            return true;
    return false;
}

void ports_judge(struct device *device)
{
    FOR_EACH_PORT (port, device)
        if ((port->conceded || port->refused) && port_is_ready(port))
            refusal_note(port, REFUSED_PORT_INFO, port->conceded && lacks_vital_field(port));
}

/* The state that the port should take next, or PORT_NO_CHANGE. */
static enum port_state next_state(const struct port *port)
{
    enum port_state state = port_state(port);
    const struct port *peer = port->peer;

    if (state > PORT_INIT && !peer && !port_is_end(port) && link_is_cut_off(port))
        return is_current(port) ? PORT_DOWN : PORT_NO_CHANGE;
    if (state == PORT_ACTIVE || !port_is_ready(port) || is_base_port0(port) ||
        !has_its_lid(device_of(port)) || link_is_held(port))
        return PORT_NO_CHANGE;
    if (peer && (!port_is_ready(peer) || !has_its_lid(device_of(peer))))
        return PORT_NO_CHANGE;
    if (state == PORT_INIT)
        return PORT_ARMED;
    return state == PORT_ARMED && (!peer || port_state(peer) >= PORT_ARMED) ? PORT_ACTIVE
                                                                            : PORT_NO_CHANGE;
}

bool port_differs(const struct port *port)
{
    uint8_t wanted[PORT_INFO_SIZE];

    return parameters_differ(port, wanted) || next_state(port) != PORT_NO_CHANGE;
}

static void on_read_back(struct port *port, const struct mad_result *result)
{
    enum port_state before = port_state(port);

    if (!take(port, result) || port_state(port) != before)
        return;
    /* The port takes no Set now, so its parameters showed nothing of what it can keep. */
    device_of(port)->dirty |= port->conceded != 0;
    port->conceded = 0;
    port_fail(port, "change of state");
}

/* A transition that is sent twice is refused the second time, so a refusal may be a success. */
static void on_moved(struct port *port, const struct mad_result *result)
{
    if (result->outcome == MAD_REFUSED)
        get(port, on_read_back);
    else
        on_read_back(port, result);
}

static void move(struct port *port, enum port_state state);

static void on_read_to_move(struct port *port, const struct mad_result *result)
{
    if (take(port, result))
        move(port, (enum port_state)port_work(port)->next_state);
}

static void move(struct port *port, enum port_state state)
{
    uint8_t data[PORT_INFO_SIZE];

    if (next_state(port) != state)
        return;
    if (!is_fresh(port)) {
        port_work(port)->next_state = state;
        get(port, on_read_to_move);
    } else if (state == PORT_DOWN) {
        reset_link(port);
    } else {
        echo(port, data);
        ib_set(data, PI_STATE, state);
        port_work(port)->armed_here |= state == PORT_ARMED;
        set(port, data, on_moved);
    }
}

void ports_arm(struct device *device)
{
    FOR_EACH_PORT (port, device)
        move(port, PORT_ARMED);
}

/* A host joins its groups the moment that it is Active, so all between it and us comes first. */
void ports_activate_near(struct device *device)
{
    if (!is_switch(device->end) && device != device->view->own)
        return;
    FOR_EACH_PORT (port, device)
        move(port, link_is_cut_off(port) ? PORT_DOWN : PORT_ACTIVE);
}

void ports_activate_host(struct device *device)
{
    if (!is_switch(device->end))
        move(device->end, PORT_ACTIVE);
}

bool device_needs_pointing(const struct device *device)
{
    const struct port *port = device->end;

    return has_its_lid(device) && (is_switch(port) || port_state(port) == PORT_ACTIVE) &&
           sweep_of(device)->tenure.sm_lid &&
           (is_marked(port, MARK_CONFIRM) || port->owes_reregistration ||
            device_work(device)->owes_signal ||
            ib_get(port->info, PI_SM_LID) != wanted_sm_lid(device));
}

void ports_signal_ended(struct device *device, bool heard)
{
    device_work(device)->owes_signal = false;
    device->dirty = true;
    if (!heard) {
        device->end->owes_reregistration = true;
        ports_point(device);
    }
}

/*
 * The replica's PortInfo is what the port holds, MasterSMLID aside, if no master was writing to it
 * and no link on the way has fallen since. Each switch on the way has shown that in this round.
 */
static bool is_vouched_for(const struct device *device)
{
    const struct sweep *sweep = sweep_of(device);

    if (!takeover_inherits(sweep) || sweep->tenure.doubting || round_is_past_looking(sweep) ||
        sweep->view->news & NEWS_SWITCHES || !device->end->in_service ||
        !is_marked(device->end, MARK_CONFIRM))
        return false;
    for (; device; device = reach_parent(device))
        if (device->failure || device->misses || device->has_change || device_is_troubled(device) ||
            device_work(device)->unsettled)
            return false;
    return true;
}

static bool must_read_to_point(const struct device *device)
{
    const struct port *port = device->end;

    /* A port that is said to point here already may have been pointed elsewhere since. */
    if (ib_get(port->info, PI_SM_LID) != wanted_sm_lid(device) && is_vouched_for(device))
        return false;
    return !is_fresh(port) || is_marked(port, MARK_CONFIRM);
}

/* A zero clears a count of violations, and any other value leaves it. */
static void spare_violation_counts(uint8_t *data)
{
    static const ib_field counts[] = {PI_M_KEY_VIOLATIONS, PI_P_KEY_VIOLATIONS,
                                      PI_Q_KEY_VIOLATIONS};

    for (size_t i = 0; i < COUNT_OF(counts); i++)
        ib_set(data, counts[i], MAX(ib_get(data, counts[i]), 1));
}

static void on_read_to_point(struct port *port, const struct mad_result *result)
{
    if (take(port, result))
        ports_point(device_of(port));
}

static void on_pointed(struct port *port, const struct mad_result *result)
{
    struct device *device = device_of(port);
    struct sm *sm = view_of(port)->sm;

    if (result->outcome == MAD_REFUSED && !is_fresh(port)) {
        get(port, on_read_to_point);
        return;
    }
    if (!take(port, result))
        return;
    if (ib_get(result->request->data, PI_CLIENT_REREGISTER)) {
        device_work(device)->owes_signal = false;
        sm->needs_step = true;
        FOR_EACH_PROGRAM_HOOK (hooks, sm->sweep, told_to_reregister)
            hooks->told_to_reregister(sm, port->guid);
    }
    device->dirty |= port->owes_reregistration;
    port->owes_reregistration = false;
    if (device_work(device)->owes_signal && signaller_of(device) &&
        ib_get(port->info, PI_SM_LID) == ib_get(result->request->data, PI_SM_LID))
        signaller_of(device)->send_signal(device);
    else if (device_needs_pointing(device))
        port_fail(port, "MasterSMLID");
}

void ports_point(struct device *device)
{
    struct port *port = device->end;
    uint8_t data[PORT_INFO_SIZE];

    choose_signal(device);
    if (port->owes_reregistration && !can_reregister(device)) {
        port->owes_reregistration = false;
        device->dirty = true;
    }
    if (!device_needs_pointing(device) || !is_current(port))
        return;
    if (must_read_to_point(device)) {
        get(port, on_read_to_point);
        return;
    }
    echo(port, data);
    if (!is_fresh(port))
        spare_violation_counts(data);
    ib_set(data, PI_SM_LID, wanted_sm_lid(device));
    note_new_sm(port, data);
    if (port->owes_reregistration && can_reregister(device)) {
        ib_set(data, PI_CLIENT_REREGISTER, 1);
        FOR_EACH_PROGRAM_HOOK (hooks, sweep_of(device), telling_to_reregister)
            hooks->telling_to_reregister(device->view->sm, port->guid);
    }
    set(port, data, on_pointed);
}

/* Which ports owe a reregistration. */

/* A running port that we did not bring up may hold joins that we do not know of. */
static bool may_hold_unknown_joins(const struct device *device)
{
    const struct port *end = device->end;

    return port_state(end) == PORT_ACTIVE &&
           (!end->in_service || sweep_of(device)->tenure.doubting) &&
           device_work(device)->doubts != sweep_of(device)->tenure.doubts + 1;
}

void reregistration_plan(struct device *device)
{
    struct port *end = device->end;

    if (!end->known || !(port_capabilities(end) & CAP_CLIENT_REREGISTER))
        return;
    if (may_hold_unknown_joins(device)) {
        device_work(device)->doubts = sweep_of(device)->tenure.doubts + 1;
        end->owes_reregistration = device->dirty = true;
    }
    if (device_work(device)->unsettled && port_state(end) == PORT_ACTIVE && gets_new_prefix(end))
        end->owes_reregistration = device->dirty = true;
    FOR_EACH_PROGRAM_HOOK (hooks, sweep_of(device), needs_reregistration)
        if (hooks->needs_reregistration(device))
            end->owes_reregistration = device->dirty = true;
}

/* Only this master knows what the port has renewed, so a successor would have to ask again. */
bool reregistration_is_unfinished(const struct device *device)
{
    FOR_EACH_PROGRAM_HOOK (hooks, sweep_of(device), is_renewing)
        if (hooks->is_renewing(device->view->sm, device->end->guid))
            return true;
    return device->end->owes_reregistration || device_work(device)->owes_signal;
}

void reregistration_is_done(struct sweep *sweep, uint64_t port_guid)
{
    const struct port *published = topology_port(sweep->fabric->topology, port_guid);
    const struct port *port = topology_port(sweep->view->topology, port_guid);

    if (!port || !published || !published->owes_reregistration || port->owes_reregistration)
        return;
    device_of(port)->dirty = true;
    device_want(device_of(port), 0);
}
