/* Building an INVERTED index, in Lance's format 2. */
#ifndef PN_WRITE_INDEX_TEXT_INVERTED_H
#define PN_WRITE_INDEX_TEXT_INVERTED_H

#include "write/index/builder.h"

extern const pn_index_builder pn_inverted_builder;

#endif
