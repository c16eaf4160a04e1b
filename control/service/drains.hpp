// The actions that drain a pool, and say how far that has come.
#pragma once

#include "control/service/warden.hpp"
#include "control/service/web/router.hpp"

namespace weft::control {

void add_drain_routes(Router& router, Estate& estate, Warden& warden);

}  // namespace weft::control
