/* Building the graph of one partition. The graph depends on the seed, and not on the threads. */
#ifndef PN_WRITE_INDEX_VECTOR_HNSW_H
#define PN_WRITE_INDEX_VECTOR_HNSW_H

#include "index/vector/graph.h"
#include "runtime/pool.h"
#include "write/index/progress.h"
#include "write/index/vector/ruler.h"

#define PN_NO_NODE UINT32_MAX

typedef struct pn_hnsw_settings {
    uint64_t links;      /* of a node, at most; twice as many on level 0 */
    uint64_t beam_width; /* of the search for them; at least `links` */
    uint64_t most_levels;
    uint64_t seed;
} pn_hnsw_settings;

typedef struct pn_hnsw_request {
    pn_hnsw_settings settings;
    const pn_code_space *space; /* its rows, at least one, are the nodes */
    /* May be NULL: a graph whose links are worth keeping, and what each of its nodes is now, or
     * PN_NO_NODE. */
    const pn_graph *old;
    const uint32_t *renumbered;
    pn_pool *pool;
    pn_index_progress *progress; /* advances by a step for each node */
    pn_memory *memory;           /* for the links; may be NULL */
} pn_hnsw_request;

/* The columns of PN_GRAPH_FILE: nodes, their links, and the distances that those span. */
enum { PN_GRAPH_COLUMNS = 3 };
extern const pn_field pn_graph_fields[PN_GRAPH_COLUMNS];

/* Starts as {0}, and is released also after a failure. */
typedef struct pn_new_graph {
    pn_array columns[PN_GRAPH_COLUMNS];
    uint32_t entry;
    size_t level_ends[PN_MOST_LEVELS]; /* among the rows; a level may be empty */
} pn_new_graph;

PN_STATUS pn_hnsw_build(const pn_hnsw_request *request, pn_new_graph *out, pennon_error *error);
void pn_new_graph_release(pn_new_graph *graph);

/* About the most memory that a build takes for each node, beside its codes. */
static inline size_t pn_hnsw_node_bytes(pn_hnsw_settings settings) {
    return 64 + settings.links * 7 * sizeof(uint32_t);
}

#endif
