#include "write/new_rows.h"

#include "table/schema_write.h"

static pennon_status write_schema(const pn_field *schema, uint32_t minor, pn_arena *arena,
                                  pn_bytes *out, pennon_error *error) {
    if (!schema) return pn_invalid(error, "a new or overwritten table needs a schema");
    pn_format format;
    PN_TRY(pn_format_of(2, minor, &format, error));
    return pn_schema_write(arena, schema, format, out, error);
}

pennon_status pn_new_rows_check_schema(const pn_field *schema, uint32_t minor,
                                       pennon_error *error) {
    if (minor == 0) minor = 2;
    pn_arena scratch = {0};
    pn_bytes message = {0};
    pennon_status status = write_schema(schema, minor, &scratch, &message, error);
    if (status == PENNON_OK)
        status = pn_write_spec_bind(&(pn_write_spec){0}, &scratch, message, minor, error);
    pn_arena_release(&scratch);
    return status;
}

pennon_status pn_new_rows_prepare(const pn_target *target, const pn_field *schema, pn_arena *arena,
                                  pn_change *change, pn_write_spec *spec, pennon_error *error) {
    PN_TRY(pn_change_prepare(target, change, error));
    const bool keeps_schema = target->base && change->operation == &pn_append_operation;
    if (keeps_schema) {
        PN_TRY(pn_schema_of_table(target->base, arena, &change->schema, error));
    } else {
        PN_TRY(write_schema(schema, change->minor, arena, &change->schema, error));
    }
    PN_TRY(pn_write_spec_bind(spec, arena, change->schema, change->minor, error));
    return keeps_schema && schema ? pn_input_check(schema, &spec->table, error) : PENNON_OK;
}

pennon_status pn_new_rows_commit(const pn_target *target, pn_change change,
                                 const pn_write_spec *spec, pn_input *input,
                                 pn_write_progress *progress, pennon_dataset **out,
                                 pennon_error *error) {
    pn_fragments fragments = {.is_finished_by_commit = true};
    pennon_status status = pn_fragments_write(target, spec, input, progress, &fragments, error);
    if (status == PENNON_OK) {
        change.fragments = pn_fragments_items(&fragments);
        change.fragment_count = pn_fragments_count(&fragments);
        change.sealed = fragments.sealed;
        status = pn_commit(target, &change, out, error);
        if (status != PENNON_OK && status != PENNON_OUTCOME_UNKNOWN)
            pn_fragments_discard(target, &fragments);
    }
    pn_fragments_release(&fragments);
    return status;
}
