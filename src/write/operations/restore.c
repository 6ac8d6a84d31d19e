/* Committing the base again, as the latest version. It replaces whatever came since, so nothing
 * conflicts with it. */
#include "format/flags.h"
#include "write/operation.h"

static void describe(const pn_attempt *attempt, pn_proto_writer *out) {
    const size_t begun = pn_proto_begin(out, PN_TRANSACTION_RESTORE);
    pn_proto_put_uint(out, PN_RESTORE_VERSION, attempt->base->version);
    pn_proto_end(out, begun);
}

static pennon_status apply(const pn_attempt *attempt, pn_manifest_draft *draft,
                           pennon_error *error) {
    return pn_draft_copy(attempt, attempt->base, draft, error);
}

const pn_operation pn_restore_operation = {
    .action = "restore",
    .writer_flags = PN_FLAGS_COPIED,
    .accepts_pin = true,
    .describe = describe,
    .apply = apply,
};
