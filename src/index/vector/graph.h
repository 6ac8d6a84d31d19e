/* The HNSW graph of one partition. Its nodes are the partition's rows. Level 0 has them all, and
 * each level above it a few of those below, with longer links. */
#ifndef PN_INDEX_VECTOR_GRAPH_H
#define PN_INDEX_VECTOR_GRAPH_H

#include "index/file.h"
#include "index/vector/beam.h"

#define PN_GRAPH_NODES "__vector_id"
#define PN_GRAPH_LINKS "__neighbors"

enum { PN_MOST_LEVELS = 32 };

typedef struct pn_graph {
    size_t level_count;
    size_t level_starts[PN_MOST_LEVELS + 1]; /* among the entries */
    pn_array nodes;                          /* of each entry; ascending within a level */
    pn_array links;                          /* of each entry: a list of nodes */
} pn_graph;

/* `entries` are the file's rows for a partition of `node_count`. Entries in an order that we do not
 * know give a graph without levels. The caller releases *out, which starts as {0}. */
PN_STATUS pn_graph_read(pn_index_file *file, pn_rows entries, size_t node_count, pn_graph *out,
                        pennon_error *error);
void pn_graph_release(pn_graph *graph);

/* Of a pn_graph; none if the node is not on that level. */
pn_links_fn pn_graph_links;

/* Looks for the `width` nearest nodes of a graph that has levels. */
PN_STATUS pn_graph_walk(const pn_graph *graph, size_t width, pn_walk *walk, pennon_error *error);

#endif
