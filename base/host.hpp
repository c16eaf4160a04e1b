// Facts about the host that this process runs on.
#pragma once

#include <cstdint>
#include <string>

namespace weft::base {

/// Equal in two processes exactly when they share a kernel and a network namespace, and so can pass
/// memory over an abstract Unix socket.
std::string host_identity();

/// New each time that the host boots.
std::string boot_identity();

std::string host_name();

/// The one spelling of an IP address, in which IPv4 is never mapped into IPv6. Empty if the text is none.
std::string canonical_address(const std::string& text);

/// The memory that this process could still commit without waking the out-of-memory killer: the least
/// of what the kernel and the process's control groups allow.
///
/// `root` is where /proc and /sys are looked for.
std::uint64_t available_memory_bytes(const std::string& root = {});

}  // namespace weft::base
