#include "tests/cluster/sa/joining_hosts.h"

const struct group *group_of(const struct question *join)
{
    return groups_find(sa_cluster_fabric(), SA_AT(join->record, MC_MGID));
}

uint16_t join(size_t n, unsigned group, uint8_t states)
{
    struct question question = join_question(host(n), group, states);

    assert_int_equal(ask(host(n), &question), SA_OK);
    return (uint16_t)got(host(n), MC_MLID);
}

uint16_t leave(size_t n, unsigned group, uint8_t states)
{
    struct question question = join_question(host(n), group, states);

    question = leave_question(&question);
    return ask(host(n), &question);
}

bool exists(unsigned group)
{
    struct question question = join_question(host(0), group, 0);

    return group_of(&question) != NULL;
}

bool is_delivered_to(size_t n, uint16_t mlid)
{
    const struct model_port *edge = host(n)->port->peer;

    return model_forwards(edge->node, mlid, edge->number);
}

struct question ipoib_question(struct client *client, uint64_t high, uint64_t low)
{
    struct question question = broadcast_question(client, (uint16_t)(high >> 16));

    assert_int_equal(ask(client, &question), SA_OK);
    memcpy(question.record, row(client, 0), MEMBER_RECORD_SIZE);
    gid_make(question.record, high, low);
    ib_set(question.record, MC_MLID, 0);
    question.mask = IPOIB_JOIN;
    return question;
}
