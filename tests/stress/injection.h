/* Makes the library's allocations, reads, writes or requests fail, and counts what it holds. */
#ifndef PN_STRESS_INJECTION_H
#define PN_STRESS_INJECTION_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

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
/* Has the armed call kill the process instead, before it has any effect. */
void injection_make_fatal(void);
/* Tells whether a call has failed. */
bool injection_disarm(void);

/* From now on, writes a line to `file` for each call that has changed or synced the file system:
 *
 *   create PATH | mkdir PATH | sync PATH | remove PATH | rename FROM TO | link FROM TO
 *   write PATH OFFSET HEX
 *
 * The words are parted by tabs. NULL ends this. */
void injection_keep_journal(FILE *file);

typedef struct holdings {
    int64_t blocks, files;
} holdings;

holdings injection_holdings(void);

#endif
