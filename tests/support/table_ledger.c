#include "tests/support/table_ledger.h"

#include "base/bits.h"
#include "smd/features/forwarding/lfts.h"

struct written_block {
    const struct model_node *node;
    unsigned number;
    uint8_t ports[LIDS_PER_BLOCK];
};

void table_ledger_note(struct table_ledger *ledger, const struct model_smp *smp)
{
    size_t at = 0;

    while (at < ledger->count &&
           (ledger->blocks[at].node != smp->node || ledger->blocks[at].number != smp->modifier))
        at++;
    ledger->count = MAX(ledger->count, at + 1);
    ledger->blocks = grow(ledger->blocks, &ledger->capacity, at + 1, sizeof(*ledger->blocks));
    ledger->blocks[at] = (struct written_block){.node = smp->node, .number = smp->modifier};
    memcpy(ledger->blocks[at].ports, smp->data, LIDS_PER_BLOCK);
}

/* NULL if the node would read the block from the switch. */
static const uint8_t *believed(const struct fabric *fabric, const struct written_block *block)
{
    uint64_t guid = block->node->guid;
    const struct lft_record *record = forwarding_record(fabric, guid);

    if (!record || bit_test(record->unsettled, block->number) ||
        forwarding_missing_of(fabric, guid) >> block->number / CHUNK_BLOCKS & 1)
        return NULL;
    return lft_block(forwarding_table(fabric, guid), block->number);
}

void table_ledger_judge(const struct table_ledger *ledger, const struct machine *successor)
{
    for (size_t i = 0; i < ledger->count; i++) {
        const struct written_block *block = &ledger->blocks[i];
        const uint8_t *ports = believed(machine_fabric(successor), block);

        if (ports && memcmp(ports, block->ports, LIDS_PER_BLOCK) != 0)
            testbed_break(
                successor->bed,
                "write unknown: %s leads, not in doubt, and is wrong about block %u of %s",
                successor->name, block->number, block->node->description);
    }
}
