/* Learning a vector index's model from a sample of its rows. */
#ifndef PN_WRITE_INDEX_VECTOR_TRAIN_H
#define PN_WRITE_INDEX_VECTOR_TRAIN_H

#include "write/index/vector/settings.h"

/* Completes, in its arena, a model that pn_ivf_settings_read() has begun. If the settings give the
 * number of partitions, it sets their size. */
PN_STATUS pn_ivf_train(const pn_index_build *build, pn_ivf_settings *settings,
                       pn_vector_model *model, pennon_error *error);

#endif
