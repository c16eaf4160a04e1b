/* Chains: steps on one region that run in order next to the memory. A chain holds its own arguments
 * and results, so it belongs to one thread and is in at most one outstanding operation.
 *
 * A put sees what an earlier get read into its buffer. An offset outside the region gives
 * WEFT_ERROR_BAD_POINTER if its value is loaded, or any step computes or assigns it from one that is,
 * and otherwise WEFT_ERROR_OUT_OF_RANGE. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <weft/c/status.h>

typedef struct weft_chain weft_chain;

#define WEFT_MAX_STEPS 256
#define WEFT_MAX_VALUES 255 /* arguments, results and repeats together */
/* With every repeat run to its bound. A step costs 1, and a get or put 1 more for each 256 bytes, up to 65.
 * A persist costs 256. */
#define WEFT_MAX_CHAIN_COST 65536

typedef enum weft_type WEFT_ENUM_BASE {
  WEFT_U64 = 0,
  WEFT_I64 = 1,
  WEFT_F64 = 2,
  WEFT_U32 = 3,
  WEFT_I32 = 4,
  WEFT_F32 = 5
} weft_type;

/* Each yields the word's previous value. Operands and results are the type's bits, zero-extended.
 * Integers wrap. COMPARE_SWAP compares bits. AND, OR and XOR refuse floating types. */
typedef enum weft_atomic WEFT_ENUM_BASE {
  WEFT_ATOMIC_LOAD = 0,
  WEFT_ATOMIC_EXCHANGE = 1,
  WEFT_ATOMIC_COMPARE_SWAP = 2,
  WEFT_ATOMIC_ADD = 3,
  WEFT_ATOMIC_AND = 4,
  WEFT_ATOMIC_OR = 5,
  WEFT_ATOMIC_XOR = 6,
  WEFT_ATOMIC_MIN = 7,
  WEFT_ATOMIC_MAX = 8
} weft_atomic;

typedef enum weft_compare WEFT_ENUM_BASE {
  WEFT_EQUAL = 0,
  WEFT_NOT_EQUAL = 1,
  WEFT_LESS = 2,
  WEFT_LESS_EQUAL = 3,
  WEFT_GREATER = 4,
  WEFT_GREATER_EQUAL = 5
} weft_compare;

/* On unsigned 64-bit values, wrapping. A shift by 64 or more gives zero. */
typedef enum weft_arithmetic WEFT_ENUM_BASE {
  WEFT_ADD = 0,
  WEFT_SUBTRACT = 1,
  WEFT_MULTIPLY = 2,
  WEFT_AND = 3,
  WEFT_OR = 4,
  WEFT_XOR = 5,
  WEFT_SHIFT_LEFT = 6,
  WEFT_SHIFT_RIGHT = 7
} weft_arithmetic;

/* Names an argument or a step's result, a 64-bit word that starts each run as zero or as the argument. */
typedef uint32_t weft_value;

/* The value plus the constant, wrapping. Value 0 is always zero, which leaves the constant. */
typedef struct weft_operand {
  weft_value value;
  uint64_t constant;
} weft_operand;

/* `a`, `b` and `c` are the step's operands; "a ? b" is the unsigned comparison in `op`. */
typedef enum weft_step_kind WEFT_ENUM_BASE {
  WEFT_STEP_GET = 1,       /* `size` bytes at offset a into `buffer` */
  WEFT_STEP_PUT = 2,       /* `size` bytes from `buffer` to offset a */
  WEFT_STEP_LOAD = 3,      /* yields the `size` bytes (1, 2, 4 or 8) at offset a; atomic if aligned */
  WEFT_STEP_STORE = 4,     /* stores the low `size` bytes of b at offset a; atomic if aligned */
  WEFT_STEP_ATOMIC = 5,    /* `op` on the `type` at offset a, with operand b and expected value c */
  WEFT_STEP_COMPUTE = 6,   /* yields a `op` b */
  WEFT_STEP_ASSIGN = 7,    /* sets the value that a names to b */
  WEFT_STEP_REQUIRE = 8,   /* fails with WEFT_ERROR_CONDITION_FAILED unless a ? b */
  WEFT_STEP_STOP_IF = 9,   /* ends the chain, successfully, if a ? b */
  WEFT_STEP_WHEN = 10,     /* runs the steps up to its END only if a ? b */
  WEFT_STEP_REPEAT = 11,   /* runs the steps up to its END `size` times; 0 is refused */
  WEFT_STEP_BREAK_IF = 12, /* leaves the innermost repeat if a ? b; a repeat that has a BREAK_IF and
                              reaches its bound fails with WEFT_ERROR_REPEAT_EXHAUSTED at its END */
  WEFT_STEP_END = 13,
  WEFT_STEP_PERSIST = 14 /* the b bytes at offset a, as WEFT_OP_PERSIST does */
} weft_step_kind;

typedef struct weft_step {
  size_t struct_size;
  weft_step_kind kind;
  uint32_t op; /* a weft_atomic, weft_arithmetic or weft_compare */
  weft_operand a, b, c;
  void* buffer; /* the caller's; it must be valid whenever the chain runs */
  uint64_t size;
  weft_type type;
} weft_step;

WEFT_API weft_status weft_chain_create(weft_chain** chain);
WEFT_API void weft_chain_destroy(weft_chain* chain);

/* Appends a step, or leaves the chain as it was. `result` may be NULL; it is 0 if the step yields nothing. */
WEFT_API weft_status weft_chain_add(weft_chain* chain, const weft_step* step, weft_value* result);

/* The number of steps, which is also the next step's number. */
WEFT_API uint32_t weft_chain_size(const weft_chain* chain);

/* Makes a value that the caller can set between runs. */
WEFT_API weft_status weft_chain_argument(weft_chain* chain, uint64_t initial, weft_value* argument);
WEFT_API weft_status weft_chain_set(weft_chain* chain, weft_value argument, uint64_t value);

/* Points a get or put step at another buffer of the same size. */
WEFT_API weft_status weft_chain_rebind(weft_chain* chain, uint32_t step, void* buffer, size_t size);

/* A value as the last run left it, also if that run failed at a step. Zero for an unknown value. */
WEFT_API uint64_t weft_chain_result(const weft_chain* chain, weft_value value);
