/* The HNSW graph of one partition. Its nodes are the partition's rows. Level 0 has them all, and
 * each level above it a few of those below, with longer links. */
#ifndef PN_INDEX_VECTOR_GRAPH_H
#define PN_INDEX_VECTOR_GRAPH_H

#include "index/file.h"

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

typedef struct pn_visit {
    float distance;
    uint32_t node;
    bool is_expanded;
} pn_visit;

/* Writes the distances of at most PN_MEASURED_AT_ONCE nodes, which are in any order. */
enum { PN_MEASURED_AT_ONCE = 256 };
typedef void pn_measure_fn(void *user, pn_rows nodes, float *distances);

/* One thread's means of walking. Its buffers start empty, and are its owner's to release. */
typedef struct pn_walk {
    pn_measure_fn *measure;
    void *user;
    pn_buffer seen;
    pn_buffer beam; /* of pn_visit, nearest first: the result */
} pn_walk;

/* Looks for the `width` nearest nodes of a graph that has levels. */
PN_STATUS pn_graph_walk(const pn_graph *graph, size_t width, pn_walk *walk, pennon_error *error);

#endif
