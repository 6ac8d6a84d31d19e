/* MD5 (RFC 1321), for the SQL function of that name. */
#ifndef PN_EXPR_FUNCTIONS_TEXT_MD5_H
#define PN_EXPR_FUNCTIONS_TEXT_MD5_H

#include "base/common.h"

enum { PN_MD5_SIZE = 16 };

void pn_md5(pn_bytes message, uint8_t digest[PN_MD5_SIZE]);

#endif
