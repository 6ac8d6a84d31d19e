/* NumPy's .npy files, of one vector or of one in each row. */
#ifndef CLI_PARSE_NPY_H
#define CLI_PARSE_NPY_H

#include "parse/query.h"

#define NPY_MAGIC "\x93NUMPY"

query parse_npy(span file, const char *label);

#endif
