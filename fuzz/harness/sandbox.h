/* All that the library can reach in a fuzzer. files.c, network.c and machine.c are linked in place
 * of its ways out, so whatever an input names, it leads to no real file and no socket. */
#ifndef FUZZ_SANDBOX_H
#define FUZZ_SANDBOX_H

#include "harness/bundle.h"

/* A path or a URL leads into the bundle from where it first has this name. */
#define TABLE_ROOT "/table"

/* Makes `files` the only ones, until the next call. Unless `trusts_sizes` is set, a file has its
 * true size whatever the manifest says, so that a mutation which resizes it is still read. */
void sandbox_serve(const bundle *files, bool trusts_sizes);

const bundle *sandbox_files(void);
/* The file that a path or a URL leads to, or NULL. */
const bundle_file *sandbox_find(const char *location);

/* Forgets which replies have been sent. */
void network_reset(void);

#endif
