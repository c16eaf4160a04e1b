/* The deprecated place of <shmemx.h>. */
#pragma once

#include <shmemx.h>
