/* The profiling interface: each routine under a second name, which starts with `p`. A tool may define the
 * first name itself. The library never calls either. */
#pragma once

#include "shmemx.h"

WEFT_SHMEM_ROUTINES(WEFT_SHMEM_DECLARE_SHIFTED)
WEFT_SHMEM_EXTENSIONS(WEFT_SHMEM_DECLARE_SHIFTED)
