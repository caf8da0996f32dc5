#include "tests/sim/tenant_faults.h"

#include "smd/features/partitions/partitions.h"
#include "tests/support/errands.h"
#include "tests/support/ledger.h"

#define PKEY 0x20
#define GUIDS 3 /* two hosts, and one that is not on the fabric */
#define ABSENT_GUID 0x0200000000000001
#define ORDERS_MAX 8
#define PATIENCE (60 * SECOND)

/* A command, which says of each GUID in `concerns` whether it is to be a member. */
struct order {
    struct errand errand;
    unsigned concerns, members;
    unsigned clear; /* those on which no other command has been under way meanwhile */
};

/* The sets have a bit for each GUID. */
static struct {
    struct order orders[ORDERS_MAX];
    bool used;
    unsigned promised, members;
    unsigned binding; /* those promises that no master in doubt has come after */
    uint64_t tenures[MACHINES_MAX];
} book;

static uint64_t guid_at(const struct testbed *bed, unsigned index)
{
    return index < GUIDS - 1 ? bed->hosts[index]->port->guid : ABSENT_GUID;
}

static void on_end(struct errand *errand)
{
    const struct order *order = (const struct order *)errand;
    struct testbed *bed = errand->machine->bed;

    if (errand->state != ERRAND_DONE || json_object_get(errand->result, "error"))
        return;
    testbed_note(bed, "%s acknowledges the change", errand->machine->name);
    book.promised |= order->clear;
    book.members = (book.members & ~order->clear) | (order->members & order->clear);
    if (!ledger_is_forked(bed))
        book.binding |= order->clear;
}

/* NULL if too many are under way. */
static struct order *take_order(unsigned concerns, unsigned members)
{
    struct order *spare = NULL;
    unsigned clear = concerns;

    for (struct order *order = book.orders; order < book.orders + ORDERS_MAX; order++) {
        if (order->errand.state == ERRAND_RUNS)
            clear &= ~order->concerns;
        else
            spare = order;
        order->clear &= ~concerns;
    }
    book.used = true;
    book.promised &= ~concerns;
    book.binding &= ~concerns;
    if (spare)
        *spare = (struct order){
            {.result = spare->errand.result, .ended = on_end}, concerns, members, clear};
    return spare;
}

/* Places in the list below. */
enum {
    KIND_ADD = 0,
    KIND_REMOVE = 3,
    KINDS = 6
};

/* With no file, a master that lacks the records would keep the P_Keys that it found for good. */
static void order_change(struct testbed *bed, uint64_t *dice, unsigned kind, unsigned index)
{
    static const struct {
        const char *arguments;
        bool adds, clears;
    } kinds[] = {
        {"'create': true, 'add'", true, false},
        {"'create': true, 'add'", true, false},
        {"'vanish': true, 'remove'", false, false},
        {"'remove'", false, false},
        {"'create': true, 'replace': true, 'add'", true, true},
        {"'delete': true, 'remove'", false, true},
    };
    static_assert(COUNT_OF(kinds) == KINDS, "each can be drawn");
    struct machine *master = any_machine(bed, dice);

    testbed_run(bed, 5 * MSEC); /* so that the clock tells changes apart */
    master = machine_is_master(master) && !master->frozen ? master : testbed_master(bed);
    if (!master || !master->policy->source.text[PART_PARTITIONS])
        return;

    struct order *order = take_order(kinds[kind].clears ? (1U << GUIDS) - 1 : 1U << index,
                                     (unsigned)kinds[kind].adds << index);
    if (!order)
        return;
    testbed_note(bed, "%s is asked for %s: " GUID_FORMAT, master->name, kinds[kind].arguments,
                 guid_at(bed, index));
    errand_start(&order->errand, master, "partition change",
                 "{'pkey': %d, %s: ['" GUID_FORMAT "']}", PKEY, kinds[kind].arguments,
                 guid_at(bed, index));
}

static void change_tenant(struct testbed *bed, uint64_t *dice)
{
    unsigned kind = roll(dice, KINDS);

    order_change(bed, dice, kind, roll(dice, GUIDS));
}

/* A master adds a member alone and dies. The others remove it, and must remember that they did. */
static void remove_what_another_added(struct testbed *bed, uint64_t *dice)
{
    struct machine *adder = testbed_master(bed);

    if (!adder)
        return;
    order_change(bed, dice, KIND_ADD, 0);
    testbed_run(bed, SECOND);
    for (size_t i = 0; i < bed->machine_count; i++)
        if (i != adder->index)
            machine_kill(&bed->machines[i]);
    order_change(bed, dice, KIND_ADD, 1);
    testbed_run(bed, 2 * SECOND);
    machine_kill(adder);
    for (size_t i = 0; i < bed->machine_count; i++)
        if (i != adder->index)
            machine_start(&bed->machines[i]);
    testbed_run(bed, 3 * SECOND);
    order_change(bed, dice, KIND_REMOVE, 1);
    testbed_run(bed, 3 * SECOND);
}

/* The master dies the moment that it has answered. */
static void change_tenant_and_kill(struct testbed *bed, uint64_t *dice)
{
    change_tenant(bed, dice);

    unsigned before = book.promised;
    usec_t limit = testbed_now(bed) + 3 * SECOND;
    while (book.promised == before && testbed_step(bed, limit))
        ;
    if (book.promised != before && testbed_master(bed))
        machine_kill(testbed_master(bed));
}

const struct fault tenant_faults[] = {
    {8, change_tenant},
    {3, change_tenant_and_kill},
    {1, remove_what_another_added},
    {0},
};

/* The first of these promises that the machine's replica breaks, or GUIDS. */
static unsigned first_broken(const struct machine *machine, unsigned promises)
{
    unsigned i = 0;

    while (i < GUIDS &&
           (!(promises >> i & 1) || tenant_member_counts(tenant_member_find(
                                        machine_fabric(machine), PKEY, guid_at(machine->bed, i))) ==
                                        (book.members >> i & 1)))
        i++;
    return i;
}

static void judge_takeover(struct machine *machine)
{
    uint64_t tenure = machine_is_master(machine) ? machine->status.epoch : 0;
    bool is_new = tenure && tenure != book.tenures[machine->index];

    book.tenures[machine->index] = tenure;
    /* No removal is remembered for a node that was taken out of the cluster. */
    if (tenure &&
        (machine->members | 1U << machine->index) != (1U << machine->bed->machine_count) - 1)
        book.promised &= book.members;
    if (is_new && machine->status.in_doubt)
        book.binding = 0;
    if (is_new && first_broken(machine, book.binding) < GUIDS)
        testbed_break(machine->bed,
                      "change lost: %s leads, not in doubt, without the last word on " GUID_FORMAT,
                      machine->name, guid_at(machine->bed, first_broken(machine, book.binding)));
}

static bool holds_pkey(const struct model_port *port, uint64_t capacity)
{
    for (unsigned i = 0; i < capacity; i++)
        if ((model_pkey(port, i) & PKEY_BASE) == PKEY)
            return true;
    return false;
}

/* Whatever was acknowledged or not, ports and switches hold what the records say. */
static bool is_in_force(struct testbed *bed, struct error *why)
{
    const struct machine *master = testbed_master(bed);
    if (!master)
        return fail_with(why, "no master: on the mended fabric");

    unsigned broken = first_broken(master, book.promised);
    if (broken < GUIDS)
        return fail_with(why, "change undone: " GUID_FORMAT " is %s member", guid_at(bed, broken),
                         book.members >> broken & 1 ? "no" : "a");
    for (unsigned i = 0; i < GUIDS - 1; i++) {
        const struct model_port *port = bed->hosts[i]->port;
        bool member =
            tenant_member_counts(tenant_member_find(machine_fabric(master), PKEY, port->guid));

        if (holds_pkey(port, port->node->partition_cap) != member ||
            holds_pkey(port->peer, ib_get(port->peer->node->switch_info, SI_PARTITION_CAP)) !=
                member)
            return fail_with(why, "change not in force: at %s", port->node->description);
    }
    return true;
}

/* Links that were mended may still be training, and the histories may not have met. */
bool tenant_faults_judge(struct testbed *bed, struct error *why)
{
    usec_t limit = testbed_now(bed) + PATIENCE;

    while (book.used && !bed->stores_failed && !is_in_force(bed, why)) {
        if (bed->broken || testbed_now(bed) > limit)
            return false;
        testbed_run(bed, SECOND);
    }
    return true;
}

void tenant_faults_open(struct testbed *bed)
{
    bed->after_step = judge_takeover;
}

void tenant_faults_close(void)
{
    for (size_t i = 0; i < ORDERS_MAX; i++)
        errand_clear(&book.orders[i].errand);
    memset(&book, 0, sizeof(book));
}
