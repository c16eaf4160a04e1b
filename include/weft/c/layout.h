/* Layouts: which bytes of a region or of a buffer a transfer touches, and in what order. A layout
 * never changes once built, so threads may share it. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <weft/c/status.h>

typedef struct weft_layout weft_layout;

#define WEFT_MAX_DIMENSIONS 8

/* `count` repetitions, whose starts are `stride` bytes apart. */
typedef struct weft_dimension {
  uint64_t count;
  uint64_t stride;
} weft_dimension;

typedef struct weft_piece {
  uint64_t offset;
  uint64_t size;
} weft_piece;

/* Blocks of `block_size` bytes. The first dimension varies fastest; with none there is one block. */
WEFT_API weft_status weft_layout_strided(uint64_t block_size, const weft_dimension* dimensions, size_t count,
                                         weft_layout** layout);

/* The pieces, in the order given. */
WEFT_API weft_status weft_layout_pieces(const weft_piece* pieces, size_t count, weft_layout** layout);

WEFT_API void weft_layout_destroy(weft_layout* layout);

/* The bytes that it moves. */
WEFT_API uint64_t weft_layout_size(const weft_layout* layout);

/* The offset just past its furthest byte. */
WEFT_API uint64_t weft_layout_extent(const weft_layout* layout);
