/*
 * With master_sm_lid, a change of master changes two members' LIDs, and no host is told. IPoIB on
 * the other members would keep its paths to the old LIDs, and replication over it would stop for
 * good. So if it runs over the fabric, the members' ports are told to reregister.
 */
#pragma once

extern const struct program_hooks member_lids_program;
