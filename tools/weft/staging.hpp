// Copying files into a job's scratch, and out of it.
#pragma once

#include "tools/weft/commands.hpp"

namespace weft::cli {

/// Throws if the stages cannot be done as they are written.
void check_stages(const JobOptions& options);

// With a mount, both copy files and directories by their last names. Both throw.

/// What `before_piece` throws ends it.
void stage_in(const Context& context, const JobOptions& options, const std::string& scratch,
              const std::function<void()>& before_piece);
/// It tries every output, whatever becomes of the others. After a job that has `failed`, files that would be
/// replaced by a range of the scratch get another name too. Errc::not_found means that the scratch is gone.
void stage_out(const Context& context, const JobOptions& options, const std::string& scratch, bool failed,
               const std::function<void()>& before_piece);

}  // namespace weft::cli
