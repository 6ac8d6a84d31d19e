/* A BLOOMFILTER has a split-block Bloom filter of each zone's values, as Parquet defines it.
 *
 *   bloomfilter.lance   has_null, bloom_filter_data, and the columns of index/scalar/zones.h
 *   a filter            blocks of eight u32 words
 *
 * A value is the XXH64 of its stored bytes. The upper half of that chooses a block, and the lower
 * half, times a constant for each word, one bit of every word. */
#include <math.h>

#include "base/hash.h"
#include "index/scalar/zones.h"

enum { HAS_NULL = PN_ZONE_COLUMNS };
enum {
    BLOCK_WORDS = 8,
    BLOCK_BYTES = 4 * BLOCK_WORDS,
    LONGEST_RUN = 32,
    MOST_VALUES = 1024 /* half of all zones seem to have one of so many */
};

static bool is_hashed(const pn_type *type) {
    return pn_is_integer(type->id) || type->id == PN_FLOAT32 || type->id == PN_FLOAT64 ||
           type->id == PN_STRING || type->id == PN_LARGE_STRING || type->id == PN_BINARY ||
           type->id == PN_LARGE_BINARY || pn_type_family(type) == PN_FAMILY_MOMENT ||
           pn_type_family(type) == PN_FAMILY_TIME;
}

/* NaNs are equal, but their bits are not. */
static bool is_nan(const pn_term *constant) {
    return pn_term_holds(constant, PN_VALUE_FLOAT) && isnan(constant->value.real);
}

static bool serves(const pn_question *question) {
    const pn_term *term = question->condition;
    if (question->negated || term->count == 0 || term->args[0]->kind != PN_TERM_COLUMN ||
        !is_hashed(question->type))
        return false;
    if (term->kind != PN_TERM_TEST) return term->kind == PN_TERM_IS_NULL;
    if (term->op != PN_OP_IN) return term->equals && !is_nan(term->equals);
    for (size_t i = 0; i < term->member_count; i++) {
        if (is_nan(term->members[i])) return false;
    }
    return term->member_count <= MOST_VALUES;
}

static pennon_status read_zones(pn_scalar_probe *probe, pn_rows all, pn_index_part *out) {
    const pn_field *column = pn_snapshot_field(probe->snapshot, probe->question->field_id);
    if (column->is_jsonb || column->type.id != probe->question->type->id)
        return pn_unsupported(probe->error, PENNON_REASON_TYPE,
                              "its column is not stored as filters see it");
    out->counts_deleted = pn_field_metadata(probe->file.schema, "null_bitmap").data != NULL;
    PN_TRY(pn_scalar_probe_read(probe, "has_null", &(pn_type){.id = PN_BOOL}, all,
                                &out->columns[HAS_NULL]));
    return pn_zones_read(probe, all, out);
}

static pennon_status read_filters(pn_scalar_probe *probe, pn_entries zones,
                                  const pn_index_part *summary, pn_index_part *out) {
    (void)summary;
    PN_TRY(pn_scalar_probe_open(probe, PN_BLOOM_FILTER_FILE));
    PN_TRY(pn_scalar_probe_read(probe, "bloom_filter_data", &(pn_type){.id = PN_BINARY},
                                pn_rows_range(zones.first, zones.count), out->columns));
    for (size_t i = 0; i < zones.count; i++) {
        const size_t size = pn_array_value(out->columns, i).size;
        if (size == 0 || size % BLOCK_BYTES)
            return pn_corrupt(probe->error, "it has a filter of %zu bytes", size);
    }
    return PENNON_OK;
}

static pennon_status add_hash(pn_scalar_probe *probe, const pn_value *value) {
    const pn_type *type = probe->question->type;
    uint8_t stored[sizeof(uint64_t)];
    const bool is_bytes = value->kind == PN_VALUE_BYTES;
    if (!is_bytes && pn_value_store(value, type, stored, NULL) != PENNON_OK) {
        probe->has_declined = true;
        return PENNON_OK;
    }
    const pn_bytes bytes = is_bytes ? value->bytes : (pn_bytes){stored, pn_type_width(type)};
    const uint64_t hash = pn_hash(bytes.data, bytes.size, 0);
    return pn_buffer_append(&probe->positions, &hash, sizeof hash, probe->error);
}

/* Leaves the hashes of all values that pass in probe->positions, or declines. */
static pennon_status hash_values(pn_scalar_probe *probe) {
    const pn_bounds_test *test = probe->question->bounds;
    probe->positions.size = 0;
    for (size_t i = 0; i < pn_bounds_test_span_count(test) && !probe->has_declined; i++) {
        const pn_value *value = pn_bounds_test_only_value(test, i);
        probe->has_declined = !value;
        if (value) PN_TRY(add_hash(probe, value));
        if (!value || value->kind != PN_VALUE_FLOAT || value->real != 0) continue;
        const pn_value other_zero = pn_value_float(-value->real);
        PN_TRY(add_hash(probe, &other_zero));
    }
    return PENNON_OK;
}

static bool may_hold(pn_bytes filter, uint64_t hash) {
    static const uint32_t SALTS[BLOCK_WORDS] = {0x47b6137b, 0x44974d91, 0x8824ad5b, 0xa2b7289d,
                                                0x705495c7, 0x2df1424b, 0x9efc4947, 0x5c6bfb31};
    const size_t block = (hash >> 32) * (filter.size / BLOCK_BYTES) >> 32;
    for (size_t word = 0; word < BLOCK_WORDS; word++) {
        const uint32_t bit = (uint32_t)(hash * SALTS[word]) >> 27;
        if (!pn_bit(filter.data + block * BLOCK_BYTES, word * 32 + bit)) return false;
    }
    return true;
}

/* Appends a byte for each zone to probe->passed. */
static pennon_status test_filters(pn_scalar_probe *probe, const pn_index_part *run) {
    const uint64_t *hashes = (const uint64_t *)probe->positions.data;
    for (size_t zone = 0; zone < run->columns->length; zone++) {
        const pn_bytes filter = pn_array_value(run->columns, zone);
        uint8_t passes = false;
        for (size_t i = 0; !passes && i < probe->positions.size / sizeof *hashes; i++)
            passes = may_hold(filter, hashes[i]);
        PN_TRY(pn_buffer_append(&probe->passed, &passes, sizeof passes, probe->error));
    }
    return PENNON_OK;
}

/* Sets a bit of probe->chosen for each zone that is asked about and may have one of the values. */
static pennon_status choose_zones(pn_scalar_probe *probe, const pn_index_part *zones) {
    const size_t total = zones->columns->length;
    PN_TRY(pn_buffer_reset(&probe->chosen, pn_bitmap_size(total), probe->error));
    pn_bitmap_fill(probe->chosen.data, 0, probe->chosen.size * 8, false);
    for (size_t zone = 0; zone < total; zone++) {
        const uint64_t id = pn_zone_number(zones, PN_ZONE_FRAGMENT, zone);
        if (pn_scalar_probe_found(probe, pn_snapshot_fragment(probe->snapshot, id)))
            pn_bit_put(probe->chosen.data, zone, true);
    }
    probe->passed.size = 0;
    PN_TRY(pn_scalar_probe_each_run(probe, zones, LONGEST_RUN, read_filters, test_filters));
    for (size_t zone = 0, tested = 0; zone < total; zone++) {
        if (pn_bit(probe->chosen.data, zone))
            pn_bit_put(probe->chosen.data, zone, probe->passed.data[tested++]);
    }
    return PENNON_OK;
}

static bool is_chosen(const pn_scalar_probe *probe, const pn_index_part *zones, size_t zone) {
    (void)zones;
    return pn_bit(probe->chosen.data, zone);
}

static bool has_null(const pn_scalar_probe *probe, const pn_index_part *zones, size_t zone) {
    (void)probe;
    return pn_bit(zones->columns[HAS_NULL].values.data, zone);
}

static pennon_status search(pn_scalar_probe *probe, const pn_index_part *zones) {
    if (probe->question->condition->kind == PN_TERM_IS_NULL)
        return pn_zones_search(probe, zones, has_null, zones->counts_deleted);
    PN_TRY(hash_values(probe));
    if (probe->has_declined) return PENNON_OK;
    PN_TRY(choose_zones(probe, zones));
    return pn_zones_search(probe, zones, is_chosen, zones->counts_deleted);
}

const pn_scalar_kind pn_bloom_filter_kind = {PN_BLOOM_FILTER_FILE, read_zones, search,
                                             .serves = serves, .is_loose = true};
