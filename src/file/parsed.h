/* Metadata of a file that is parsed on first use, and then shared without a lock.
 *
 * There is a piece for each column and each page, so they are packed into slabs that live as long
 * as the file. A thread fills one slab at a time. */
#ifndef PN_FILE_PARSED_H
#define PN_FILE_PARSED_H

#include "file/file.h"

/* The first member of each piece. */
typedef struct pn_parsed {
    pn_arena arena;            /* holds the struct itself */
    pn_dictionary *dictionary; /* may be NULL */
    struct pn_parsed *next;    /* the file's own; set after publishing, so copy no such struct */
} pn_parsed;

typedef _Atomic(pn_parsed *) pn_lazy;

/* `size` zeroed bytes that start with a pn_parsed, or NULL. The same reader then publishes or
 * discards it. */
void *pn_parsed_create(const pn_file_reader *reader, size_t size);
void pn_parsed_discard(const pn_file_reader *reader, pn_parsed *parsed);

/* Puts `parsed` into an empty slot, where it lives as long as the file, and returns it. If another
 * thread was first, discards it and returns that thread's. */
void *pn_parsed_publish(const pn_file_reader *reader, pn_lazy *slot, pn_parsed *parsed);

void pn_parsed_set_init(pn_parsed_set *set, size_t column_count);
void pn_parsed_set_release(pn_parsed_set *set);

#endif
