/* Format 0.1, which pylance wrote by default until 0.17. Integers are little-endian.
 *
 *   pages        the rows are cut into groups, and each field has a page in each group
 *   page table   for each field, then each group: i64 position, i64 count of values
 *   metadata     u32 size, then a message of where each group starts (2) and the table lies (3)
 *   footer       i64 position of the metadata; u16 major, u16 minor; "LANC"
 *
 * A page of fixed-width values, dictionary keys or a fixed-size list is just the values. A list's
 * is count + 1 offsets into its items' page of the same group. For strings the table points at
 * count + 1 i64 positions in the file. Structs have no page. No validity is stored: an empty string
 * of a nullable field stands for null, and other nulls were lost when the file was written. */
#ifndef PN_FILE_V0_1_LEGACY_H
#define PN_FILE_V0_1_LEGACY_H

#include "file/file.h"

/* `tail` is the end of the file, which pn_file_open() has read. */
PN_STATUS pn_v0_1_open(pn_object *object, pn_bytes tail, pn_file **out, pennon_error *error);

/* See pn_file_read(). A selector's column is its field's row in the page table. */
PN_STATUS pn_v0_1_read(const pn_file_reader *reader, const pn_selector *selector, pn_rows rows,
                       pn_array *out, pennon_error *error);

/* The values of a dictionary field are a page of `count` values of `type` in the manifest file. */
PN_STATUS pn_v0_1_dictionary(pn_bytes manifest, uint64_t position, uint64_t count,
                             const pn_type *type, pn_dictionary **out, pennon_error *error);

#endif
