#include "index/scalar/quantile.h"

#include "compute/sort_keys.h"
#include "index/scalar/scalar_probe.h"

static bool is_on(const pn_index *index, int32_t field_id) {
    return index->field_count == 1 && index->field_ids[0] == field_id;
}

bool pn_has_scalar_index(const pn_index_list *list, int32_t field_id) {
    for (size_t i = 0; i < list->count; i++) {
        if (pn_scalar_kind_of(list->indexes[i].kind) && is_on(&list->indexes[i], field_id))
            return true;
    }
    return false;
}

static const pn_segment *largest_segment(const pn_index_list *list, int32_t field_id) {
    const pn_segment *largest = NULL;
    for (const pn_index *index = list->indexes; index < list->indexes + list->count; index++) {
        if (index->kind != PN_INDEX_BTREE || !is_on(index, field_id)) continue;
        for (size_t i = 0; i < index->segment_count; i++) {
            const pn_segment *segment = &index->segments[i];
            if (!segment->obstacle && (!largest || segment->covered_rows > largest->covered_rows))
                largest = segment;
        }
    }
    return largest;
}

/* They come before all other keys. */
static pennon_status count_nulls(pn_scalar_probe *probe, uint64_t *out) {
    PN_TRY(pn_scalar_probe_open(probe, PN_BTREE_SUMMARY_FILE));
    pn_array counts = {0};
    const pennon_status status =
        pn_scalar_probe_read(probe, "null_count", &(pn_type){.id = PN_UINT32},
                             pn_rows_range(0, probe->file.rows), &counts);
    for (size_t i = 0; status == PENNON_OK && i < counts.length; i++)
        *out += pn_uint_at(counts.values.data, sizeof(uint32_t), i);
    pn_array_release(&counts);
    return status;
}

static pennon_status read_key(pn_scalar_probe *probe, const pn_quantile *wanted, pn_array *out) {
    uint64_t before = wanted->rank;
    if (!wanted->is_from_top) PN_TRY(count_nulls(probe, &before));
    PN_TRY(pn_scalar_probe_open(probe, PN_BTREE_PAGE_FILE));
    if (before >= probe->file.rows) return PENNON_OK;
    const uint64_t row = wanted->is_from_top ? probe->file.rows - 1 - before : before;
    return pn_scalar_probe_read(probe, "values", wanted->type, pn_rows_range(row, 1), out);
}

/* It need only be near the key. *out stays NULL for a boolean, which no bound narrows much. */
static pennon_status make_literal(const pn_array *key, const pn_type *type, pennon_expr **out,
                                  pennon_error *error) {
    if (type->id == PN_BOOL) return PENNON_OK;
    if (pn_is_float(type->id) || pn_is_decimal(type->id)) {
        const pn_value number = pn_value_at(key, type, 0);
        return pennon_expr_double(pn_value_to_double(&number), out, error);
    }
    const pn_bytes bytes = pn_array_value(key, 0);
    if (pn_is_string(type->id))
        return pennon_expr_string((const char *)bytes.data, bytes.size, out, error);
    if (!pn_sort_key_is_word(type)) return pennon_expr_binary(bytes.data, bytes.size, out, error);
    const uint64_t bits = pn_uint_at(bytes.data, bytes.size, 0), sign = pn_word_order_of(type).sign;
    const int64_t number = (int64_t)((bits ^ sign) - sign);
    const pennon_time_unit unit = (pennon_time_unit)(3 * type->unit);
    switch (type->id) {
    case PN_UINT64: return pennon_expr_uint(bits, out, error);
    case PN_DATE32: return pennon_expr_date((int32_t)number, out, error);
    case PN_DATE64: return pennon_expr_timestamp(number, PENNON_MILLISECONDS, false, out, error);
    case PN_TIMESTAMP: return pennon_expr_timestamp(number, unit, type->zone != NULL, out, error);
    case PN_TIME32:
    case PN_TIME64: return pennon_expr_time(number, unit, out, error);
    case PN_DURATION: return pennon_expr_duration(number, unit, out, error);
    default: return pennon_expr_int(number, out, error);
    }
}

pennon_status pn_quantile_find(const pn_snapshot *snapshot, const pn_index_list *list,
                               const pn_quantile *wanted, pn_workspace *work, pennon_expr **out,
                               pennon_error *error) {
    *out = NULL;
    pn_scalar_probe probe = {snapshot, list, work, .error = error,
                             .segment = largest_segment(list, wanted->field_id)};
    if (!probe.segment) return PENNON_OK;
    pn_array key = {0};
    pennon_status status = read_key(&probe, wanted, &key);
    pn_scalar_probe_close(&probe);
    if (status == PENNON_OK && key.length && pn_array_is_valid(&key, 0))
        status = make_literal(&key, wanted->type, out, error);
    pn_array_release(&key);
    const bool has_no_literal = status == PENNON_INVALID_ARGUMENT; /* as for the year 10000 */
    return has_no_literal || pn_is_index_trouble(status) ? PENNON_OK : status;
}
