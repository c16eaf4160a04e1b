// Writing a small file so that a reader, or a crash, finds all of it or what was there before.
#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>

namespace weft::base {

// Each throws weft::Error, and returns when its work would survive a loss of power.

std::string draft_of(const std::string& file);
/// Stores the text beside the file.
void write_draft(const std::string& file, std::string_view text, mode_t mode);
/// Puts that in the file's place.
void publish_draft(const std::string& file);

inline void replace_file(const std::string& file, std::string_view text, mode_t mode) {
  write_draft(file, text, mode);
  publish_draft(file);
}

}  // namespace weft::base
