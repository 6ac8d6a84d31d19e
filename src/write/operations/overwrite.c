/* Creating a table, and replacing its schema and its rows. Both are an Overwrite. */
#include "format/flags.h"
#include "format/message.h"
#include "storage/location.h"
#include "write/operation.h"

enum {
    NEWEST_MINOR = 2,
    /* The others go with the old fragments and indexes. */
    KEPT_FLAGS =
        PN_FLAG_STABLE_ROW_IDS | PN_FLAG_CONFIGURATION | PN_FLAG_BASE_PATHS | PN_FLAGS_STICKY,
};

/* An overwrite is how a table leaves an older format. */
static pennon_status prepare_overwrite(const pn_target *target, const pn_manifest *base,
                                       pn_change *change, pennon_error *error) {
    (void)target, (void)error;
    if (change->minor == 0 && base) change->minor = pn_writable_minor(base);
    if (change->minor == 0) change->minor = NEWEST_MINOR;
    return PENNON_OK;
}

static pennon_status rebase_overwrite(const pn_attempt *attempt, const pn_intervening *other,
                                      pennon_error *error) {
    const pn_transaction_kind kind = other->transaction.kind;
    if (kind == PN_TRANSACTION_OVERWRITE || kind == PN_TRANSACTION_CLONE ||
        kind == PN_TRANSACTION_UNKNOWN)
        return pn_conflict_with(attempt, other, error);
    return PENNON_OK;
}

static void describe(const pn_attempt *attempt, pn_proto_writer *out) {
    const pn_bytes schema = attempt->change->schema;
    const size_t begun = pn_proto_begin(out, PN_TRANSACTION_OVERWRITE);
    pn_put_new_fragments(out, PN_OVERWRITE_FRAGMENTS, attempt->change);
    pn_put_renumbered(out, schema, PN_MANIFEST_FIELDS, PN_OVERWRITE_FIELDS);
    pn_put_renumbered(out, schema, PN_MANIFEST_SCHEMA_METADATA, PN_OVERWRITE_SCHEMA_METADATA);
    pn_proto_end(out, begun);
}

/* Leaves the counters, the configuration, the base paths and the table's metadata. */
static pennon_status empty_table(const pn_attempt *attempt, pn_manifest_draft *draft,
                                 pennon_error *error) {
    PN_TRY(pn_draft_copy(attempt, attempt->head, draft, error));
    draft->left_out = PN_BIT(PN_MANIFEST_FIELDS) | PN_BIT(PN_MANIFEST_SCHEMA_METADATA) |
                      PN_BIT(PN_MANIFEST_FRAGMENTS) | PN_BIT(PN_MANIFEST_DATA_FORMAT);
    draft->indexes.bytes.size = 0;
    draft->reader_flags &= KEPT_FLAGS;
    draft->writer_flags &= KEPT_FLAGS;
    return PENNON_OK;
}

static pennon_status apply(const pn_attempt *attempt, pn_manifest_draft *draft,
                           pennon_error *error) {
    const pn_change *change = attempt->change;
    if (attempt->head) {
        PN_TRY(empty_table(attempt, draft, error));
    } else if (change->has_stable_row_ids) {
        draft->reader_flags = draft->writer_flags = PN_FLAG_STABLE_ROW_IDS;
    }
    pn_proto_writer *out = &draft->added;
    pn_put_renumbered(out, change->schema, PN_MANIFEST_FIELDS, PN_MANIFEST_FIELDS);
    pn_put_renumbered(out, change->schema, PN_MANIFEST_SCHEMA_METADATA,
                      PN_MANIFEST_SCHEMA_METADATA);
    const size_t format = pn_proto_begin(out, PN_MANIFEST_DATA_FORMAT);
    pn_proto_put_text(out, PN_DATA_FORMAT_NAME, "lance");
    pn_proto_put_text(out, PN_DATA_FORMAT_VERSION, change->minor == 1 ? "2.1" : "2.2");
    pn_proto_end(out, format);
    return pn_draft_add_fragments(attempt, draft, error);
}

const pn_operation pn_overwrite_operation = {
    .action = "overwrite",
    /* Field ids start again, and the configuration would speak of clusters that are gone. */
    .writer_flags = PN_FLAGS_COPIED & ~(PN_FLAG_UNIQUE_FIELD_IDS | PN_FLAG_CLUSTERING),
    .prepare = prepare_overwrite,
    .rebase = rebase_overwrite,
    .describe = describe,
    .apply = apply,
};

static pennon_status exists(const pn_target *target, pennon_error *error) {
    return pn_invalid(
        error, "a table already exists at %s; to change it, use the mode append or overwrite",
        pn_location_name(target->branch.directory).text);
}

static pennon_status prepare_creation(const pn_target *target, const pn_manifest *base,
                                      pn_change *change, pennon_error *error) {
    return base ? exists(target, error) : prepare_overwrite(target, base, change, error);
}

static pennon_status rebase_creation(const pn_attempt *attempt, const pn_intervening *other,
                                     pennon_error *error) {
    (void)other;
    return exists(attempt->target, error);
}

const pn_operation pn_create_operation = {
    .action = "create",
    .writer_flags = UINT64_MAX,
    .prepare = prepare_creation,
    .rebase = rebase_creation,
    .describe = describe,
    .apply = apply,
};
