// Carrying out a plan, whole or not at all.
#pragma once

#include "control/service/composition/planner.hpp"

namespace weft::control {

/// All that is new is made first, and stored so that a restart would erase it. One commit then makes it count
/// and ends what is to go, which is deleted only afterwards. `with_commit` runs just before that commit, and
/// `done` once the agents have been told of all that it means. An error before the commit has changed
/// nothing.
void build(const Workshop& shop, Blocks& blocks, Plan plan, const Loop::Task& with_commit,
           const std::function<void(const std::exception_ptr&, const Plan&)>& done);

}  // namespace weft::control
