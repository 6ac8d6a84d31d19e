/* Adding fragments. Where there is no table, this creates one. */
#include "format/flags.h"
#include "storage/location.h"
#include "table/schema.h"
#include "write/operation.h"

static pennon_status refuse_format(const pn_target *target, const pn_manifest *base,
                                   pennon_error *error) {
    pn_bytes format = base->data_format;
    if (format.size == 0)
        format = pn_bytes_of(base->writer_flags & PN_FLAG_FORMAT_2 ? "2.0" : "0.1");
    return pn_unsupported(
        error, PENNON_REASON_FILE_VERSION,
        "%s is in format %.*s, and Pennon " PENNON_VERSION
        " writes only 2.1 and 2.2; to rewrite the table in 2.2, write a scan of it "
        "back with the mode overwrite",
        pn_location_name(target->branch.directory).text, (int)pn_min(format.size, 20),
        (const char *)format.data);
}

static pennon_status prepare(const pn_target *target, const pn_manifest *base, pn_change *change,
                             pennon_error *error) {
    if (!base) return pn_overwrite_operation.prepare(target, base, change, error);
    const uint32_t minor = pn_writable_minor(base);
    if (minor == 0) return refuse_format(target, base, error);
    if (change->minor && change->minor != minor)
        return pn_invalid(error, "%s is in format 2.%" PRIu32 ", and takes no files of 2.%" PRIu32,
                          pn_location_name(target->branch.directory).text, minor, change->minor);
    change->minor = minor;
    return PENNON_OK;
}

static bool has_same_fields(const pn_field *a, const pn_field *b) {
    if (a->id != b->id || strcmp(a->name, b->name) != 0 || a->nullable != b->nullable ||
        a->is_jsonb != b->is_jsonb || a->metadata_count != b->metadata_count ||
        !pn_type_equal(&a->type, &b->type))
        return false;
    for (size_t i = 0; i < a->metadata_count; i++) {
        const pn_metadata *entry = &a->metadata[i], *match = b->metadata;
        const pn_metadata *end = b->metadata + b->metadata_count;
        while (match < end && !pn_bytes_equal(match->key, entry->key)) match++;
        if (match == end || !pn_bytes_equal(match->value, entry->value)) return false;
    }
    for (size_t i = 0; i < a->type.child_count; i++) {
        if (!has_same_fields(&a->type.children[i], &b->type.children[i])) return false;
    }
    return true;
}

/* Of several who append to a new table at once, one creates it, and the others follow if they would
 * have created the same. */
static pennon_status follow_creation(const pn_attempt *attempt, const pn_intervening *other,
                                     pennon_error *error) {
    pn_field ours, theirs;
    PN_TRY(pn_schema_of_file(other->arena, attempt->change->schema, &ours, error));
    PN_TRY(pn_schema_of_file(other->arena, other->manifest->message, &theirs, error));
    ours.metadata_count = theirs.metadata_count = 0;
    return has_same_fields(&ours, &theirs) ? PENNON_OK : pn_conflict_with(attempt, other, error);
}

static bool holds_id(const pn_field *field, int32_t id) {
    for (size_t i = 0; i < field->type.child_count; i++) {
        if (holds_id(&field->type.children[i], id)) return true;
    }
    return field->id == id;
}

/* Whether `one` has an id of `written` that `other` lacks. */
static bool has_own_id(const pn_field *one, const pn_field *other, const pn_field *written) {
    for (size_t i = 0; i < one->type.child_count; i++) {
        if (has_own_id(&one->type.children[i], other, written)) return true;
    }
    return !holds_id(other, one->id) && holds_id(written, one->id);
}

/* Our files hold values by field id. An id that was dropped can be given to a new column, since no
 * file of the table had it, and that column would show our values. A cast is a merge that moves a
 * column to a new id, under which our rows would be null. The memo is the schema before. */
static pennon_status follow_schema(const pn_attempt *attempt, const pn_intervening *other,
                                   pennon_error *error) {
    if (other->transaction.may_invalidate_rows) return pn_conflict_with(attempt, other, error);
    const pn_bytes message = other->manifest->message;
    const char *kept = pn_arena_copy(other->arena, message.data, message.size);
    pn_field written, *after = PN_NEW(other->arena, pn_field, 1);
    if (!kept || !after) return pn_out_of_memory(error);
    PN_TRY(pn_schema_of_file(other->arena, (pn_bytes){(const uint8_t *)kept, message.size}, after,
                             error));
    PN_TRY(pn_schema_of_file(other->arena,
                             attempt->base ? attempt->base->message : attempt->change->schema,
                             &written, error));
    const pn_field *before = *other->memo ? *other->memo : &written;
    const bool is_cast =
        other->transaction.kind == PN_TRANSACTION_MERGE && has_own_id(before, after, &written);
    if (is_cast || has_own_id(after, before, &written))
        return pn_conflict_with(attempt, other, error);
    *other->memo = after;
    return PENNON_OK;
}

static pennon_status rebase(const pn_attempt *attempt, const pn_intervening *other,
                            pennon_error *error) {
    if (pn_writable_minor(other->manifest) != attempt->change->minor)
        return pn_conflict_with(attempt, other, error);
    if (other->manifest->version == 1) return follow_creation(attempt, other, error);
    switch (other->transaction.kind) {
    case PN_TRANSACTION_APPEND:
    case PN_TRANSACTION_DELETE:
    case PN_TRANSACTION_CREATE_INDEX:
    case PN_TRANSACTION_REWRITE:
    case PN_TRANSACTION_RESERVE_FRAGMENTS:
    case PN_TRANSACTION_UPDATE:
    case PN_TRANSACTION_UPDATE_CONFIG:
    case PN_TRANSACTION_DATA_REPLACEMENT:
    case PN_TRANSACTION_UPDATE_BASES:
    case PN_TRANSACTION_DATA_OVERLAY: return PENNON_OK;
    case PN_TRANSACTION_MERGE:
    case PN_TRANSACTION_PROJECT: return follow_schema(attempt, other, error);
    default: return pn_conflict_with(attempt, other, error);
    }
}

static void describe(const pn_attempt *attempt, pn_proto_writer *out) {
    if (!attempt->head) {
        pn_overwrite_operation.describe(attempt, out);
        return;
    }
    const size_t begun = pn_proto_begin(out, PN_TRANSACTION_APPEND);
    pn_put_new_fragments(out, PN_APPEND_FRAGMENTS, attempt->change);
    pn_proto_end(out, begun);
}

static pennon_status apply(const pn_attempt *attempt, pn_manifest_draft *draft,
                           pennon_error *error) {
    if (!attempt->head) return pn_overwrite_operation.apply(attempt, draft, error);
    PN_TRY(pn_draft_copy(attempt, attempt->head, draft, error));
    return pn_draft_add_fragments(attempt, draft, error);
}

const pn_operation pn_append_operation = {
    .action = "append to",
    .writer_flags = PN_FLAGS_COPIED,
    .prepare = prepare,
    .rebase = rebase,
    .describe = describe,
    .apply = apply,
};
