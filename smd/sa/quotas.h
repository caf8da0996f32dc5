/* What one host, and all hosts together, may ask of the SA: see docs/contributors/fabric.md. */
#pragma once

#define TABLE_BYTES_MAX ((size_t)32 << 20)
#define REQUEST_SIZE_MAX 1280 /* the rest of a longer one is ignored */

/* Past these a request is ignored, because Linux retries silence and takes any status as final. */
#define QUEUED_PER_PORT_MAX 512
#define QUEUED_MAX 65536 /* beyond it, only ports with nothing queued are admitted */
#define SCANS_PER_PORT_MAX 4
#define HELD_PER_PORT_MAX 512
#define HELD_BYTES_MAX ((size_t)64 << 20)
