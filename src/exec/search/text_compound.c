/* The table is searched a stretch at a time (see index/text/documents.h), by falling bound. Each
 * node of the query has a bound for each stretch, which follows from those of its leaves' windows.
 *
 * A node is asked for its rows that score at least a floor. It passes on to a clause what that must
 * score if all the others reach their bounds, so the leaves skip blocks as a lone match does. A row
 * that a clause leaves out for that reason gets too low a sum, but then its true one is below the
 * floor too. Clauses that cannot make a row reach the floor are asked last, and only for the rows
 * that the others have found. */
#include "exec/search/text_compound.h"

#include <float.h>

#include "exec/search/prospects.h"
#include "exec/search/text_merge.h"

#define NO_MATCH (-INFINITY) /* as a bound */
#define NO_FLOOR (-INFINITY)

enum { STRETCHES_PER_CHECK = 16 };

typedef struct node {
    const pn_text_query *query;
    struct node *clauses;
    struct node **by_bound; /* the clauses that score, by falling `most` */
    pn_buffer matchers;     /* of a leaf: pn_matcher * */
    double *bounds;         /* for each stretch */
    double least, most;     /* of any score; least <= 0 <= most */
    double rounding;        /* more than float32 can add to the sum of its clauses */
    pn_top_k rows;          /* of the present stretch, by address */
    bool was_asked;         /* for those, by a boolean query */
} node;

typedef struct compound {
    pn_text_searcher *searcher;
    pn_arena arena;
    size_t stretch_count;
    size_t stretch; /* the present one */
} compound;

static size_t count_matchers(const node *leaf) { return leaf->matchers.size / sizeof(void *); }

static pn_matcher *matcher_at(const node *leaf, size_t i) {
    return ((pn_matcher **)leaf->matchers.data)[i];
}

static size_t count_scoring(const pn_text_query *query) {
    return query->kind == PN_TEXT_BOOLEAN ? query->must_count + query->should_count
                                          : query->clause_count;
}

static bool is_must(const node *parent, const node *clause) {
    return (size_t)(clause - parent->clauses) < parent->query->must_count;
}

/* Bounds */

static double larger(double a, double b) { return a > b ? a : b; }

/* A larger score is an error, and this keeps nested boosts from making a bound infinite. */
static double capped(double bound) { return bound < 2.0 * FLT_MAX ? bound : 2.0 * FLT_MAX; }

static pennon_status add_matcher(void *user, pn_matcher *matcher, pennon_error *error) {
    node *leaf = user;
    const pn_documents *documents = pn_matcher_documents(matcher);
    for (size_t i = 0; i < documents->run_count; i++) {
        double *bound = &leaf->bounds[documents->runs[i].stretch];
        *bound = larger(*bound, pn_matcher_bound(matcher, documents->runs[i]));
    }
    const pennon_status status =
        pn_buffer_append(&leaf->matchers, (const void *)&matcher, sizeof(void *), error);
    if (status != PENNON_OK) pn_matcher_close(matcher);
    return status;
}

/* What a clause of a boolean query adds to its bound. */
static double share_of(const node *parent, const node *clause, size_t stretch) {
    return is_must(parent, clause) ? clause->bounds[stretch] : larger(clause->bounds[stretch], 0);
}

/* What a negative query can add, by scoring less than 0. */
static double most_rebate(const node *boost) {
    return -boost->query->boost * boost->clauses[1].least;
}

static double combine_bounds(const node *parent, size_t stretch) {
    const pn_text_query *query = parent->query;
    if (query->kind == PN_TEXT_BOOST) return parent->clauses->bounds[stretch] + most_rebate(parent);
    double best = NO_MATCH, sum = 0;
    for (size_t i = 0; i < count_scoring(query); i++) {
        best = larger(best, parent->clauses[i].bounds[stretch]);
        sum += share_of(parent, &parent->clauses[i], stretch);
    }
    return query->kind == PN_TEXT_BOOLEAN && best > NO_MATCH ? sum : best;
}

static void bound_parent(const compound *self, node *parent) {
    const pn_text_query *query = parent->query;
    double size = 0;
    for (size_t i = 0; i < count_scoring(query); i++) {
        node *clause = &parent->clauses[i];
        const bool is_negative = query->kind == PN_TEXT_BOOST && i == 1;
        parent->least += is_negative ? -query->boost * clause->most : clause->least;
        size += (is_negative ? query->boost : 1) * (clause->most - clause->least);
        size_t at = i;
        for (; at && parent->by_bound[at - 1]->most < clause->most; at--)
            parent->by_bound[at] = parent->by_bound[at - 1];
        parent->by_bound[at] = clause;
    }
    parent->rounding = capped(size) * FLT_EPSILON * (double)(query->clause_count + 2);
    parent->least = parent->least < 0 ? -capped(parent->rounding - parent->least) : 0;
    for (size_t i = 0; i < self->stretch_count; i++)
        parent->bounds[i] = capped(combine_bounds(parent, i) + parent->rounding);
}

static pennon_status build(compound *self, const pn_text_query *query, node *out,
                           pennon_error *error) {
    *out =
        (node){query, PN_NEW(&self->arena, node, query->clause_count),
               PN_NEW(&self->arena, node *, query->clause_count),
               .bounds = PN_NEW(&self->arena, double, self->stretch_count), .rows.k = UINT64_MAX};
    if (!out->clauses || !out->by_bound || !out->bounds) return pn_out_of_memory(error);
    for (size_t i = 0; i < query->clause_count; i++)
        PN_TRY(build(self, &query->clauses[i], &out->clauses[i], error));
    if (pn_text_query_is_leaf(query)) {
        for (size_t i = 0; i < self->stretch_count; i++) out->bounds[i] = NO_MATCH;
        const pn_leaf_visitor visitor = {add_matcher, out, .needs_documents = true};
        PN_TRY(pn_text_visit_leaf(self->searcher, query, visitor, error));
    } else {
        bound_parent(self, out);
    }
    for (size_t i = 0; i < self->stretch_count; i++) out->most = larger(out->most, out->bounds[i]);
    return PENNON_OK;
}

static void release(node *self) {
    for (size_t i = 0; self->clauses && i < self->query->clause_count; i++)
        release(&self->clauses[i]);
    for (size_t i = 0; i < count_matchers(self); i++) pn_matcher_close(matcher_at(self, i));
    pn_buffer_release(&self->matchers);
    pn_top_k_release(&self->rows);
}

/* The rows of a stretch */

/* Which rows are wanted of a node. Those that it returns all have their true scores. */
typedef struct demand {
    double floor;
    const pn_row_mask *mask; /* NULL: any */
} demand;

static pennon_status find_rows(compound *self, node *at, demand wanted, pennon_error *error);

static size_t first_run_of(const pn_documents *documents, size_t stretch) {
    size_t low = 0;
    for (size_t high = documents->run_count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (documents->runs[middle].stretch < stretch) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

static pennon_status ask_matchers(const compound *self, node *leaf, demand wanted,
                                  pennon_error *error) {
    for (size_t m = 0; m < count_matchers(leaf); m++) {
        const pn_documents *documents = pn_matcher_documents(matcher_at(leaf, m));
        for (size_t i = first_run_of(documents, self->stretch);
             i < documents->run_count && documents->runs[i].stretch == self->stretch; i++)
            PN_TRY(pn_matcher_search_run(matcher_at(leaf, m), documents->runs[i], wanted.floor,
                                         wanted.mask, &leaf->rows, error));
    }
    pn_sort_by_address(&leaf->rows);
    return PENNON_OK;
}

static void add_to_mask(const pn_top_k *rows, pn_row_mask *mask) {
    for (size_t i = 0; i < rows->count; i++)
        pn_bit_put(mask->bits, pn_row_mask_bit(rows->rows[i].address), true);
}

static pennon_status ask_clause(compound *self, node *parent, node *clause, demand wanted,
                                pennon_error *error) {
    wanted.floor -= parent->bounds[self->stretch] - share_of(parent, clause, self->stretch);
    /* Leaving out a score below 0 would make the sum too high. */
    if (!is_must(parent, clause) && wanted.floor <= parent->rounding) wanted.floor = NO_FLOOR;
    clause->was_asked = true;
    return find_rows(self, clause, wanted, error);
}

/* If a row needs some `should` clause to match or to reach the floor, asks as few as leave the
 * others unable to give it that. *found is their rows, or SIZE_MAX if it asked none for lack of
 * such a need. */
static pennon_status ask_leaders(compound *self, node *parent, demand wanted, pn_row_mask *mask,
                                 size_t *found, pennon_error *error) {
    const pn_text_query *query = parent->query;
    double rest = parent->rounding;
    for (size_t i = 0; i < query->must_count; i++) rest += parent->clauses[i].bounds[self->stretch];
    *found = query->must_count && rest >= wanted.floor ? SIZE_MAX : 0;
    for (size_t i = count_scoring(query); *found != SIZE_MAX && i-- > 0;) {
        node *clause = parent->by_bound[i];
        if (is_must(parent, clause)) continue;
        const double share = share_of(parent, clause, self->stretch);
        if (rest + share < wanted.floor) {
            rest += share;
            continue;
        }
        PN_TRY(ask_clause(self, parent, clause, wanted, error));
        add_to_mask(&clause->rows, mask);
        *found += clause->rows.count;
    }
    return PENNON_OK;
}

/* *is_hopeless says that no row can match, and that some clauses were not asked. */
static pennon_status ask_boolean(compound *self, node *parent, demand wanted, bool *is_hopeless,
                                 pennon_error *error) {
    const pn_text_query *query = parent->query;
    pn_row_mask mask = {0};
    size_t found;
    for (size_t i = 0; i < query->clause_count; i++) parent->clauses[i].was_asked = false;
    PN_TRY(ask_leaders(self, parent, wanted, &mask, &found, error));
    if (found != SIZE_MAX) wanted.mask = &mask;
    for (size_t i = 0; found && i < count_scoring(query); i++) {
        node *clause = parent->by_bound[i];
        if (!is_must(parent, clause)) continue;
        PN_TRY(ask_clause(self, parent, clause, wanted, error));
        mask = (pn_row_mask){0};
        add_to_mask(&clause->rows, &mask);
        wanted.mask = &mask;
        found = clause->rows.count;
    }
    for (size_t i = 0; found && i < query->clause_count; i++) {
        node *clause = &parent->clauses[i];
        if (clause->was_asked) continue;
        PN_TRY(i < count_scoring(query)
                   ? ask_clause(self, parent, clause, wanted, error)
                   : find_rows(self, clause, (demand){NO_FLOOR, &mask}, error));
    }
    *is_hopeless = found == 0;
    return PENNON_OK;
}

static pennon_status ask_boost(compound *self, node *parent, demand wanted, bool *is_hopeless,
                               pennon_error *error) {
    node *positive = &parent->clauses[0], *negative = &parent->clauses[1];
    wanted.floor -= most_rebate(parent) + parent->rounding;
    PN_TRY(find_rows(self, positive, wanted, error));
    *is_hopeless = positive->rows.count == 0;
    if (*is_hopeless) return PENNON_OK;
    pn_row_mask mask = {0};
    add_to_mask(&positive->rows, &mask);
    return find_rows(self, negative, (demand){NO_FLOOR, &mask}, error);
}

static pennon_status merge_clauses(node *parent, double floor, pennon_error *error) {
    pn_top_k *rows = &parent->rows;
    for (size_t i = 0; i < parent->query->clause_count; i++)
        PN_TRY(pn_merge_clause(parent->query, i, &parent->clauses[i].rows, rows, error));
    PN_TRY(pn_check_scores(rows, error));
    size_t kept = 0;
    for (size_t i = 0; i < rows->count; i++) {
        if (-rows->rows[i].distance >= floor) rows->rows[kept++] = rows->rows[i];
    }
    rows->count = kept;
    return PENNON_OK;
}

static pennon_status find_rows(compound *self, node *at, demand wanted, pennon_error *error) {
    const pn_text_query *query = at->query;
    const double bound = at->bounds[self->stretch];
    at->rows.count = 0;
    if (bound == NO_MATCH || bound < wanted.floor) return PENNON_OK;
    if (pn_text_query_is_leaf(query)) return ask_matchers(self, at, wanted, error);
    bool is_hopeless = false;
    if (query->kind == PN_TEXT_BOOLEAN) {
        PN_TRY(ask_boolean(self, at, wanted, &is_hopeless, error));
    } else if (query->kind == PN_TEXT_BOOST) {
        PN_TRY(ask_boost(self, at, wanted, &is_hopeless, error));
    } else {
        for (size_t i = 0; i < query->clause_count; i++)
            PN_TRY(find_rows(self, &at->clauses[i], wanted, error));
    }
    return is_hopeless ? PENNON_OK : merge_clauses(at, wanted.floor, error);
}

static pennon_status search_stretches(compound *self, node *root, pn_top_k *top,
                                      pennon_error *error) {
    pn_prospects left = {0, PN_NEW(&self->arena, pn_prospect, self->stretch_count)};
    if (!left.items) return pn_out_of_memory(error);
    for (size_t i = 0; i < self->stretch_count; i++) {
        if (root->bounds[i] > NO_MATCH)
            left.items[left.count++] = (pn_prospect){root->bounds[i], i};
    }
    pn_prospects_order(&left);
    while (left.count && left.items->bound >= -pn_top_k_bound(top)) {
        self->stretch = pn_prospects_take(&left).number;
        if (left.count % STRETCHES_PER_CHECK == 0)
            PN_TRY(pn_run_check(self->searcher->parts.run, error));
        PN_TRY(find_rows(self, root, (demand){.floor = -pn_top_k_bound(top)}, error));
        for (size_t i = 0; i < root->rows.count; i++)
            PN_TRY(pn_top_k_offer(top, root->rows.rows[i], error));
    }
    return PENNON_OK;
}

pennon_status pn_text_search_compound(pn_text_searcher *searcher, const pn_text_query *query,
                                      pn_top_k *top, pennon_error *error) {
    compound self = {searcher, .stretch_count = pn_stretch_count(searcher->context.snapshot)};
    node root;
    pennon_status status = build(&self, query, &root, error);
    if (status == PENNON_OK) status = search_stretches(&self, &root, top, error);
    release(&root);
    pn_arena_release(&self.arena);
    return status;
}
