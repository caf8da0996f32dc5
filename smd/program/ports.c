/*
 * Writes PortInfo. A Set writes every field, so each is built on an answer of this same round.
 * Parameters come first, then Armed, then Active, then the SM's LID for hosts that were running.
 */
#include "smd/program/internal.h"

void port_fail(struct notes *notes, const char *what)
{
    notes->failed_in = notes->device->sweep->round.number;
    notes->stale = true;
    device_fail(notes->device, what);
}

static bool is_current(const struct port *port)
{
    const struct notes *notes = notes_of(port);

    return port->known && !notes->stale && !notes->unprobed && !device_is_silent(notes->device);
}

bool port_is_ready(const struct port *port)
{
    const struct device *device = device_of(port);

    if (!is_current(port) || !device_is_known(device) || !device->lids.lid ||
        !device->sweep->sm_lid || notes_of(port)->failed_in == device->sweep->round.number)
        return false;
    return port->number == 0 || (port->peer && port->peer->known);
}

static bool has_its_lid(const struct device *device)
{
    return device->lids.lid && port_lid(device->end) == device->lids.lid;
}

/* Whether the answer was taken. Otherwise a Set may have done anything, and is read back later. */
static bool take(struct notes *notes, const struct mad_result *result)
{
    if (result->outcome == MAD_ANSWERED)
        observe_port(notes, result);
    else
        port_fail(notes, "PortInfo");
    return result->outcome == MAD_ANSWERED;
}

static bool is_fresh(const struct notes *notes)
{
    return notes->read_in == notes->device->sweep->round.number;
}

static void get(struct notes *notes, answer_handler *handler)
{
    ask_get(notes, ATTR_PORT_INFO, port_info_modifier(notes->port), handler);
}

static void set(struct notes *notes, const uint8_t *data, answer_handler *handler)
{
    ask_set(notes, ATTR_PORT_INFO, port_info_modifier(notes->port), data, handler);
}

/* A Set that changes nothing. */
static void echo(const struct port *port, uint8_t *data)
{
    memcpy(data, port->info, PORT_INFO_SIZE);
    wanted_to_wire(port, data);
}

static uint32_t shortfall(const struct port *port, uint8_t *wanted)
{
    wanted_port_info(port, wanted);
    return difference(wanted, port->info, PORT_INFO_SIZE);
}

static bool parameters_differ(const struct port *port, uint8_t *wanted)
{
    if (!port_is_ready(port))
        return false;

    uint32_t missing = shortfall(port, wanted);
    return missing != 0 && missing != port->conceded;
}

static void on_reset(struct notes *notes, const struct mad_result *result)
{
    /* A reset that we asked for raises no PortStateChange here, and the link is back at once. */
    if (take(notes, result) && !link_is_cut_off(notes->port)) {
        notes->stale = true;
        device_want(notes->device, 0);
    }
}

static void reset_link(struct notes *notes)
{
    uint8_t data[PORT_INFO_SIZE];

    echo(notes->port, data);
    ib_set(data, PI_STATE, PORT_DOWN);
    set(notes, data, on_reset);
}

static void configure(struct notes *notes);

static void on_read_to_configure(struct notes *notes, const struct mad_result *result)
{
    if (take(notes, result))
        configure(notes);
}

/* A link is worth more at the speed that it has than out of service. */
static bool retry_without_modes(struct notes *notes, const struct mad_result *result)
{
    const struct policy *policy = policy_of(notes->device);

    if (!changes_modes(result->request->data)) {
        notes->refused_modes = 0; /* they were not the reason */
        return false;
    }
    if (notes->device->sweep->round.outdated)
        return false;
    log_limited(&notes->device->sweep->trouble_log, result->now, LEVEL_WARNING,
                "%s refuses a change of its enabled speeds or widths",
                link_name(policy, notes->port).text);
    notes->refused_modes = wanted_modes(policy);
    get(notes, on_read_to_configure);
    return true;
}

static void on_configured(struct notes *notes, const struct mad_result *result)
{
    struct port *port = notes->port;
    bool was_running = port_state(port) == PORT_ACTIVE;
    uint8_t before[PORT_INFO_SIZE], wanted[PORT_INFO_SIZE];

    if (result->outcome == MAD_REFUSED && retry_without_modes(notes, result))
        return;
    memcpy(before, port->info, sizeof(before));
    if (!take(notes, result) || !port_is_ready(port) || notes->device->sweep->round.outdated)
        return;
    if (port_is_end(port) && !has_its_lid(notes->device)) {
        port_fail(notes, "its LID");
        return;
    }

    /* It accepted the Set, so what still differs is what it cannot keep. Asking again is vain. */
    uint32_t missing = shortfall(port, wanted);
    notes->device->dirty |= missing != port->conceded;
    port->conceded = missing;
    if (was_running && !is_switch(port) && notes->device != notes->device->sweep->own &&
        (ib_get(before, PI_NEIGHBOR_MTU) != ib_get(port->info, PI_NEIGHBOR_MTU) ||
         ib_get(before, PI_OPERATIONAL_VLS) != ib_get(port->info, PI_OPERATIONAL_VLS)))
        reset_link(notes);
}

static bool can_reregister(const struct device *device)
{
    return port_capabilities(device->end) & CAP_CLIENT_REREGISTER &&
           !policy_of(device)->no_clients_rereg;
}

/* Linux on mlx4 and mlx5 notices a new SM only when it is told to reregister. */
static void note_new_sm(struct port *port, const uint8_t *data)
{
    if (port_is_end(port) && port_state(port) == PORT_ACTIVE &&
        ib_get(data, PI_SM_LID) != ib_get(port->info, PI_SM_LID))
        port->owes_reregistration = true;
}

/* A port that is not yet active has nothing to rejoin, so it is told with the prefix itself. */
static void tell_of_prefix(const struct port *port, uint8_t *data)
{
    if (port_is_end(port) && port_state(port) != PORT_ACTIVE && can_reregister(device_of(port)) &&
        reregistration_follows_prefix(port))
        ib_set(data, PI_CLIENT_REREGISTER, 1);
}

static void configure(struct notes *notes)
{
    struct port *port = notes->port;
    uint8_t data[PORT_INFO_SIZE];

    if (!parameters_differ(port, data)) {
        if (notes->recheck && !port_is_end(port) && is_current(port))
            get(notes, on_read_to_configure);
    } else if (!is_fresh(notes)) {
        get(notes, on_read_to_configure);
    } else {
        note_new_sm(port, data);
        wanted_to_wire(port, data);
        tell_of_prefix(port, data);
        set(notes, data, on_configured);
    }
}

void ports_configure_end(struct device *device)
{
    configure(notes_of(device->end));
}

void ports_configure_links(struct device *device)
{
    FOR_EACH_PORT (port, device) {
        if (!port_is_end(port))
            configure(notes_of(port));
        fdr10_write(notes_of(port));
    }
}

/* Firmware may fail to keep many a field, but a link does not work, or is not safe, without these.
 */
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
            refusal_note(port, REFUSED_PORT_INFO,
                         port->conceded && lacks_vital_field(port) ? REFUSED_PORT_INFO : 0);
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

static void on_read_back(struct notes *notes, const struct mad_result *result)
{
    enum port_state before = port_state(notes->port);

    if (!take(notes, result) || port_state(notes->port) != before)
        return;
    /* It takes no Set at present, so its parameters showed nothing of what it can keep. */
    notes->device->dirty |= notes->port->conceded != 0;
    notes->port->conceded = 0;
    port_fail(notes, "a change of state");
}

/* A transition that is sent twice is refused the second time, so a refusal may be a success. */
static void on_moved(struct notes *notes, const struct mad_result *result)
{
    if (result->outcome == MAD_REFUSED)
        get(notes, on_read_back);
    else
        on_read_back(notes, result);
}

static void move(struct notes *notes, enum port_state state);

static void on_read_to_move(struct notes *notes, const struct mad_result *result)
{
    if (take(notes, result))
        move(notes, (enum port_state)notes->cursor);
}

static void move(struct notes *notes, enum port_state state)
{
    uint8_t data[PORT_INFO_SIZE];

    if (next_state(notes->port) != state)
        return;
    if (!is_fresh(notes)) {
        notes->cursor = state;
        get(notes, on_read_to_move);
    } else if (state == PORT_DOWN) {
        reset_link(notes);
    } else {
        echo(notes->port, data);
        ib_set(data, PI_STATE, state);
        set(notes, data, on_moved);
    }
}

void ports_arm(struct device *device)
{
    FOR_EACH_PORT (port, device)
        move(notes_of(port), PORT_ARMED);
}

/* A host joins its groups the moment that it is Active, so all between it and us comes first. */
void ports_activate_near(struct device *device)
{
    if (!is_switch(device->end) && device != device->sweep->own)
        return;
    FOR_EACH_PORT (port, device)
        move(notes_of(port), link_is_cut_off(port) ? PORT_DOWN : PORT_ACTIVE);
}

void ports_activate_host(struct device *device)
{
    if (!is_switch(device->end))
        move(notes_of(device->end), PORT_ACTIVE);
}

static bool is_running(const struct device *device)
{
    return has_its_lid(device) &&
           (is_switch(device->end) || port_state(device->end) == PORT_ACTIVE);
}

bool device_needs_pointing(const struct device *device)
{
    const struct port *port = device->end;

    return is_running(device) && device->sweep->sm_lid &&
           (notes_of(port)->recheck || port->owes_reregistration ||
            ib_get(port->info, PI_SM_LID) != device->sweep->sm_lid);
}

static void on_pointed(struct notes *notes, const struct mad_result *result)
{
    if (!take(notes, result))
        return;
    if (ib_get(result->request->data, PI_CLIENT_REREGISTER))
        reregistration_confirm(notes->device);
    notes->device->dirty |= notes->port->owes_reregistration;
    notes->port->owes_reregistration = false;
    if (device_needs_pointing(notes->device))
        port_fail(notes, "the SM's LID");
}

static void on_read_to_point(struct notes *notes, const struct mad_result *result)
{
    if (take(notes, result))
        ports_point(notes->device);
}

void ports_point(struct device *device)
{
    struct port *port = device->end;
    struct notes *notes = notes_of(port);
    uint8_t data[PORT_INFO_SIZE];

    if (port->owes_reregistration && !can_reregister(device)) {
        port->owes_reregistration = false;
        device->dirty = true;
    }
    if (!device_needs_pointing(device) || !is_current(port))
        return;
    if (!is_fresh(notes) || notes->recheck) {
        get(notes, on_read_to_point);
        return;
    }
    echo(port, data);
    ib_set(data, PI_SM_LID, device->sweep->sm_lid);
    note_new_sm(port, data);
    ib_set(data, PI_CLIENT_REREGISTER, port->owes_reregistration && can_reregister(device));
    if (ib_get(data, PI_CLIENT_REREGISTER))
        reregistration_begin(device);
    set(notes, data, on_pointed);
}
