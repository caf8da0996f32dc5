#include "tests/cluster/sa/path_queries.h"

unsigned granted(struct question question, struct client *client, ib_field field,
                 unsigned component, unsigned constraint)
{
    question.mask |= CONSTRAINT_BITS(component);
    ib_set(question.record, field, constraint);

    uint16_t status = ask(client, &question);
    if (status == SA_NO_RECORDS)
        return NO_PATH;
    assert_int_equal(status, SA_OK);
    assert_int_equal(constraint_get(row(client, 0), field).selector, SELECT_EXACTLY);
    return constraint_get(row(client, 0), field).value;
}

unsigned rate(size_t from, size_t to, unsigned constraint)
{
    return granted(path_question(host(from), host(to)->port, CM_PATH_IPV4), host(from), PR_RATE,
                   PR_HAS_RATE, constraint);
}

unsigned best_rate(size_t from, size_t to)
{
    return rate(from, to, CONSTRAINT(SELECT_BEST, 0));
}

struct model *tree_of(struct link_mode mode)
{
    struct model *model = small_tree();

    for (size_t i = 0; i < model->node_count; i++)
        model_node_support(model->nodes[i], mode);
    return model;
}
