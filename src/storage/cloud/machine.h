/* What fetching credentials does to this machine, beyond reading its files. */
#ifndef PN_STORAGE_CLOUD_MACHINE_H
#define PN_STORAGE_CLOUD_MACHINE_H

#include "base/text.h"

typedef struct pn_program {
    const char *command;          /* for /bin/sh */
    const char *const *variables; /* NAME=value, over our own; ends with NULL, or is NULL */
    uint64_t timeout_ms;
} pn_program;

/* Adds what it prints to `output`. It has no input, and shares our standard error, where it may ask
 * the user to sign in. Messages leave the command out, since it may hold a secret. */
PN_STATUS pn_program_run(const pn_program *program, pn_text *output, pennon_error *error);

/* Replaces a file by one that only this user can read, or leaves it as it is. */
void pn_private_file_replace(const char *path, const char *text);

#endif
