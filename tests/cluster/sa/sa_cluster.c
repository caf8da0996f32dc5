#include "tests/cluster/sa/sa_cluster.h"

#include "smd/core/policy.h"
#include "smd/features/forwarding/lfts.h"
#include "tests/support/policies.h"

#define MANAGERS 2
#define CLIENTS_MAX 128
#define TIMEOUT_MS 3000

struct testbed *bed;
static struct client clients[CLIENTS_MAX];

struct model *small_tree(void)
{
    struct model *model = model_new(1);

    model_build_fat_tree(model, 2, 2, 5);
    return model;
}

struct model_port *host_port(const struct model *model, size_t n)
{
    return model_host_port(model, MANAGERS + n);
}

static struct policy *load(struct sa_cluster_policy policy)
{
    return policy_from_text(policy.settings, policy.partitions, policy.qos);
}

void sa_cluster_start(struct model *model, struct sa_cluster_policy policy)
{
    bed = testbed_new(model, MANAGERS, "");
    for (size_t i = 0; i < MANAGERS; i++) {
        policy_free(bed->machines[i].policy);
        bed->machines[i].policy = load(policy);
    }
    testbed_start_all(bed);
    sa_cluster_calm();
}

void sa_cluster_start_plain(void)
{
    sa_cluster_start(small_tree(), (struct sa_cluster_policy){0});
}

void sa_cluster_start_with_own_sa_key(void)
{
    sa_cluster_start(small_tree(), (struct sa_cluster_policy){.settings = "sa_key 0x1234"});
}

void sa_cluster_start_partitioned(void)
{
    struct model *model = small_tree();
    uint64_t guids[6];
    char text[512];

    for (size_t i = 0; i < COUNT_OF(guids); i++)
        guids[i] = host_port(model, i)->guid;
    snprintf(text, sizeof(text),
             "Default=0x7fff, ipoib: ALL=limited;"
             "a=0x10, ipoib: %" PRIu64 "=full, %" PRIu64 "=full, %" PRIu64 ", %" PRIu64 ";"
             "b=0x20, ipoib, defmember=full: %" PRIu64 ", %" PRIu64 ";",
             guids[0], guids[1], guids[2], guids[3], guids[4], guids[5]);
    sa_cluster_start(model, (struct sa_cluster_policy){.partitions = text});
}

int sa_cluster_stop(void **state UNUSED)
{
    bool sound = !bed->broken && !bed->model->violations;

    for (size_t i = 0; i < CLIENTS_MAX; i++)
        free(clients[i].answer);
    memset(clients, 0, sizeof(clients));
    testbed_free(bed);
    return sound ? 0 : -1;
}

void sa_cluster_apply(struct sa_cluster_policy texts)
{
    struct policy *policy = load(texts);

    assert_true(fabric_policy_replace(manager_fabric(machine_enter(testbed_master(bed))), policy));
    policy_free(policy);
    sa_cluster_calm();
}

struct machine *sa_cluster_standby(void)
{
    return &bed->machines[1 - testbed_master(bed)->index];
}

struct fabric *sa_cluster_fabric(void)
{
    return machine_fabric(testbed_master(bed));
}

uint64_t sa_cluster_log_position(void)
{
    return testbed_master(bed)->status.self->sequence;
}

static bool standby_is_level(void)
{
    const struct machine *standby = sa_cluster_standby();

    return standby->status.self && standby->status.self->in_sync &&
           standby->status.self->sequence == sa_cluster_log_position() &&
           !forwarding_missing(machine_fabric(standby), NULL, 0);
}

static bool is_calm(void)
{
    const struct machine *master = testbed_master(bed);

    return master && master->status.subnet_up && master->status.hosts_moved &&
           !master->status.busy && !master->status.in_doubt && standby_is_level();
}

void sa_cluster_calm(void)
{
    for (int round = 0; round < 2; round++) {
        testbed_run(bed, 200 * MSEC);
        assert_within(bed, TESTBED_PATIENCE, is_calm());
    }
}

void sa_cluster_fail_over(void)
{
    struct machine *former = testbed_master(bed);

    machine_kill(former);
    assert_within(bed, TESTBED_PATIENCE, testbed_master(bed));
    machine_start(former);
    sa_cluster_calm();
}

static void take_report(struct client *client, const struct mad_in *mad)
{
    struct mad_sender sender = model_sender(client->agent);
    uint8_t response[MAD_SIZE];

    client->reports++;
    client->notice_from = mad->from;
    memcpy(client->notice, mad->data + SA_HEADER_SIZE, NOTICE_SIZE);
    memcpy(response, mad->data, MAD_SIZE);
    ib_set(response, MAD_METHOD, METHOD_RESPONSE | METHOD_REPORT);
    if (!client->ignores_reports)
        sender.send(sender.context, &mad->from, response, MAD_SIZE, 0);
}

static void receive(void *context, const struct mad_in *mad)
{
    struct client *client = context;

    if (mad->failed) {
        client->timeouts++;
    } else if (ib_get(mad->data, MAD_METHOD) == METHOD_REPORT) {
        take_report(client, mad);
    } else {
        free(client->answer);
        client->answer = xmemdup(mad->data, mad->size);
        client->answer_size = mad->size;
        client->answer_from = mad->from;
        client->answers++;
        client->refusals += ib_get(mad->data, MAD_STATUS) != SA_OK;
    }
}

struct client *client_on(struct model_port *port)
{
    struct client *client = clients;

    while (client->port && client->port != port)
        assert_true(++client < clients + CLIENTS_MAX);
    if (!client->port) {
        client->port = port;
        client->agent = model_attach_client(port, receive, client);
        client->address.has_grh = port->physical != NULL;
    }
    return client;
}

struct client *host(size_t n)
{
    return client_on(host_port(bed->model, n));
}

uint16_t lid_of(const struct client *client)
{
    return model_lid(client->port);
}

void put_gid(uint8_t *record, ib_field field, uint64_t guid)
{
    gid_make(SA_AT(record, field), GID_PREFIX_DEFAULT, guid);
}

uint64_t guid_in(const uint8_t *record, ib_field gid_field)
{
    return ib_get(SA_AT(record, gid_field), GID_GUID);
}

size_t question_encode(const struct question *question, uint32_t tid, uint8_t *mad)
{
    static const uint8_t unused[SA_DATA_SIZE];
    bool is_long = memcmp(question->record + SA_DATA_SIZE, unused, SA_DATA_SIZE) != 0;

    memset(mad, 0, SA_HEADER_SIZE);
    ib_set(mad, MAD_BASE_VERSION, 1);
    ib_set(mad, MAD_CLASS, CLASS_SA);
    ib_set(mad, MAD_CLASS_VERSION, SA_CLASS_VERSION);
    ib_set(mad, MAD_METHOD, question->method);
    ib_set(mad, MAD_TID, tid);
    ib_set(mad, MAD_ATTRIBUTE, question->attribute);
    ib_set(mad, MAD_MODIFIER, question->modifier);
    ib_set(mad, SA_RMPP_ACTIVE, is_long);
    ib_set(mad, SA_KEY, question->key);
    ib_set(mad, SA_COMPONENTS, question->mask);
    memcpy(mad + SA_HEADER_SIZE, question->record, sizeof(question->record));
    return MAD_SIZE + (is_long ? SA_DATA_SIZE : 0);
}

void post(struct client *client, const struct question *question, const struct machine *to)
{
    struct mad_sender sender = model_sender(client->agent);
    uint8_t mad[MAD_SIZE + SA_DATA_SIZE];
    size_t size = question_encode(question, ++client->tid, mad);

    client->address.lid = model_lid(to->port);
    client->address.qpn = 1;
    sender.send(sender.context, &client->address, mad, size, TIMEOUT_MS);
}

uint16_t ask_at(struct client *client, const struct question *question, const struct machine *to)
{
    unsigned answers = client->answers, timeouts = client->timeouts;

    post(client, question, to);
    assert_within(bed, TESTBED_PATIENCE, client->answers > answers || client->timeouts > timeouts);
    return client->answers > answers ? (uint16_t)ib_get(client->answer, MAD_STATUS) : SILENCE;
}

uint16_t ask(struct client *client, const struct question *question)
{
    if (question->method == METHOD_SET || question->method == METHOD_DELETE)
        return ask_at(client, question, testbed_master(bed));

    assert_within(bed, TESTBED_PATIENCE, standby_is_level());
    uint16_t status = ask_at(client, question, sa_cluster_standby());
    uint8_t *standbys = client->answer;
    size_t size = client->answer_size;

    client->answer = NULL;
    client->tid--;
    assert_int_equal(ask_at(client, question, testbed_master(bed)), status);
    if (status != SILENCE) {
        assert_int_equal(client->answer_size, size);
        assert_memory_equal(client->answer, standbys, size);
    }
    free(standbys);
    return status;
}

uint16_t ask_again(struct client *client, const struct question *question)
{
    client->tid--;
    return ask(client, question);
}

static size_t row_size(const struct client *client)
{
    return 8 * (size_t)ib_get(client->answer, SA_RECORD_WORDS);
}

const uint8_t *row(const struct client *client, size_t index)
{
    return client->answer + SA_HEADER_SIZE + index * row_size(client);
}

/* The model pads a short table with zeros, and no record is all zeros. */
size_t row_count(const struct client *client)
{
    static const uint8_t zeros[SA_DATA_SIZE];
    size_t size = row_size(client);
    size_t count = size ? (client->answer_size - SA_HEADER_SIZE) / size : 0;

    while (count && memcmp(row(client, count - 1), zeros, size) == 0)
        count--;
    return count;
}

uint64_t got(const struct client *client, ib_field field)
{
    return ib_get(row(client, 0), field);
}

size_t count_matches(struct client *client, struct question question)
{
    question.method = METHOD_GET_TABLE;
    assert_int_equal(ask(client, &question), SA_OK);
    assert_true(ib_get(client->answer, SA_RMPP_ACTIVE));
    return row_count(client);
}

struct question path_question(const struct client *from, const struct model_port *to, uint64_t mask)
{
    struct question question = {.method = METHOD_GET, .attribute = SA_PATH_RECORD, .mask = mask};

    question.mask |= SA_BIT(PR_HAS_SGID) | SA_BIT(PR_HAS_DGID);
    put_gid(question.record, PR_SGID, from->port->guid);
    put_gid(question.record, PR_DGID, to->guid);
    ib_set(question.record, PR_REVERSIBLE, 1);
    ib_set(question.record, PR_PATH_COUNT, 1);
    ib_set(question.record, PR_PKEY, FULL_DEFAULT);
    return question;
}

static struct question member_question(const struct client *member, uint64_t mask, uint64_t high,
                                       uint64_t low)
{
    struct question question = {.method = METHOD_SET, .attribute = SA_MEMBER_RECORD, .mask = mask};

    gid_make(SA_AT(question.record, MC_MGID), high, low);
    put_gid(question.record, MC_PORT_GID, member->port->guid);
    return question;
}

struct question join_question(const struct client *member, unsigned number, uint8_t states)
{
    struct question question = member_question(member, CM_JOIN, 0xff124001ffff0000, number);

    ib_set(question.record, MC_QKEY, 0x01234567);
    ib_set(question.record, MC_PKEY, FULL_DEFAULT);
    ib_set(question.record, MC_JOIN_STATE, states);
    return question;
}

struct question broadcast_question(const struct client *member, uint16_t pkey)
{
    struct question question = member_question(
        member, BROADCAST_JOIN, 0xff12401b00000000 | (uint64_t)pkey << 16, UINT32_MAX);

    ib_set(question.record, MC_PKEY, pkey);
    ib_set(question.record, MC_JOIN_STATE, JOIN_FULL);
    return question;
}

struct question leave_question(const struct question *join)
{
    struct question question = *join;

    question.method = METHOD_DELETE;
    question.mask = LEAVE;
    return question;
}

struct question service_question(const struct client *provider, uint64_t id)
{
    struct question question = {
        .method = METHOD_SET,
        .attribute = SA_SERVICE_RECORD,
        .mask = SA_BIT(SR_HAS_ID) | SA_BIT(SR_HAS_GID) | SA_BIT(SR_HAS_PKEY),
    };

    ib_set(question.record, SR_ID, id);
    put_gid(question.record, SR_GID, provider->port->guid);
    ib_set(question.record, SR_PKEY, FULL_DEFAULT);
    return question;
}

struct question subscription_question(uint16_t trap)
{
    struct question question = {.method = METHOD_SET, .attribute = SA_INFORM_INFO};

    ib_set(question.record, II_FIRST_LID, LID_PERMISSIVE);
    ib_set(question.record, II_IS_GENERIC, 1);
    ib_set(question.record, II_SUBSCRIBE, 1);
    ib_set(question.record, II_TYPE, UINT16_MAX);
    ib_set(question.record, II_NUMBER, trap);
    ib_set(question.record, II_PRODUCER, UINT32_MAX);
    return question;
}
