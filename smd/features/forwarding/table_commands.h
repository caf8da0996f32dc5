/* What the commands that hand out forwarding tables share. smctl asks for a few switches a call. */
#pragma once

#include "smd/control/command.h"

#define SWITCHES_PER_CALL_MAX 64

/* Whether the argument "switches" is a list that is not too long. If not, it fails the call. */
bool check_switch_list(struct call *call);

/* How many switches are listed, and one of them: NULL if the fabric has no such switch. */
size_t listed_switch_count(const struct call *call);
const struct node *listed_switch(const struct call *call, size_t index);

/* How many blocks make up one block number of its multicast table. */
unsigned mft_position_count(const struct node *node);

/* Two hexadecimal digits for each byte. */
json_t *json_bytes(const uint8_t *data, size_t size);

/* Differs after a change of links, LIDs or unicast tables, so that smctl can start again. */
json_t *json_subnet_version(const struct fabric *fabric);

/* Ends the call, with that version and whether the master is at work. */
void finish_with_version(struct call *call);

extern const struct control_feature forwarding_control;
