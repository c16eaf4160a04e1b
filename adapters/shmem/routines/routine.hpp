// How a routine of the C interface is defined. The compiler checks it against its declaration.
#pragma once

#include <weft/shmem/pshmem.h>

#include "adapters/shmem/access.hpp"
#include "adapters/shmem/ending.hpp"

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and lists of parameters

#define WEFT_UNWRAP(...) __VA_ARGS__

/// Defines pNAME to return the expression, and NAME as an alias that a profiler may replace. OpenSHMEM has no
/// way to report an error, so one ends the job.
#define WEFT_ROUTINE(RESULT, NAME, PARAMETERS, ...) \
  __extension__ RESULT p##NAME PARAMETERS try {     \
    using namespace weft::shmem;                    \
    return __VA_ARGS__;                             \
  } catch (const std::exception& error) {           \
    weft::shmem::fail_job(#NAME, error);            \
  }                                                 \
  extern "C" [[gnu::weak, gnu::alias("p" #NAME)]] decltype(p##NAME) NAME;

/// shmem_NAME and shmem_ctx_NAME, whose last parameter is `int pe`. The expression can use `peer`.
#define WEFT_ROUTINE_PAIR(RESULT, NAME, PARAMETERS, ...)                                    \
  WEFT_ROUTINE(RESULT, shmem_##NAME, (WEFT_UNWRAP PARAMETERS, int pe),                      \
               [&](Peer peer) { return __VA_ARGS__; }(on(SHMEM_CTX_DEFAULT, pe)))           \
  WEFT_ROUTINE(RESULT, shmem_ctx_##NAME, (shmem_ctx_t ctx, WEFT_UNWRAP PARAMETERS, int pe), \
               [&](Peer peer) { return __VA_ARGS__; }(on(ctx, pe)))

// NOLINTEND(bugprone-macro-parentheses)
