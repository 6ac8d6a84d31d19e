/* The functions on JSON. They work on its stored, binary form; text is turned into that first. */
#include <math.h>

#include "base/utf8.h"
#include "expr/functions/cast/cast.h"
#include "expr/json/path.h"

/* Of a function's scratch space, these hold: */
enum { PARSED, FOUND, STACK, MADE };

static pennon_status document_of(pn_call *call, pn_bytes *out) {
    pn_row_scratch *scratch = call->scratch;
    *out = pn_text_arg(call, 0);
    /* A column of JSON has the type of text even where it was read in its stored form. */
    const bool is_stored = out->size == 0 || pn_utf8_continues(*out->data) ||
                           (out->size >= 4 && memchr(out->data, 0, out->size));
    if (is_stored) return PENNON_OK;
    scratch->work[PARSED].size = 0;
    PN_TRY(pn_jsonb_write_text(*out, &scratch->work[FOUND], &scratch->work[PARSED], call->error));
    *out = pn_buffer_bytes(&scratch->work[PARSED]);
    return PENNON_OK;
}

static pennon_status root_of(pn_call *call, pn_jsonb *out) {
    pn_bytes document;
    PN_TRY(document_of(call, &document));
    return pn_jsonb_root(document, out, call->error);
}

static pennon_status jsonb_row(pn_call *call) {
    call->result.kind = PN_VALUE_BYTES;
    return document_of(call, &call->result.bytes);
}

static pennon_status prepare_jsonb(pn_binder *b, pn_term **call) {
    (void)b;
    (*call)->type = PN_JSONB;
    return PENNON_OK;
}

/* Follows the making of text from stored bytes. */
static pennon_status check_text(pn_call *call) {
    const pn_buffer *text = &call->out->values;
    call->is_built = true;
    if (pn_is_utf8((pn_bytes){text->data + call->start, text->size - call->start}))
        return PENNON_OK;
    return pn_corrupt(call->error, "a string within JSON is not UTF-8");
}

static pennon_status print(pn_call *call, pn_jsonb value) {
    return pn_jsonb_print(value, &call->out->values, call->out->limit, &call->scratch->work[STACK],
                          call->error);
}

static pennon_status return_text(pn_call *call, pn_jsonb value) {
    PN_TRY(print(call, value));
    return check_text(call);
}

pennon_status pn_json_text_row(pn_call *call) {
    pn_jsonb root;
    PN_TRY(root_of(call, &root));
    return return_text(call, root);
}

/* The second argument is a key of an object, or the digits of a position from 0 in an array. */
static pennon_status member_of(pn_call *call, pn_jsonb *out) {
    pn_bytes key = pn_text_arg(call, 1);
    int64_t index;
    PN_TRY(root_of(call, out));
    if (pn_jsonb_kind(*out) != PN_JSONB_ARRAY) return pn_jsonb_member(*out, key, out, call->error);
    const bool is_index = pn_take_digits(&key, 18, &index) && key.size == 0;
    return pn_jsonb_element(*out, is_index ? (uint64_t)index : UINT64_MAX, out, call->error);
}

static pennon_status get_row(pn_call *call) {
    pn_jsonb value;
    PN_TRY(member_of(call, &value));
    if (value.type == PN_JSONB_ABSENT) return PENNON_OK;
    if (value.type == PN_JSONB_CONTAINER) return pn_call_return(call, pn_value_bytes(value.bytes));
    call->is_built = true;
    PN_TRY(pn_array_reserve_values(call->out, 8 + value.bytes.size, call->error));
    return pn_jsonb_write_values(&value, 1, false, &call->out->values, call->error);
}

/* These give null for a value that they cannot convert. */

static pennon_status get_string_row(pn_call *call) {
    pn_jsonb value;
    PN_TRY(member_of(call, &value));
    if (value.type == PN_JSONB_NULL || value.type >= PN_JSONB_CONTAINER) return PENNON_OK;
    PN_TRY(value.type == PN_JSONB_STRING ? pn_call_add_text(call, value.bytes)
                                         : print(call, value));
    return check_text(call);
}

static bool read_number(pn_bytes text, pn_jsonb_number *out) {
    pn_value read;
    if (!pn_read_text(text, &PN_TYPE(PN_FLOAT64), NULL, &read)) return false;
    out->real = read.real;
    out->is_integer =
        pn_read_text(text, &PN_TYPE(PN_INT64), NULL, &read) && pn_value_is_int64(&read);
    if (out->is_integer) out->integer = (pn_int128)read.number.digits.low;
    return true;
}

/* From a number, a truth or the text of a number. To an integer, a fraction is rounded. */
static pennon_status get_number_row(pn_call *call) {
    pn_jsonb value;
    PN_TRY(member_of(call, &value));
    pn_jsonb_number number = {true, value.type == PN_JSONB_TRUE, value.type == PN_JSONB_TRUE};
    if (value.type == PN_JSONB_NULL || value.type >= PN_JSONB_CONTAINER) return PENNON_OK;
    if (value.type == PN_JSONB_STRING && !read_number(value.bytes, &number)) return PENNON_OK;
    if (value.type == PN_JSONB_NUMBER) PN_TRY(pn_jsonb_read_number(value, &number, call->error));
    if (call->term->type.id == PN_FLOAT64) return pn_call_return(call, pn_value_float(number.real));
    if (number.is_integer ? number.integer > INT64_MAX
                          : !(number.real >= -0x1p63 && number.real < 0x1p63))
        return PENNON_OK;
    return pn_call_return(
        call, pn_value_integer(number.is_integer ? number.integer : llround(number.real)));
}

static pennon_status get_bool_row(pn_call *call) {
    pn_jsonb value;
    pn_jsonb_number number = {0};
    PN_TRY(member_of(call, &value));
    if (value.type == PN_JSONB_NULL || value.type >= PN_JSONB_CONTAINER) return PENNON_OK;
    if (value.type == PN_JSONB_NUMBER) PN_TRY(pn_jsonb_read_number(value, &number, call->error));
    if (value.type != PN_JSONB_STRING)
        return pn_call_return(call, pn_value_bool(value.type == PN_JSONB_TRUE || number.real != 0));
    const bool is_true = pn_is_word(value.bytes, "true") || pn_is_word(value.bytes, "yes");
    const bool is_false = pn_is_word(value.bytes, "false") || pn_is_word(value.bytes, "no");
    return is_true || is_false ? pn_call_return(call, pn_value_bool(is_true)) : PENNON_OK;
}

static pennon_status prepare_path(pn_binder *b, pn_term **call) {
    const pn_json_step **path;
    if (!pn_term_holds((*call)->args[1], PN_VALUE_BYTES)) return PENNON_OK;
    PN_TRY(PN_BINDER_NEW(b, 1, &path));
    (*call)->data = (const void *)path;
    return pn_json_path_parse((*call)->args[1]->value.bytes, b->arena, path, b->error);
}

typedef struct matches {
    const pn_jsonb *values;
    size_t count;
} matches;

static pennon_status find(pn_call *call, matches *out) {
    pn_buffer *found = &call->scratch->work[FOUND];
    pn_jsonb root;
    PN_TRY(root_of(call, &root));
    const pn_json_step *const *prepared = call->term->data, *path = prepared ? *prepared : NULL;
    pn_arena arena = {0};
    pennon_status status =
        prepared ? PENNON_OK : pn_json_path_parse(pn_text_arg(call, 1), &arena, &path, call->error);
    if (status == PENNON_OK) status = pn_json_path_find(path, root, found, call->error);
    if (!prepared) pn_arena_release(&arena);
    *out = (matches){(const pn_jsonb *)found->data, found->size / sizeof(pn_jsonb)};
    return status;
}

static pennon_status exists_row(pn_call *call) {
    matches found;
    PN_TRY(find(call, &found));
    return pn_call_return(call, pn_value_bool(found.count != 0));
}

/* Several matches make an array. */
static pennon_status extract_row(pn_call *call) {
    matches found;
    PN_TRY(find(call, &found));
    if (found.count < 2) return found.count ? return_text(call, found.values[0]) : PENNON_OK;
    for (size_t i = 0; i < found.count; i++) {
        PN_TRY(pn_call_add_text(call, pn_bytes_of(i ? "," : "[")));
        PN_TRY(print(call, found.values[i]));
    }
    PN_TRY(pn_call_add_text(call, pn_bytes_of("]")));
    return check_text(call);
}

/* Lance's: null, boolean, int64, float64, string, array and object, from 0. */
static pennon_status type_tag_of(const pn_call *call, pn_jsonb value, int *out) {
    static const int tags[] = {0, 4, 3, 1, 1, 5};
    pn_jsonb_number number = {0};
    if (value.type == PN_JSONB_NUMBER) PN_TRY(pn_jsonb_read_number(value, &number, call->error));
    *out = number.is_integer && number.integer <= INT64_MAX
               ? 2
               : tags[value.type] + (pn_jsonb_kind(value) == PN_JSONB_OBJECT);
    return PENNON_OK;
}

static pennon_status extract_with_type_row(pn_call *call) {
    pn_buffer *made = &call->scratch->work[MADE];
    matches found = {0};
    int tag = 0;
    if (call->args[0].kind != PN_VALUE_NULL && call->args[1].kind != PN_VALUE_NULL)
        PN_TRY(find(call, &found));
    PN_TRY(pn_buffer_reset(&call->scratch->work[STACK], 2 * sizeof(pn_value), call->error));
    pn_value *fields = (pn_value *)call->scratch->work[STACK].data;
    fields[0] = pn_value_null();
    if (found.count) {
        uint64_t size = 0;
        for (size_t i = 0; i < found.count; i++) size += found.values[i].bytes.size;
        if (size > PN_LONGEST_TEXT)
            return pn_unsupported(call->error, PENNON_REASON_LIMIT,
                                  "a JSON path finds more than 256 MiB");
        pn_jsonb value = found.values[0];
        made->size = 0;
        if (found.count > 1 || value.type != PN_JSONB_CONTAINER)
            PN_TRY(pn_jsonb_write_values(found.values, found.count, found.count > 1, made,
                                         call->error));
        fields[0] = pn_value_bytes(made->size ? pn_buffer_bytes(made) : value.bytes);
        PN_TRY(pn_jsonb_root(fields[0].bytes, &value, call->error));
        PN_TRY(type_tag_of(call, value, &tag));
    }
    fields[1] = pn_value_integer(tag);
    return pn_call_return(call,
                          (pn_value){.kind = PN_VALUE_STRUCT, .items = {2, .values = fields}});
}

static pennon_status prepare_extract_with_type(pn_binder *b, pn_term **call) {
    static const pn_field fields[] = {
        {"value", .nullable = true, .type = {PN_LARGE_BINARY, .key = PN_STRING}},
        {"type_tag", .type.id = PN_UINT8}};
    (*call)->type = (pn_type){.id = PN_STRUCT, .child_count = PN_COUNT(fields), .children = fields};
    return prepare_path(b, call);
}

/* Of the first match, if that is an array. */
static pennon_status array_length_row(pn_call *call) {
    matches found;
    pn_jsonb_items items;
    PN_TRY(find(call, &found));
    if (found.count == 0 || pn_jsonb_kind(found.values[0]) != PN_JSONB_ARRAY) return PENNON_OK;
    PN_TRY(pn_jsonb_items_of(found.values[0], &items, call->error));
    return pn_call_return(call, pn_value_integer(pn_jsonb_left(&items)));
}

/* An element matches its own JSON text, and a string also that without the quotes. */
static pennon_status is_written_as(pn_call *call, pn_jsonb element, pn_bytes wanted, bool *out) {
    pn_buffer *made = &call->scratch->work[MADE];
    made->size = 0;
    PN_TRY(pn_jsonb_print(element, made, SIZE_MAX, &call->scratch->work[STACK], call->error));
    const pn_bytes written = pn_buffer_bytes(made);
    *out = pn_bytes_equal(written, wanted) ||
           (element.type == PN_JSONB_STRING &&
            pn_bytes_equal((pn_bytes){written.data + 1, written.size - 2}, wanted));
    return PENNON_OK;
}

static pennon_status array_contains_row(pn_call *call) {
    matches found;
    bool contains = false;
    PN_TRY(find(call, &found));
    for (size_t i = 0; i < found.count && !contains; i++) {
        pn_jsonb_items items;
        pn_jsonb element;
        PN_TRY(pn_jsonb_items_of(found.values[i], &items, call->error));
        while (items.kind == PN_JSONB_ARRAY && pn_jsonb_left(&items) && !contains) {
            PN_TRY(pn_jsonb_next(&items, &(pn_bytes){0}, &element, call->error));
            PN_TRY(is_written_as(call, element, pn_text_arg(call, 2), &contains));
        }
    }
    return pn_call_return(call, pn_value_bool(contains));
}

const pn_function pn_json_functions[] = {
    {"jsonb", "j", .row = jsonb_row, prepare_jsonb, .can_fail = true},
    {"json_get", "js", .row = get_row, prepare_jsonb, .can_fail = true},
    {"json_get_string", "js", PN_GIVES_STRING, get_string_row, .can_fail = true},
    {"json_get_int", "js", PN_GIVES_INT64, get_number_row, .can_fail = true},
    {"json_get_float", "js", PN_GIVES_DOUBLE, get_number_row, .can_fail = true},
    {"json_get_bool", "js", PN_GIVES_BOOL, get_bool_row, .can_fail = true},
    {"json_exists", "js", PN_GIVES_BOOL, exists_row, prepare_path, .can_fail = true},
    {"json_extract", "js", PN_GIVES_STRING, extract_row, prepare_path, .can_fail = true},
    {"json_extract_with_type", "js", .row = extract_with_type_row, prepare_extract_with_type,
     .takes_nulls = true, .can_fail = true},
    {"json_array_length", "js", PN_GIVES_INT64, array_length_row, prepare_path, .can_fail = true},
    {"json_array_contains", "jss", PN_GIVES_BOOL, array_contains_row, prepare_path,
     .can_fail = true},
    {0},
};
