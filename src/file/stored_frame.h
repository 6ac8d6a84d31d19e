/* Large values that zstd could not shrink, such as images and audio. Their frames hold the plain
 * bytes in stored blocks, which can be read straight to their place. That saves one of two copies
 * and costs a read for each block, so it suits local files only. */
#ifndef PN_FILE_STORED_FRAME_H
#define PN_FILE_STORED_FRAME_H

#include "arrow/array.h"
#include "file/container.h"

/* Enough of a value to hold its size, its frame's header and its first block's. */
enum { PN_FRAME_HEAD = 8 + 14 + 3 };

/* `value` is a part of `buffer`, framed as compression.h says, and `head` its first PN_FRAME_HEAD
 * bytes or more. Appends it as a row of `to`, a BYTES array, if it is a sound frame of stored
 * blocks. Anything else, damage too, is pn_inflate()'s to judge, and adds nothing to `to`. */
PN_STATUS pn_read_stored_frame(const pn_file_reader *reader, pn_extent buffer, pn_extent value,
                               pn_bytes head, pn_array *to, bool *was_read, pennon_error *error);

#endif
