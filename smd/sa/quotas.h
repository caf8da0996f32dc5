/* What one host, and all hosts together, may ask of the SA: see docs/contributors/fabric.md. */
#pragma once

#define TABLE_BYTES_MAX ((size_t)32 << 20)
#define MULTIPATH_GIDS_MAX 32 /* of each kind */

/* Past these a request is ignored, because Linux retries silence and takes any status as final. */
#define QUEUED_PER_PORT_MAX 512
#define QUEUED_MAX 65536 /* beyond it, only ports with nothing queued are admitted */
#define SCANS_PER_PORT_MAX 4
#define HELD_PER_PORT_MAX 512
#define HELD_BYTES_MAX ((size_t)64 << 20)

/* Past these the answer is "no resources". */
#define MEMBERSHIPS_PER_PORT_MAX 4096
#define MEMBERSHIPS_MAX (1 << 20)
#define MLID_SHARE_PER_PORT 4 /* one port may create groups on a quarter of the MLIDs */
#define GROUPS_MAX (1 << 17)
#define SERVICES_PER_PORT_MAX 512
#define SERVICES_MAX (1 << 17)
#define SUBSCRIPTIONS_PER_PORT_MAX 64
#define SUBSCRIPTIONS_MAX (1 << 18)
#define ALIASES_MAX (1 << 18)

/* Past these a notice is dropped, and the log says so. */
#define NOTICES_MAX (1 << 17)
#define TRAPS_FORWARDED_PER_SECOND 256
