#include "file/file.h"

#include "base/cursor.h"
#include "file/container.h"
#include "file/v0_1/legacy.h"
#include "file/v2_0/column.h"
#include "file/v2_1/column.h"
#include "storage/checksums.h"

/* Holds all the metadata of a file with a few dozen pages. */
enum { TAIL_SIZE = 8 << 10 };

pennon_status pn_format_of(uint32_t major, uint32_t minor, pn_format *out, pennon_error *error) {
    if (major == 0 && minor <= 3) {
        *out = minor == 3 ? PN_FORMAT_2_0 : PN_FORMAT_0_1; /* 2.0 was first numbered 0.3 */
    } else if (major == 2 && minor <= 2) {
        *out = (pn_format)(PN_FORMAT_2_0 + minor);
    } else {
        return pn_unsupported(error, PENNON_REASON_FILE_VERSION,
                              "Lance file format %" PRIu32 ".%" PRIu32
                              " is unstable or too new; formats 0.1, 2.0, 2.1 and 2.2 are read",
                              major, minor);
    }
    return PENNON_OK;
}

const char *pn_format_name(pn_format format) {
    static const char *const names[] = {"0.1", "2.0", "2.1", "2.2"};
    return names[format];
}

/* Every format ends with u16 major, u16 minor and "LANC". */
static pennon_status open_by_tail(pn_object *object, pn_bytes tail, pn_column_list wanted,
                                  pn_file **out, pennon_error *error) {
    if (tail.size < 8 || memcmp(tail.data + tail.size - 4, "LANC", 4) != 0)
        return pn_corrupt(error, "it does not end as a Lance file does; it may be cut short");
    pn_cursor in = pn_cursor_over((pn_bytes){tail.data + tail.size - 8, 4});
    uint16_t major = pn_cursor_u16le(&in);
    pn_format format;
    PN_TRY(pn_format_of(major, pn_cursor_u16le(&in), &format, error));
    if (format == PN_FORMAT_0_1) return pn_v0_1_open(object, tail, out, error);
    return pn_container_open(object, tail, wanted, out, error);
}

pennon_status pn_file_open(pn_object *object, pn_file **out, pennon_error *error) {
    return pn_file_open_for(object, (pn_column_list){0}, out, error);
}

pennon_status pn_file_open_for(pn_object *object, pn_column_list wanted, pn_file **out,
                               pennon_error *error) {
    *out = NULL;
    pn_object_set_checksums(object, NULL);
    uint8_t tail[TAIL_SIZE];
    size_t size = pn_min(pn_object_size(object), sizeof tail);
    const pn_read read = {pn_object_size(object) - size, size, tail};
    /* Where requests are dear, this one brings all the metadata of most files, or the whole file.
     */
    size_t near =
        pn_min(pn_object_size(object), pn_object_is_remote(object) ? PN_REMOTE_TAIL_SIZE : size);
    if (pn_object_size(object) <= near + near / 2) near = pn_object_size(object);
    PN_TRY(pn_object_prefetch(object, &(pn_read){pn_object_size(object) - near, near, NULL}, 1,
                              error));
    PN_TRY(pn_object_read_ranges(object, &read, 1, error));
    PN_TRY(open_by_tail(object, (pn_bytes){tail, size}, wanted, out, error));
    pn_file_check_reads(*out, object);
    return PENNON_OK;
}

void pn_file_check_reads(const pn_file *file, pn_object *object) {
    pn_object_set_checksums(object, file->checksums);
}

pennon_status pn_file_read(const pn_file_reader *reader, const pn_selector *selector, pn_rows rows,
                           pn_array *out, pennon_error *error) {
    switch (reader->file->format) {
    case PN_FORMAT_0_1: return pn_v0_1_read(reader, selector, rows, out, error);
    case PN_FORMAT_2_0: return pn_v2_0_read(reader, selector, rows, out, error);
    default: return pn_v2_1_read(reader, selector, rows, out, error);
    }
}

pennon_status pn_file_read_coded(const pn_file_reader *reader, const pn_selector *selector,
                                 pn_rows rows, const pn_array *model, pn_coded *out,
                                 pennon_error *error) {
    *out = (pn_coded){0};
    switch (reader->file->format) {
    case PN_FORMAT_0_1: return PENNON_OK;
    case PN_FORMAT_2_0: return pn_v2_0_read_coded(reader, selector, rows, model, out, error);
    default: return pn_v2_1_read_coded(reader, selector, rows, model, out, error);
    }
}
