/* The C interface of libweft, and all that the library exports.
 *
 * - A call that can fail returns a weft_status. After a failed set-up call, weft_last_error names the
 *   cause and the cure. Calls on a queue are the data path: they return a status and nothing more.
 * - A struct that begins with `struct_size` must have it set to its sizeof. Zero is the default of every
 *   other field. A shorter struct from an older header is read as if its missing fields were zero.
 * - Every call that ends a handle accepts NULL.
 */
#pragma once

#include <weft/c/arena.h>
#include <weft/c/chain.h>
#include <weft/c/heap.h>
#include <weft/c/layout.h>
#include <weft/c/paged.h>
#include <weft/c/persistent_heap.h>
#include <weft/c/place.h>
#include <weft/c/queue.h>
#include <weft/c/region.h>
#include <weft/c/runtime.h>
#include <weft/c/shared_heap.h>
#include <weft/c/status.h>
