/* Local files of configuration and credentials. No message is made, since a path may be a secret
 * that was given in place of its file. */
#ifndef PN_STORAGE_SMALL_FILE_H
#define PN_STORAGE_SMALL_FILE_H

#include "base/alloc.h"
#include "base/error.h"

/* The text, in the arena, without white space at its end. */
PN_STATUS pn_small_file_read(pn_arena *arena, const char *path, char **out);

/* When it last changed; 0 if that is unknown. */
PN_STATUS pn_small_file_changed(pn_arena *arena, const char *path, int64_t *out_ns);

#endif
