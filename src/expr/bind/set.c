/* IN with constants. A few numbers are a pass of the range kernel each; otherwise the members go
 * into a hash table, as the bytes that the column would store for them. */
#include <math.h>

#include "expr/bind/bind.h"
#include "expr/bind/range.h"
#include "expr/eval/kernels.h"

enum { FEW = 8 };

typedef struct few_members {
    size_t count;
    pn_value_range ranges[FEW];
} few_members;

static void test_few(const pn_term *term, const pn_array *values, uint8_t *bits) {
    enum { BLOCK = 2048 };
    const few_members *few = term->data;
    uint8_t hits[BLOCK / 8];
    memset(bits, 0, pn_bitmap_size(values->length));
    for (size_t first = 0; first < values->length; first += BLOCK) {
        size_t count = pn_min(values->length - first, BLOCK);
        for (size_t i = 0; i < few->count; i++) {
            pn_range_test(&few->ranges[i], &term->args[0]->type, values, first, count, hits);
            pn_bitmap_or(bits + first / 8, hits, count);
        }
    }
}

/* Open addressing over 64-bit tags. A number of up to 8 bytes is its own tag; other members have a
 * hash for a tag and are compared in full. A tag of 0 marks a free slot. */
typedef struct member_table {
    unsigned shift; /* of a scrambled tag, to give its first slot */
    size_t mask;
    uint64_t *tags;
    pn_bytes *members; /* NULL if the tags say all */
    bool has_zero;
} member_table;

/* The slot that holds the member, or the free one where it belongs. */
PN_INLINE size_t find_slot(const member_table *table, uint64_t tag, const pn_bytes *member) {
    size_t slot = (tag ^ tag >> 32) * 0x9e3779b97f4a7c15 >> table->shift;
    while (table->tags[slot] &&
           (table->tags[slot] != tag || (member && !pn_bytes_equal(table->members[slot], *member))))
        slot = (slot + 1) & table->mask;
    return slot;
}

PN_INLINE bool has_tag(const member_table *table, uint64_t tag) {
    return tag ? table->tags[find_slot(table, tag, NULL)] != 0 : table->has_zero;
}

/* Equal floats get equal tags. */
PN_INLINE uint64_t float_tag(double value) {
    value = isnan(value) ? NAN : value + 0.0;
    return pn_load(&value, sizeof value);
}

/* Reads whole words, so 8 readable bytes follow the member. Stored hashes play no part here, and
 * for short strings this is several times quicker than pn_hash(). */
PN_INLINE uint64_t bytes_tag(pn_bytes member) {
    uint64_t hash = member.size;
    for (size_t at = 0; at < member.size; at += 8) {
        uint64_t word = pn_load(member.data + at, 8) << 8 * (8 - pn_min(member.size - at, 8));
        pn_uint128 product = (pn_uint128)(hash ^ word) * 0xd6e8feb86659fd93;
        hash = (uint64_t)product ^ (uint64_t)(product >> 64);
    }
    return hash | 1;
}

PN_INLINE bool has_member(const member_table *table, pn_bytes member) {
    return table->tags[find_slot(table, bytes_tag(member), &member)] != 0;
}

static void test_table(const pn_term *term, const pn_array *values, uint8_t *bits) {
    const member_table table = *(const member_table *)term->data;
    const void *data = values->values.data;
    const size_t count = values->length, width = values->width;
    pn_type_id id = term->args[0]->type.id;
    if (table.members) {
        PN_FILL_BITS(bits, count, has_member(&table, pn_array_value(values, row)))
    } else if (id == PN_FLOAT64) {
        PN_FILL_BITS(bits, count, has_tag(&table, float_tag(((const double *)data)[row])))
    } else if (id == PN_FLOAT32) {
        PN_FILL_BITS(bits, count, has_tag(&table, float_tag(((const float *)data)[row])))
    } else if (id == PN_FLOAT16) {
        PN_FILL_BITS(bits, count,
                     has_tag(&table, float_tag(pn_half_to_float(((const uint16_t *)data)[row]))))
    } else {
        PN_FILL_BITS(bits, count, has_tag(&table, pn_uint_at(data, width, row)))
    }
}

static void add_tag(member_table *table, uint64_t tag) {
    table->has_zero |= tag == 0;
    table->tags[find_slot(table, tag, NULL)] = tag;
}

static pennon_status add_bytes(pn_binder *b, member_table *table, pn_bytes bytes) {
    uint8_t *padded = pn_arena_alloc(b->arena, bytes.size + 8, 1);
    if (!padded) return pn_out_of_memory(b->error);
    pn_copy(padded, bytes.data, bytes.size);
    pn_bytes member = {padded, bytes.size};
    uint64_t tag = bytes_tag(member);
    size_t slot = find_slot(table, tag, &member);
    table->tags[slot] = tag;
    table->members[slot] = member;
    return PENNON_OK;
}

static pennon_status add_member(pn_binder *b, member_table *table, const pn_type *type,
                                const pn_value *value) {
    if (value->kind == PN_VALUE_BYTES) return add_bytes(b, table, value->bytes);
    if (pn_is_float(type->id)) {
        add_tag(table, float_tag(pn_value_to_double(value)));
        return PENNON_OK;
    }
    pn_value_range range = pn_range_of(PN_OP_EQUAL, type, value);
    if (pn_wide_compare(range.low, range.high) != 0) return PENNON_OK; /* no row can equal it */
    pn_bytes stored = {(const uint8_t *)&range.low, pn_type_width(type)};
    if (table->members) return add_bytes(b, table, stored);
    add_tag(table, pn_load(stored.data, stored.size));
    return PENNON_OK;
}

static pennon_status bind_table(pn_binder *b, pn_term *subject, const pn_term *const *items,
                                size_t count, pn_term **out) {
    const pn_type *type = &subject->type;
    member_table *table = PN_NEW(b->arena, member_table, 1);
    if (!table) return pn_out_of_memory(b->error);
    /* At most a quarter full, so that a miss usually ends at its first slot. */
    table->shift = (unsigned)__builtin_clzll(pn_max(4 * count, 256) - 1);
    table->mask = UINT64_MAX >> table->shift;
    table->tags = PN_NEW(b->arena, uint64_t, table->mask + 1);
    bool by_bytes = type->id >= PN_FIXED_BINARY || pn_is_decimal(type->id);
    if (by_bytes) table->members = PN_NEW(b->arena, pn_bytes, table->mask + 1);
    if (!table->tags || (by_bytes && !table->members)) return pn_out_of_memory(b->error);
    for (size_t i = 0; i < count; i++) PN_TRY(add_member(b, table, type, &items[i]->value));
    return pn_term_test(b, subject, test_table, table, FEW, out);
}

static pennon_status bind_few(pn_binder *b, pn_term *subject, const pn_term *const *items,
                              size_t count, pn_term **out) {
    few_members *few = PN_NEW(b->arena, few_members, 1);
    if (!few) return pn_out_of_memory(b->error);
    for (; few->count < count; few->count++)
        few->ranges[few->count] =
            pn_range_of(PN_OP_EQUAL, &subject->type, &items[few->count]->value);
    return pn_term_test(b, subject, test_few, few, count, out);
}

pennon_status pn_bind_set(pn_binder *b, pn_term *subject, const pn_term *const *items, size_t count,
                          pn_term **out) {
    bool few = count <= FEW && subject->type.id < PN_FIXED_BINARY;
    PN_TRY((few ? bind_few : bind_table)(b, subject, items, count, out));
    (*out)->op = PN_OP_IN;
    (*out)->members = PN_NEW(b->arena, const pn_term *, count);
    if (!(*out)->members) return pn_out_of_memory(b->error);
    pn_copy((void *)(*out)->members, (const void *)items, count * sizeof *items);
    (*out)->member_count = count;
    return PENNON_OK;
}
