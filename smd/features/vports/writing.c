#include "smd/features/vports/writing.h"

#include "smd/features/partitions/regrant.h"
#include "smd/features/vports/publish.h"
#include "smd/program/hazards.h"
#include "smd/program/ports.h"

/* Whether Armed must come before Active is not published, so both ways are tried. */
static const enum port_state steps[] = {PORT_ACTIVE, PORT_ARMED, PORT_ACTIVE};

/* The port is read again, at once and then at intervals. */
static void fail(struct port *port)
{
    vports_port(port)->current = false;
    device_fail(device_of(port), VPORTS_FAILURE);
}

/* One virtual port's refusal does not hold up the others. Silence ends the port's round. */
static bool may_go_on(struct vports_job *job, const struct mad_result *result)
{
    if (result->outcome != MAD_LOST)
        return true;
    job->check = CHECK_UNANSWERED;
    fail(job->port);
    return false;
}

static uint32_t modifier_of(const struct vports_job *job)
{
    return vport_modifier(job->wanted.items[job->at].index, job->block);
}

/* P_Keys. `found` follows what the virtual ports confirm. */

static size_t encode_block(const struct vport *vport, unsigned block, uint8_t *data)
{
    size_t count = MIN(vport->pkey_count - block * PKEYS_PER_BLOCK, PKEYS_PER_BLOCK);

    memset(data, 0, SMP_DATA_SIZE);
    for (unsigned i = 0; i < count; i++)
        ib_set(data, PKEY_AT(i), vport->pkeys[block * PKEYS_PER_BLOCK + i]);
    return count * sizeof(*vport->pkeys);
}

static void on_pkeys(struct port *port, const struct mad_result *result);

static void write_pkeys(struct vports_job *job)
{
    for (; job->at < job->wanted.count; job->at++, job->block = 0) {
        const struct vport *wanted = &job->wanted.items[job->at];

        for (; wanted->unsettled && job->block * PKEYS_PER_BLOCK < wanted->pkey_count;
             job->block++) {
            uint8_t held[SMP_DATA_SIZE], data[SMP_DATA_SIZE];

            encode_block(&job->found.items[job->at], job->block, held);
            if (memcmp(held, data, encode_block(wanted, job->block, data)) != 0) {
                round_set(job->port, ATTR_VPORT_PKEY_TABLE, modifier_of(job), data, on_pkeys);
                return;
            }
        }
    }
}

static void on_pkeys(struct port *port, const struct mad_result *result)
{
    struct vports_job *job = vports_job(port);
    const struct vport *wanted = &job->wanted.items[job->at];
    unsigned first = job->block * PKEYS_PER_BLOCK;
    uint8_t data[SMP_DATA_SIZE];
    size_t size = encode_block(wanted, job->block++, data);

    if (result->outcome == MAD_ANSWERED && memcmp(result->data, data, size) == 0)
        memcpy(job->found.items[job->at].pkeys + first, wanted->pkeys + first, size);
    if (may_go_on(job, result))
        write_pkeys(job);
}

static void begin_pkeys(struct vports_job *job)
{
    job->at = job->block = 0;
    write_pkeys(job);
}

/* VirtualizationInfo. */

static bool shows_found_states(const struct vports_job *job, const uint8_t *data)
{
    unsigned first = job->block * VPORTS_PER_BLOCK, top = ib_get(job->info, VI_INDEX_TOP);

    for (unsigned i = MAX(first, 1); i < first + VPORTS_PER_BLOCK && i <= top; i++) {
        const struct vport *found = vport_at(&job->found, (uint16_t)i);

        if (MAX(ib_get(data, VPORT_STATE(i)), PORT_DOWN) != (found ? found->state : PORT_DOWN))
            return false;
    }
    return true;
}

/* A virtual port may have changed between its reading and the clearing of VPortStateChange. */
static void on_states(struct port *port, const struct mad_result *result)
{
    struct vports_job *job = vports_job(port);

    if (!may_go_on(job, result))
        return;
    if (result->outcome != MAD_ANSWERED || !shows_found_states(job, result->data))
        vports_want(sweep_of(device_of(port)), port->guid);
    if (++job->block * VPORTS_PER_BLOCK <= ib_get(job->info, VI_INDEX_TOP))
        ask_get(port, ATTR_VPORT_STATE, job->block, on_states);
    else
        begin_pkeys(job);
}

static void on_cleared(struct port *port, const struct mad_result *result)
{
    struct vports_job *job = vports_job(port);

    if (!may_go_on(job, result))
        return;
    /* A port that refuses this is only read more often. */
    if (result->outcome == MAD_ANSWERED &&
        ib_get(result->data, VI_INDEX_TOP) != ib_get(job->info, VI_INDEX_TOP))
        vports_want(sweep_of(device_of(port)), port->guid);
    job->block = 0;
    ask_get(port, ATTR_VPORT_STATE, 0, on_states);
}

/* What Enable uncovers is read and checked in the next round. */
static void on_switched(struct port *port, const struct mad_result *result)
{
    bool enabling = vports_mode(port) == VIRT_ENABLE;

    if (result->outcome != MAD_ANSWERED || ib_get(result->data, VI_ENABLED) != enabling ||
        (enabling && vports_port(port)->just_enabled))
        fail(port);
    else if (enabling)
        vports_want(sweep_of(device_of(port)), port->guid);
    vports_port(port)->just_enabled = enabling;
}

static void write_virtualization(struct vports_job *job)
{
    bool enable = vports_mode(job->port) == VIRT_ENABLE;
    bool clears = enable && ib_get(job->info, VI_ENABLED);
    uint8_t data[SMP_DATA_SIZE];

    memcpy(data, job->info, sizeof(data));
    ib_set(data, VI_ENABLED, enable);
    ib_set(data, VI_CLIENT_REREGISTER, 0);
    ib_set(data, VI_STATE_CHANGE, clears);
    if (enable || !hazard_holds_back(job->port, HAZARD_VIRTUAL_PORTS))
        round_set(job->port, ATTR_VIRTUALIZATION_INFO, 0, data, clears ? on_cleared : on_switched);
}

void vports_write_tables(struct vports_job *job)
{
    if (job->check != CHECK_PASSED || vports_mode(job->port) == VIRT_IGNORE)
        return;
    if (!port_is_ready(job->port) || !may_have_vports(job->port)) {
        job->check = CHECK_UNANSWERED;
        fail(job->port);
    } else if (virtualization_differs(job->port, job->info)) {
        write_virtualization(job);
    } else {
        begin_pkeys(job);
    }
}

/* LIDs and states. */

static void on_vport(struct port *port, const struct mad_result *result);

/* A guest joins its groups the moment that it is Active, so the switch must let it through. */
static bool has_its_pkeys(const struct vports_job *job)
{
    const struct vport *wanted = &job->wanted.items[job->at];

    return port_is_ready(job->port) && port_is_ready(job->port->peer) &&
           !regrant_is_waiting(job->port) &&
           memcmp(wanted->pkeys, job->found.items[job->at].pkeys,
                  wanted->pkey_count * sizeof(*wanted->pkeys)) == 0;
}

static void activate_next(struct vports_job *job)
{
    for (job->block = job->misses = 0; job->at < job->wanted.count; job->at++) {
        struct vport *wanted = &job->wanted.items[job->at];

        if (!wanted->unsettled)
            continue;
        if (!has_its_pkeys(job)) {
            fail(job->port);
        } else if (wanted->refusal) {
            wanted->unsettled = false;
        } else {
            ask_get(job->port, ATTR_VPORT_INFO, modifier_of(job), on_vport);
            return;
        }
    }
}

/* A Set writes every field, so it is built on the answer that has just come. */
static void move(struct vports_job *job, const uint8_t *held)
{
    const struct vport *wanted = &job->wanted.items[job->at];
    const struct policy *policy = policy_of(device_of(job->port));
    enum port_state state = (enum port_state)ib_get(held, VPORT_INFO_STATE);
    enum port_state step = steps[job->misses++];
    uint8_t data[SMP_DATA_SIZE];

    memcpy(data, held, sizeof(data));
    ib_set(data, VPORT_INFO_STATE, step > state ? step : PORT_NO_CHANGE);
    /* IPoIB that is down learns the prefix from nothing else. */
    ib_set(data, VPORT_INFO_CLIENT_REREGISTER,
           policy->subnet_prefix != GID_PREFIX_DEFAULT && !policy->no_clients_rereg);
    if (wanted->needs_lid)
        ib_set(data, VPORT_INFO_LID, wanted->lid);
    round_set(job->port, ATTR_VPORT_INFO, modifier_of(job), data, on_vport);
}

static void on_vport(struct port *port, const struct mad_result *result)
{
    struct vports_job *job = vports_job(port);
    struct vport *wanted = &job->wanted.items[job->at];
    const uint8_t *held = result->data;

    if (!may_go_on(job, result))
        return;
    /* A transition that is sent twice is refused the second time, so a refusal may be a success. */
    if (result->outcome == MAD_REFUSED && result->request->method == METHOD_SET) {
        ask_get(port, ATTR_VPORT_INFO, modifier_of(job), on_vport);
        return;
    }

    bool is_same = result->outcome == MAD_ANSWERED &&
                   ib_get(held, VPORT_INFO_GUID) == wanted->guid &&
                   ib_get(held, VPORT_INFO_NEEDS_LID) == wanted->needs_lid &&
                   ib_get(held, VPORT_INFO_STATE) >= wanted->state;
    if (is_same && ib_get(held, VPORT_INFO_STATE) == PORT_ACTIVE &&
        (!wanted->needs_lid || ib_get(held, VPORT_INFO_LID) == wanted->lid)) {
        wanted->state = PORT_ACTIVE;
        wanted->unsettled = false;
    } else if (is_same && job->misses < COUNT_OF(steps)) {
        move(job, held);
        return;
    } else {
        fail(port);
    }
    job->at++;
    activate_next(job);
}

void vports_activate(struct vports_job *job)
{
    job->at = 0;
    if (job->check == CHECK_PASSED)
        activate_next(job);
}

/* ClientReregister. */

static void end_debt(struct port *port)
{
    vports_port(port)->owes_reregistration = false;
    reregistration_is_done(sweep_of(device_of(port)), port->guid);
}

static void on_told(struct port *port, const struct mad_result *result)
{
    if (result->outcome == MAD_ANSWERED)
        end_debt(port);
    else
        fail(port);
}

static void on_read_to_tell(struct port *port, const struct mad_result *result)
{
    uint8_t data[SMP_DATA_SIZE];

    if (result->outcome != MAD_ANSWERED || !ib_get(result->data, VI_ENABLED)) {
        on_told(port, result);
        return;
    }
    memcpy(data, result->data, sizeof(data));
    ib_set(data, VI_CLIENT_REREGISTER, 1);
    ib_set(data, VI_STATE_CHANGE, 0);
    round_set(port, ATTR_VIRTUALIZATION_INFO, 0, data, on_told);
}

void vports_reregister(struct port *port)
{
    const struct vport_list *recorded = vports_recorded(port);

    if (!vports_port(port)->owes_reregistration || recorded->left_alone)
        return;
    if (recorded->count && !policy_of(device_of(port))->no_clients_rereg)
        ask_get(port, ATTR_VIRTUALIZATION_INFO, 0, on_read_to_tell);
    else
        end_debt(port);
}
