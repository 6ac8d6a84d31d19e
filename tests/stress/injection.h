/* Makes the library's allocations, reads, writes or requests fail, and counts what it holds. */
#ifndef PN_STRESS_INJECTION_H
#define PN_STRESS_INJECTION_H

#include <stdbool.h>
#include <stdint.h>

typedef enum fault_kind {
    NO_FAULT,
    ALLOCATION_FAULT,
    READ_FAULT,
    WRITE_FAULT,   /* any call that changes the file system, or syncs it */
    REQUEST_FAULT, /* an attempt at an HTTP request never reaches the server */
    REPLY_FAULT,   /* it does, but its reply is lost */
} fault_kind;

/* Comes before any other use of jansson. */
void injection_start(void);

/* The call of this kind that has `spared` others before it fails, and, if the fault lasts, so do
 * all after it. */
void injection_arm(fault_kind kind, uint64_t spared, bool lasts);
/* Tells whether a call has failed. */
bool injection_disarm(void);

typedef struct holdings {
    int64_t blocks, files;
} holdings;

holdings injection_holdings(void);

#endif
