/* Tells ASan which parts of a block are not in use, so that recycling and rounding up hide no
 * overrun from it. In other builds this does nothing. */
#ifndef PN_BASE_POISON_H
#define PN_BASE_POISON_H

#if defined(__SANITIZE_ADDRESS__) /* gcc */
#define PN_HAS_ASAN 1
#elif defined(__has_feature) /* clang */
#define PN_HAS_ASAN __has_feature(address_sanitizer)
#else
#define PN_HAS_ASAN 0
#endif

#if PN_HAS_ASAN
#include <sanitizer/asan_interface.h>
#define pn_poison(bytes, size) __asan_poison_memory_region(bytes, size)
#define pn_unpoison(bytes, size) __asan_unpoison_memory_region(bytes, size)
#else
#define pn_poison(bytes, size) ((void)0)
#define pn_unpoison(bytes, size) ((void)0)
#endif

#endif
