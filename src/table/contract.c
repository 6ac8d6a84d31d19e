#include "table/contract.h"

#include "arrow/convert.h"
#include "arrow/name_index.h"
#include "table/column_path.h"

static pennon_status check_column(const pn_field *offered, pn_name_index *offered_names,
                                  pn_name_index *declared, size_t index, pn_mismatches *found,
                                  pennon_error *error) {
    const pn_trail column = {.field = &declared->type->children[index]};
    pn_column_path path;
    pennon_status status =
        pn_column_find(offered, column.field->name,
                       pn_name_index_find(offered_names, column.field->name, index), &path, NULL);
    if (status == PENNON_OUT_OF_MEMORY) return pn_out_of_memory(error);
    if (status != PENNON_OK) {
        pn_mismatches_add(found, &column, "is missing");
    } else if (!path.is_exact) {
        pn_mismatches_add(found, &column, "is missing, though it exists in another letter case");
    } else if (pn_name_index_find(declared, column.field->name, SIZE_MAX) != index) {
        pn_mismatches_add(found, &column, "is declared twice");
    } else {
        pn_convert_check(path.fields[path.depth - 1], column.field, found);
    }
    return PENNON_OK;
}

pennon_status pn_contract_check(const pn_snapshot *snapshot, const pn_field *offered,
                                const pn_field *declared, pennon_error *error) {
    pn_mismatches found = {0};
    pennon_status status = PENNON_OK;
    pn_name_index offered_names = {.type = &offered->type},
                  declared_names = {.type = &declared->type};
    for (size_t i = 0; status == PENNON_OK && i < declared->type.child_count; i++)
        status = check_column(offered, &offered_names, &declared_names, i, &found, error);
    pn_name_index_release(&offered_names);
    pn_name_index_release(&declared_names);
    pennon_status verdict = pn_mismatches_report(&found, status == PENNON_OK ? error : NULL);
    PN_TRY(status);
    return pn_error_add_context(error, verdict,
                                "version %" PRIu64 "%s%s does not meet the declared schema",
                                snapshot->version, snapshot->branch ? " of branch " : "",
                                snapshot->branch ? snapshot->branch : "");
}
