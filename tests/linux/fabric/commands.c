#include "tests/linux/fabric/commands.h"

#include "tests/linux/fabric/cards.h"
#include "tests/model/judge.h"

static struct model_port *find_port(const struct model *model, char *word)
{
    const char *name = strsep(&word, ":");
    unsigned long number = word ? strtoul(word, NULL, 10) : 1;

    for (size_t i = 0; name && i < model->node_count; i++)
        if (strcmp(model->nodes[i]->description, name) == 0 &&
            number <= model->nodes[i]->port_count)
            return &model->nodes[i]->ports[number];
    return NULL;
}

static bool move(struct model_port *port, struct model_port *to, struct error *error)
{
    if (!to || to->peer)
        return fail_with(error, "the cable needs a free port");
    model_port_support(to, model_link_mode(port));
    model_disconnect(port);
    cards_publish();
    model_connect(port, to);
    return true;
}

static json_t *look(const struct model_port *port)
{
    const struct model *model = port->node->model;
    const uint8_t *info = model_end_port(port)->info;
    json_t *pkeys = json_array();

    for (unsigned i = 0; i < port->node->partition_cap; i++)
        if (model_pkey(port, i) & ~PKEY_FULL)
            json_array_append_new(pkeys, json_integer(model_pkey(port, i)));
    return json_pack("{si si si sI so si si sI si ss}", "state", model_state(port), "lid",
                     model_lid(port), "sm_lid", (int)ib_get(info, PI_SM_LID), "m_key",
                     (json_int_t)ib_get(info, PI_M_KEY), "pkeys", pkeys, "link_downs",
                     port->link_downs, "reregistrations", port->reregistrations, "all_sets",
                     (json_int_t)model->counters.all_sets, "violations", model->violations,
                     "first_violation", model->first_violation.text);
}

static bool act(const char *verb, struct model_port *port, struct model_port *other,
                struct error *error)
{
    if (texts_equal(verb, "plug") || texts_equal(verb, "plug-vf"))
        return cards_plug(port->node, texts_equal(verb, "plug-vf"), error);
    if (texts_equal(verb, "unplug"))
        return cards_unplug(port->node, error);
    if (texts_equal(verb, "move"))
        return move(port, other, error);
    if (texts_equal(verb, "judge"))
        return model_judge_all(port, error);
    if (texts_equal(verb, "cut"))
        model_cut(port);
    else if (texts_equal(verb, "mend"))
        model_mend(port);
    else if (texts_equal(verb, "on") || texts_equal(verb, "off"))
        model_power(port->node, texts_equal(verb, "on"));
    else if (texts_equal(verb, "hang") || texts_equal(verb, "resume"))
        port->node->silent = texts_equal(verb, "hang");
    else if (texts_equal(verb, "train-slowly"))
        port->node->model->training_time = SECOND;
    else
        return fail_with(error, "no such command");
    return true;
}

json_t *command_run(struct model *model, char *line)
{
    const char *verb = strsep(&line, " \n");
    struct model_port *port = find_port(model, strsep(&line, " \n"));
    struct model_port *other = find_port(model, strsep(&line, " \n"));
    struct error error;

    if (!port)
        return json_pack("{ss}", "error", "no such port");
    if (texts_equal(verb, "look"))
        return look(port);
    return act(verb, port, other, &error) ? json_object() : json_pack("{ss}", "error", error.text);
}
