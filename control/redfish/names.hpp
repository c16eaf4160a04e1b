// What may be called what.
#pragma once

#include <string>
#include <string_view>

namespace weft::control {

/// A region's name is 1 to 255 bytes of UTF-8, with no control character and no space at either end.
/// Throws Errc::invalid_argument.
void check_region_name(std::string_view name);

/// The same for a name that may have its tenant and a slash before it.
void check_region_reference(std::string_view name);

/// 1 to 64 ASCII letters, digits, '.', '_' and '-', with no dot at the start. Such a
/// text can stand in a URI as it is.
bool is_identifier(std::string_view text) noexcept;

/// The names of a job's two regions.
inline std::string memory_of_job(const std::string& job) { return job + ".memory"; }
inline std::string scratch_of_job(const std::string& job) { return job + ".scratch"; }

}  // namespace weft::control
