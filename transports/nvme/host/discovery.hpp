// Asking a target what it offers.
#pragma once

#include <map>

#include "transports/nvme/host/dialogue.hpp"

namespace weft::nvme {

/// The subsystems that admit the host, each with its addresses on the approach's transport. Referrals to
/// other discovery services are not followed. Throws weft::Error.
std::map<std::string, std::vector<base::Rail>> discover(Approach approach);

}  // namespace weft::nvme
