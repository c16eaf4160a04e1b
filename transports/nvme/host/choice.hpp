// Which of a target's addresses a holder uses.
#pragma once

#include "base/config.hpp"
#include "base/descriptor.hpp"

namespace weft::nvme {

/// The copy of a block region with the rails that the settings allow, best first, and with their digests.
/// Throws Errc::no_path if no rail is left.
base::Copy as_configured(base::Copy copy, const base::NvmeConfig& config);

}  // namespace weft::nvme
