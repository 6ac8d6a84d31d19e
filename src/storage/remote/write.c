/* Writing objects behind HTTP. */
#include "storage/backend.h"

static pennon_status check(pn_store *store, const char *location, pennon_error *error) {
    (void)store, (void)location;
    return pn_unsupported(error, PENNON_REASON_STORAGE_SCHEME, "only local tables can be written");
}

const pn_write_backend pn_remote_write_backend = {.check = check};
