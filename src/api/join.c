/* The names by which a join is run as the plan that it is. */
#include "pennon/join.h"

pennon_status pennon_join_execute(pennon_join *join, const pennon_execute_options *options,
                                  pennon_stream **out, pennon_error *error) {
    return pennon_plan_execute(join, options, out, error);
}

pennon_status pennon_join_schema(const pennon_join *join, struct ArrowSchema *out,
                                 pennon_error *error) {
    return pennon_plan_schema(join, out, error);
}

pennon_status pennon_join_explain(const pennon_join *join, char **out, pennon_error *error) {
    return pennon_plan_explain(join, out, error);
}

void pennon_join_close(pennon_join *join) { pennon_plan_close(join); }
