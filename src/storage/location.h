/* Turning what users and manifests write into locations. */
#ifndef PN_STORAGE_LOCATION_H
#define PN_STORAGE_LOCATION_H

#include "base/alloc.h"
#include "base/text.h"

/* The "s3" of "s3://bucket/key"; empty for a path. */
pn_bytes pn_location_scheme(const char *location);

/* A path or a file: URI becomes an absolute path without ".", ".." or a final slash. A leading "~"
 * is the home directory. Other URIs lose only their final slashes. */
PN_STATUS pn_location_absolute(pn_arena *arena, const char *given, const char **out,
                               pennon_error *error);

/* `relative` comes from a file or a user, and is PENNON_CORRUPT unless it stays below `root`.
 * A URI's path is percent-decoded when it is used, so below one, '%', '?' and '#' are encoded. */
PN_STATUS pn_location_join(pn_arena *arena, const char *root, pn_bytes relative, const char **out,
                           pennon_error *error);

/* A new name in the directory of `location`, for a file that is only there for a moment. It starts
 * with ".tmp", so Lance's cleanup collects one that a crash has left. */
PN_STATUS pn_location_temporary(pn_arena *arena, const char *location, const char **out,
                                pennon_error *error);

/* Whether a path is relative, not empty, and free of NULs and of ".." parts. */
bool pn_path_stays_below(pn_bytes path);

/* Decodes %XX in place. Anything else, and %00, stays as it is. */
void pn_percent_decode(char *text);

/* For a message: a URI without the parts that may hold secrets, its query and its user. */
typedef struct pn_location_label {
    char text[800];
} pn_location_label;
pn_location_label pn_location_name(const char *location);

/* Whether it has no such parts. */
bool pn_uri_is_public(const char *uri);

#endif
