/*
 * A master and a standby on the strict model, and clients that send them any SA request. Every
 * read goes to both, and fails the test unless their answers are the same bytes.
 */
#pragma once

#include "smd/features/aliases/sa_records.h"
#include "smd/features/forwarding/sa_records.h"
#include "smd/features/multicast/groups.h"
#include "smd/features/multicast/sa_records.h"
#include "smd/features/partitions/sa_records.h"
#include "smd/features/paths/sa_records.h"
#include "smd/features/qos/sa_records.h"
#include "smd/features/reports/sa_records.h"
#include "smd/features/services/sa_records.h"
#include "smd/sa/dispatch.h"
#include "tests/model/build.h"
#include "tests/support/expect.h"

#define SA_TEST(function) cmocka_unit_test_teardown(function, sa_cluster_stop)

#define SILENCE 0xffff /* in place of a status */
#define TRUSTED 1      /* the default SA_Key */
#define OWN_SA_KEY 0x1234
#define FULL_DEFAULT 0xffff
#define CONSTRAINT(selector, code) ((selector) << 6 | (code))
#define CONSTRAINT_BITS(component) (SA_BIT(component) | SA_BIT((component) + 1))

/* The component masks of Linux's requests. */
enum {
    BROADCAST_JOIN = 0x10083,
    IPOIB_JOIN = 0x173f7,
    CM_JOIN = 0x130c7,
    LEAVE = 0x10003,
    IPOIB_PATH = 0x340c,
    CM_PATH_IPV4 = 0x780f,
    CM_PATH_IPV6 = 0x3c0f,
    SRP_PATH = 0x300f,
};

struct question {
    uint8_t method;
    uint16_t attribute;
    uint32_t modifier;
    uint64_t mask;
    uint64_t key;
    uint8_t record[2 * SA_DATA_SIZE]; /* sent by RMPP if the second half is used */
};

struct client {
    struct model_port *port;
    struct model_agent *agent;
    struct mad_address address; /* its SL, path bits and GRH are the test's to set */
    uint32_t tid;

    uint8_t *answer; /* the latest */
    size_t answer_size;
    struct mad_address answer_from;
    unsigned answers, refusals, timeouts;

    bool ignores_reports;
    unsigned reports;
    uint8_t notice[NOTICE_SIZE]; /* the latest */
    struct mad_address notice_from;
};

struct sa_cluster_policy {
    const char *settings, *partitions, *qos;
};

extern struct testbed *bed;

/* Two spines, two leaves and eight hosts, besides the managers. Even hosts share a leaf. */
struct model *small_tree(void);
/* The port of the nth adapter that is not a manager's. */
struct model_port *host_port(const struct model *model, size_t n);

void sa_cluster_start(struct model *model, struct sa_cluster_policy policy);
void sa_cluster_start_plain(void);
void sa_cluster_start_with_own_sa_key(void);
/* Hosts 0 and 1 are full members of 0x10, 2 and 3 limited ones, and 4 and 5 are in 0x20. */
void sa_cluster_start_partitioned(void);
int sa_cluster_stop(void **state);

void sa_cluster_apply(struct sa_cluster_policy texts);
/* Runs until the master is idle, and the standby has all that it has. */
void sa_cluster_calm(void);
struct machine *sa_cluster_standby(void);
struct fabric *sa_cluster_fabric(void);
uint64_t sa_cluster_log_position(void);
/* Kills the master, and starts it again once the other leads. */
void sa_cluster_fail_over(void);

struct client *host(size_t n);
/* The same on any port. That of a virtual port sends a GRH. */
struct client *client_on(struct model_port *port);
uint16_t lid_of(const struct client *client);
void put_gid(uint8_t *record, ib_field field, uint64_t guid);
uint64_t guid_in(const uint8_t *record, ib_field gid_field);

/* Returns the size. `mad` has room for the header and a whole record. */
size_t question_encode(const struct question *question, uint32_t tid, uint8_t *mad);
/* Sends without waiting. */
void post(struct client *client, const struct question *question, const struct machine *to);
/* These return the status. */
uint16_t ask(struct client *client, const struct question *question);
uint16_t ask_at(struct client *client, const struct question *question, const struct machine *to);
/* Under the TID of the client's latest request, as a retransmission is. */
uint16_t ask_again(struct client *client, const struct question *question);

size_t row_count(const struct client *client);
const uint8_t *row(const struct client *client, size_t index);
/* A field of the first record. */
uint64_t got(const struct client *client, ib_field field);
/* How many records a GetTable with the question's components gives. */
size_t count_matches(struct client *client, struct question question);

struct question path_question(const struct client *from, const struct model_port *to,
                              uint64_t mask);
/* As rdma_cm joins group `number` of its own. */
struct question join_question(const struct client *member, unsigned number, uint8_t states);
struct question broadcast_question(const struct client *member, uint16_t pkey);
struct question leave_question(const struct question *join);
struct question service_question(const struct client *provider, uint64_t id);
struct question subscription_question(uint16_t trap);
