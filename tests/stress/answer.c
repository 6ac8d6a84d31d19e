#include "answer.h"

#include "arrow/array.h"
#include "arrow/format.h"
#include "base/hash.h"

void answer_add_bytes(answer *to, const void *bytes, size_t size) {
    to->digest = pn_hash(size ? bytes : "", size, to->digest);
}

static void add_number(answer *to, uint64_t number) {
    answer_add_bytes(to, &number, sizeof number);
}

static void add_values(answer *to, const struct ArrowSchema *schema, const struct ArrowArray *array,
                       uint64_t first, uint64_t end);

static void add_span(answer *to, const struct ArrowSchema *schema, const struct ArrowArray *array,
                     size_t offset_width, uint64_t row) {
    uint64_t first = pn_uint_at(array->buffers[1], offset_width, row);
    uint64_t end = pn_uint_at(array->buffers[1], offset_width, row + 1);
    add_number(to, end - first);
    if (array->n_children) {
        add_values(to, schema->children[0], array->children[0], first, end);
    } else if (first < end) {
        answer_add_bytes(to, (const uint8_t *)array->buffers[2] + first, end - first);
    }
}

static void add_value(answer *to, const pn_type *type, const struct ArrowSchema *schema,
                      const struct ArrowArray *array, uint64_t row) {
    size_t width = pn_type_width(type);
    if (schema->dictionary) {
        uint64_t key = pn_uint_at(array->buffers[1], width, row);
        add_values(to, schema->dictionary, array->dictionary, key, key + 1);
    } else if (width) {
        answer_add_bytes(to, (const uint8_t *)array->buffers[1] + row * width, width);
    } else if (type->id == PN_BOOL) {
        add_number(to, pn_bit(array->buffers[1], row));
    } else if (type->id == PN_STRUCT || type->id == PN_FIXED_LIST) {
        uint64_t items = type->id == PN_STRUCT ? 1 : type->size;
        for (int64_t i = 0; i < array->n_children; i++)
            add_values(to, schema->children[i], array->children[i], row * items, (row + 1) * items);
    } else {
        bool is_large =
            type->id == PN_LARGE_STRING || type->id == PN_LARGE_BINARY || type->id == PN_LARGE_LIST;
        add_span(to, schema, array, is_large ? 8 : 4, row);
    }
}

static void add_values(answer *to, const struct ArrowSchema *schema, const struct ArrowArray *array,
                       uint64_t first, uint64_t end) {
    pn_type type = {0};
    if (pn_type_from_format(schema->format, &type, NULL) != PENNON_OK) __builtin_trap();
    for (uint64_t row = first; row < end; row++) {
        if (type.id == PN_NULL || (array->buffers[0] && !pn_bit(array->buffers[0], row))) {
            to->digest++;
        } else {
            add_value(to, &type, schema, array, row);
        }
    }
}

void answer_add_batch(answer *to, const struct ArrowSchema *schema,
                      const struct ArrowArray *batch) {
    to->rows += (uint64_t)batch->length;
    add_values(to, schema, batch, 0, (uint64_t)batch->length);
}
