/*   6 bytes   the magic
 *   2 bytes   the major and minor version
 *   2 bytes   the size of the header; 4 bytes from version 2 on
 *   header    {'descr': '<f4', 'fortran_order': False, 'shape': (2, 128), }
 *   values    by row, or by column in Fortran order */
#include "parse/npy.h"

#include <math.h>
#include <stdlib.h>

typedef struct npy_header {
    bool is_big_endian;
    char kind; /* 'f', 'i' or 'u' */
    size_t width;
    bool is_by_column;
    size_t rank;
    size_t shape[2];
} npy_header;

static _Noreturn void damaged(const char *label) {
    wrong_call(
        "%s is a damaged .npy file: its header cannot be read; save it again with numpy.save()",
        label);
}

static const char *after_key(const char *header, const char *key, const char *label) {
    const char *found = strstr(header, key);
    if (!found) damaged(label);
    found += strlen(key);
    return found + strspn(found, ": ");
}

static void read_type(npy_header *out, const char *type, const char *label) {
    bool is_simple = strlen(type) >= 5 && is_one_of(type[1], "<>|") && type[4] == '\'';
    if (!is_simple || !is_one_of(type[2], "fiu") ||
        !is_one_of(type[3], type[2] == 'f' ? "248" : "1248"))
        wrong_call("%s holds values of the type %.*s; a query needs floats or integers", label,
                   (int)smaller(strcspn(type, ","), 40), type);
    out->is_big_endian = type[1] == '>';
    out->kind = type[2];
    out->width = (size_t)(type[3] - '0');
}

static void read_shape(npy_header *out, const char *shape, const char *label) {
    if (*shape != '(') damaged(label);
    char *next = (char *)shape + 1;
    for (; is_digit(*next) && out->rank < COUNT(out->shape); next += strspn(next, "L, "))
        out->shape[out->rank++] = strtoull(next, &next, 10);
    if (*next != ')' || out->rank == 0 || out->shape[0] == 0 || out->shape[out->rank - 1] == 0)
        wrong_call("%s has the shape %.*s); a query needs (length,) or (queries, length)", label,
                   (int)smaller(strcspn(shape, ")"), 40), shape);
}

static uint64_t load(const char *bytes, size_t width, bool is_big_endian) {
    uint64_t bits = 0;
    for (size_t i = 0; i < width; i++)
        bits = bits << 8 | (uint8_t)bytes[is_big_endian ? i : width - 1 - i];
    return bits;
}

/* Leaves *file at the values. */
static npy_header read_header(span *file, const char *label) {
    enum { VERSION_AT = 6, SIZE_AT = 8 };
    if (file->size < SIZE_AT + 4) damaged(label);
    size_t size_width = file->data[VERSION_AT] == 1 ? 2 : 4;
    size_t size = load(file->data + SIZE_AT, size_width, false);
    *file = span_after(*file, SIZE_AT + size_width);
    if (size > file->size) damaged(label);

    text copy = {0};
    put_span(&copy, (span){file->data, size});
    const char *header = text_string(&copy);
    npy_header out = {.is_by_column = *after_key(header, "'fortran_order'", label) == 'T'};
    read_type(&out, after_key(header, "'descr'", label), label);
    read_shape(&out, after_key(header, "'shape'", label), label);
    text_release(&copy);
    *file = span_after(*file, size);
    return out;
}

static double from_float16(uint64_t bits) {
    int exponent = (int)(bits >> 10 & 31), fraction = (int)(bits & 1023);
    if (exponent == 31) return NAN;
    double size = exponent ? ldexp(1024 + fraction, exponent - 25) : ldexp(fraction, -24);
    return bits >> 15 ? -size : size;
}

static double read_value(const npy_header *header, const char *bytes) {
    union {
        uint64_t bits;
        float as_float;
        double as_double;
    } number = {load(bytes, header->width, header->is_big_endian)};
    size_t spare_bits = 64 - 8 * header->width;
    if (header->kind == 'u') return (double)number.bits;
    if (header->kind == 'i') return (double)((int64_t)(number.bits << spare_bits) >> spare_bits);
    if (header->width == 2) return from_float16(number.bits);
    return header->width == 4 ? number.as_float : number.as_double;
}

query parse_npy(span file, const char *label) {
    npy_header header = read_header(&file, label);
    size_t rows = header.rank == 2 ? header.shape[0] : 1, length = header.shape[header.rank - 1];
    size_t count, size;
    if (__builtin_mul_overflow(rows, length, &count) ||
        __builtin_mul_overflow(count, header.width, &size) || size != file.size)
        wrong_call("%s is a damaged .npy file: %zu bytes of values do not make its shape; save it "
                   "again with numpy.save()",
                   label, file.size);

    query out = {allocate(count, sizeof(double)), length, header.rank == 2 ? rows : 0};
    for (size_t i = 0; i < count; i++) {
        size_t stored = header.is_by_column ? i % length * rows + i / length : i;
        out.values[i] = read_value(&header, file.data + stored * header.width);
        if (!isfinite(out.values[i]))
            wrong_call(
                "%s: number %zu of vector %zu is not finite; a query holds no NaN or infinity",
                label, i % length + 1, i / length + 1);
    }
    return out;
}
