/* What the parts of the model share. */
#pragma once

#include "tests/model/driver.h"

#define MAD_TID_AGENT IB_FIELD(64, 32)

struct model_port_timers {
    struct fake_timer training;
    struct fake_timer flap;
    unsigned flaps_left;
    usec_t flap_interval;
    struct fake_timer trap;
    uint32_t trap_serial;
    uint8_t notice[SMP_DATA_SIZE];
    usec_t m_key_expiry; /* 0 while the lease is not running */
};

struct model_agent {
    struct model_port *port;
    uint32_t serial;
    bool is_sm;
    model_receiver *receive;
    void (*notify)(void *context, enum model_port_event event);
    void *context;
    const struct model_port *last_sender;
    struct model_packet *pending;
    struct model_agent *next;
};

/* A MAD on its way, or the kernel's note of a request that awaits an answer. */
struct model_packet {
    struct fake_timer timer;
    struct model_port *origin;
    struct model_port *arrival; /* the physical port that it comes in by */
    struct model_agent *agent;
    struct mad_address from;
    uint32_t qp; /* that a request for counters was sent to */
    usec_t sent_at;
    struct model_packet *prev, *next;
    struct model_packet *next_allocated;
    size_t size;
    uint8_t *data;
    _Alignas(8) uint8_t small[MAD_SIZE];
};

/* model.c */
PRINTF_LIKE(2, 3) uint16_t model_violation(const struct model_node *node, const char *format, ...);
bool model_chance(struct model *model, unsigned percent);
struct model_port_timers *model_port_timers(struct model_port *port);
void model_node_forget(struct model_node *node);

/* inspect.c */
bool model_port_is_end(const struct model_port *port);
bool model_port_is_linked(const struct model_port *port);
bool model_port_owns_lid(const struct model_port *port, uint16_t lid);
bool model_port_has(const struct model_port *port, uint32_t capability);
unsigned model_port_pkey_capacity(const struct model_port *port);
unsigned model_node_positions(const struct model_node *node);

/* link.c */
void model_link_choose_mode(struct model_port *port);
void model_link_reset(struct model_port *port);
void model_link_retrain(struct model_port *port, enum physical_state state);
void model_link_trained(void *context);
void model_link_flap(void *context);

/* trap.c */
void model_trap_link_state(struct model_node *node);
void model_trap_capabilities(struct model_port *port);
void model_trap_bad_m_key(struct model_port *port);
void model_trap_repeat(void *context);
void model_trap_repress(struct model_port *port, const uint8_t *mad);

/* wire.c */
struct model_packet *model_packet_new(struct model *model, const uint8_t *mad, size_t size);
void model_packet_free(struct model *model, struct model_packet *packet);
/* The port at the far end of `node`'s exit, if the link is at least in state `least`. */
struct model_port *model_cross(const struct model_node *node, unsigned exit, enum port_state least);
/* Takes the packet, and delivers or loses it. */
void model_wire_send(struct model_port *from, const struct mad_address *to,
                     struct model_packet *packet);
void model_wire_answer(const struct model_packet *request, uint16_t status);

/* kernel.c */
void kernel_receive(const struct model_packet *packet);
void kernel_notify(const struct model_port *port, enum model_port_event event);

/* pma.c */
bool pma_is_asked(const uint8_t *mad);
/* Turns a request into its answer. False if there is none. */
bool pma_answer(struct model_port *end, uint32_t qp, uint8_t *mad);
/* Has the agent serve the packet when that arrives. Returns how much later that is to be. */
usec_t pma_take(struct model_packet *packet, const struct mad_address *to);

/* driver.c */
void driver_receive(const struct model_port *port, const struct model_packet *packet);

/* An SMP at a device: `data` is read for a Set, and always filled with the answer. */
struct access {
    struct model_port *entry;
    bool set;
    bool hide_m_key;
    uint32_t modifier;
    uint8_t *data;
};

/* firmware.c, port_info.c and tables.c. They return the MAD status. */
void firmware_serve(struct model_packet *packet, bool answer);
struct model_port *access_port(const struct access *access, uint32_t number);
uint16_t firmware_port_info(const struct access *access);
uint16_t firmware_vendor_port_info(const struct access *access);
uint16_t firmware_lft(const struct access *access);
uint16_t firmware_mft(const struct access *access);
uint16_t firmware_pkeys(const struct access *access);
uint16_t firmware_guids(const struct access *access);
uint16_t firmware_sl_to_vl(const struct access *access);
uint16_t firmware_vl_arbitration(const struct access *access);

/* vports.c. All but the first are for a port that has `virtualization`. */
uint16_t firmware_vports(const struct access *access, uint16_t attribute);
/* Brings the virtual ports' states and LIDs into line with the physical port. */
void vports_follow(const struct model_port *port);
void vports_forget(struct model_port *port);
void vports_free(struct model_port *port);
bool vports_take_lid(const struct model_port *port, uint16_t lid);
/* The virtual port that takes such a packet, or else the physical one; or NULL. */
struct model_port *vports_addressee(struct model_port *port, const struct mad_address *to);
