#include "format/transaction.h"

#include "format/message.h"

static const char *const NAMES[] = {
    "append",         "delete",  "overwrite",     "create_index",
    "rewrite",        "merge",   "restore",       "reserve_fragments",
    "update",         "project", "update_config", "data_replacement",
    "update_mem_wal", "clone",   "update_bases",  "data_overlay",
};

static bool is_known(uint64_t number) { return number - PN_TRANSACTION_APPEND < PN_COUNT(NAMES); }

static bool has_flag(pn_bytes message, size_t number) {
    pn_proto_field at[PN_MERGE_PRESERVES_NULLABILITY + 1];
    return pn_proto_fields(message, at, PN_COUNT(at)) && at[number].value != 0;
}

pennon_status pn_transaction_parse(pn_bytes message, pn_transaction *out, pennon_error *error) {
    *out = (pn_transaction){0};
    bool is_upsert = false;
    pn_cursor in = pn_cursor_over(message);
    for (pn_proto_field field; pn_proto_next(&in, &field);) {
        if (field.number == PN_TRANSACTION_UUID) out->uuid = field.bytes;
        if (field.number == PN_TRANSACTION_PROPERTIES)
            is_upsert |= pn_bytes_equal(pn_proto_bytes(field.bytes, PN_MAP_KEY),
                                        pn_bytes_of(PN_UPSERT_PROPERTY));
        if (!is_known(field.number)) continue;
        out->kind = (pn_transaction_kind)field.number;
        out->operation = field.bytes;
    }
    if (in.overrun) return pn_corrupt(error, "the transaction is malformed");
    if (out->kind == PN_TRANSACTION_MERGE && is_upsert)
        *out = (pn_transaction){.uuid = out->uuid, .kind = PN_TRANSACTION_UPDATE};
    if (out->kind == PN_TRANSACTION_MERGE)
        out->may_invalidate_rows = !has_flag(out->operation, PN_MERGE_PRESERVES_NULLABILITY);
    if (out->kind == PN_TRANSACTION_PROJECT)
        out->may_invalidate_rows = !has_flag(out->operation, PN_PROJECT_PRESERVES_NULLABILITY);
    return PENNON_OK;
}

const char *pn_transaction_name(pn_transaction_kind kind, uint64_t version) {
    if (kind == PN_TRANSACTION_OVERWRITE && version == 1) return "create";
    return is_known(kind) ? NAMES[kind - PN_TRANSACTION_APPEND] : NULL;
}
