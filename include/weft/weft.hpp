// The C++ interface of weft: a header over <weft/weft.h>, whose comments state the full contracts.
// Set-up calls throw weft::Error. Calls on a Queue return a std::error_code and never throw.
#pragma once

#include <weft/weft.h>

#include <weft/arena.hpp>
#include <weft/chain.hpp>
#include <weft/error.hpp>
#include <weft/heap.hpp>
#include <weft/layout.hpp>
#include <weft/operation.hpp>
#include <weft/paged.hpp>
#include <weft/persistent_heap.hpp>
#include <weft/place.hpp>
#include <weft/queue.hpp>
#include <weft/region.hpp>
#include <weft/runtime.hpp>
#include <weft/shared_heap.hpp>
#include <weft/types.hpp>
// What a program that hands weft its buffers nearly always holds them in.
#include <vector>
