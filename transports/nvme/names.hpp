// Qualified names, and the identifiers that are derived from a secret.
#pragma once

#include <string>

#include "transports/nvme/spec.hpp"

namespace weft::nvme {

/// The same for the same text, and telling nothing of it.
Uuid uuid_from(std::string_view text);
std::string to_text(const Uuid& uuid);

/// The form of name that needs no domain.
std::string nqn_of(const Uuid& uuid);
/// The identifier that goes with a host's name: the one in it, if it has that form.
Uuid host_id_of(std::string_view nqn);
/// The one in /etc/nvme/hostnqn, which nvme-cli uses, else one that is made of the host's name.
std::string own_host_nqn();

/// Throws Errc::invalid_argument. `what` says whose name it is.
void check_nqn(std::string_view nqn, std::string_view what);

}  // namespace weft::nvme
