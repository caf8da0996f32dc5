#include "smd/features/api/ufm_changes.h"

#include "smd/features/api/ufm_values.h"
#include "smd/features/tenants/change.h"
#include "smd/features/tenants/requests.h"

#define SERVICE_LEVEL_MAX 15

/* A member of the body. Some clients send null for one that they leave out. */
static json_t *field(const json_t *body, const char *name)
{
    json_t *value = json_object_get(body, name);

    return json_is_null(value) ? NULL : value;
}

static bool must_be(struct exchange *exchange, const char *name, const char *what)
{
    return exchange_refuse(exchange, HTTP_BAD_REQUEST, "%s must be %s", name, what);
}

/* `flags` are arguments that are to be true, up to NULL. */
static bool begin(struct exchange *exchange, const char *pkey, const char *const *flags)
{
    exchange->order.command = &partition_change_command;
    for (; *flags; flags++)
        put_flag(exchange->order.arguments, *flags, true);
    return ufm_take_pkey(exchange, pkey);
}

#define WITH(...) ((const char *const[]){__VA_ARGS__, NULL})

static const char *pkey_in(const json_t *body)
{
    return json_string_value(field(body, "pkey"));
}

static bool is_between(const json_t *value, json_int_t low, json_int_t high)
{
    return json_is_integer(value) && json_integer_value(value) >= low &&
           json_integer_value(value) <= high;
}

static void pass_on(struct exchange *exchange, const char *argument, json_t *value)
{
    if (value)
        put(exchange->order.arguments, argument, json_copy(value));
}

/* What is left out stays as it is. */
static bool take_settings(struct exchange *exchange, const json_t *body)
{
    json_t *ipoib = field(body, "ip_over_ib"), *mtu = field(body, "mtu_limit");
    json_t *level = field(body, "service_level"), *rate = field(body, "rate_limit");

    if (ipoib && !json_is_boolean(ipoib))
        return must_be(exchange, "ip_over_ib", "true or false");
    if (mtu && !is_between(mtu, 2, 2) && !is_between(mtu, 4, 4))
        return must_be(exchange, "mtu_limit", "2 or 4");
    if (level && !is_between(level, 0, SERVICE_LEVEL_MAX))
        return must_be(exchange, "service_level", "from 0 to 15");
    if (rate && !json_is_number(rate))
        return must_be(exchange, "rate_limit", "a number of Gb/s");
    pass_on(exchange, "ipoib", ipoib);
    pass_on(exchange, "sl", level);
    pass_on(exchange, "rate", rate);
    if (mtu)
        put_number(exchange->order.arguments, "mtu", (uint64_t)json_integer_value(mtu) * 1024);
    return true;
}

static json_t *new_list(struct exchange *exchange, const char *argument)
{
    json_t *list = json_array();

    put(exchange->order.arguments, argument, list);
    return list;
}

static bool check_guids(struct exchange *exchange, const json_t *guids)
{
    return (json_is_array(guids) && json_array_size(guids) <= CHANGE_MEMBERS_MAX) ||
           exchange_refuse(exchange, HTTP_BAD_REQUEST, "guids must be an array of at most %d",
                           CHANGE_MEMBERS_MAX);
}

static json_t *guid_in(struct exchange *exchange, const json_t *item)
{
    return ufm_read_guid(exchange, json_string_value(item), json_string_length(item));
}

static bool read_membership(struct exchange *exchange, const json_t *value, bool *limited)
{
    const char *text = value ? json_string_value(value) : "full";

    *limited = text && strcasecmp(text, "limited") == 0;
    return *limited || (text && strcasecmp(text, "full") == 0) ||
           must_be(exchange, "a membership", "\"full\" or \"limited\"");
}

static bool take_members(struct exchange *exchange, const json_t *body)
{
    const json_t *guids = field(body, "guids"), *each = field(body, "memberships");
    const json_t *index0 = field(body, "index0");
    json_t *members = new_list(exchange, "add"), *guid;
    bool limited;

    if (!check_guids(exchange, guids))
        return false;
    if (index0 && !json_is_boolean(index0))
        return must_be(exchange, "index0", "true or false");
    if (each && (!json_is_array(each) || json_array_size(each) != json_array_size(guids)))
        return must_be(exchange, "memberships", "an array as long as guids");
    for (size_t i = 0; i < json_array_size(guids); i++) {
        if (!read_membership(exchange, each ? json_array_get(each, i) : field(body, "membership"),
                             &limited) ||
            !(guid = guid_in(exchange, json_array_get(guids, i))))
            return false;
        json_array_append_new(members, json_pack("{so sb sb}", "guid", guid, "limited", limited,
                                                 "index0", json_is_true(index0)));
    }
    return true;
}

bool ufm_plan_create(struct exchange *exchange, const struct route_input *input)
{
    json_t *name = field(input->body, "partition_name");

    if (name && (!json_is_string(name) || json_string_length(name) > UINT8_MAX))
        return must_be(exchange, "partition_name", "a short string");
    pass_on(exchange, "name", name);
    return begin(exchange, pkey_in(input->body), WITH("create")) &&
           take_settings(exchange, input->body);
}

bool ufm_plan_settings(struct exchange *exchange, const struct route_input *input)
{
    return begin(exchange, pkey_in(input->body), WITH(NULL)) &&
           take_settings(exchange, input->body);
}

bool ufm_plan_delete(struct exchange *exchange, const struct route_input *input)
{
    return begin(exchange, input->words[0], WITH("delete"));
}

bool ufm_plan_add_members(struct exchange *exchange, const struct route_input *input)
{
    return ufm_plan_create(exchange, input) && take_members(exchange, input->body);
}

/* Without guids it sets only the settings, and must not empty the partition. */
bool ufm_plan_set_members(struct exchange *exchange, const struct route_input *input)
{
    if (!field(input->body, "guids"))
        return ufm_plan_settings(exchange, input);
    put_flag(exchange->order.arguments, "replace", true);
    put_flag(exchange->order.arguments, "vanish", true);
    /* Or a repeat would bring back, empty, the partition that has just vanished. */
    if (json_array_size(field(input->body, "guids")) == 0)
        return ufm_plan_settings(exchange, input) && take_members(exchange, input->body);
    return ufm_plan_add_members(exchange, input);
}

/* Some clients never delete a partition, but wait for it to go with its last member. */
bool ufm_plan_remove(struct exchange *exchange, const struct route_input *input)
{
    const json_t *guids = field(input->body, "guids");
    json_t *list = new_list(exchange, "remove");

    if (!begin(exchange, pkey_in(input->body), WITH("vanish")) || !check_guids(exchange, guids))
        return false;
    FOR_EACH_ITEM (item, guids)
        if (json_array_append_new(list, guid_in(exchange, item)) < 0)
            return false;
    return true;
}

bool ufm_plan_remove_named(struct exchange *exchange, const struct route_input *input)
{
    json_t *list = new_list(exchange, "remove");

    if (!begin(exchange, input->words[0], WITH("vanish")))
        return false;
    for (const char *text = input->words[1]; *text; text += *text == ',') {
        size_t size = strcspn(text, ",");

        if (json_array_append_new(list, ufm_read_guid(exchange, text, size)) < 0)
            return false;
        text += size;
    }
    return check_guids(exchange, list);
}

static enum http_status status_of(const char *kind)
{
    if (strcmp(kind, "invalid") == 0)
        return HTTP_BAD_REQUEST;
    if (strcmp(kind, "not-found") == 0)
        return HTTP_NOT_FOUND;
    return strcmp(kind, "conflict") == 0 ? HTTP_CONFLICT : HTTP_UNAVAILABLE;
}

json_t *ufm_answer_change(struct exchange *exchange, json_t *result)
{
    const json_t *error = json_object_get(result, "error");
    enum http_status status = error ? status_of(text_of(error, "kind")) : HTTP_OK;

    /* A partition that is to lose all its members, and is gone, is as it should be. */
    if (!error || (status == HTTP_NOT_FOUND && flag_of(exchange->order.arguments, "vanish")))
        return json_object();
    exchange_refuse(exchange, status, "%s", text_of(error, "text"));
    return NULL;
}
