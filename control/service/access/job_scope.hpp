// The regions that a job's token reaches.
#pragma once

#include "base/error.hpp"
#include "base/text.hpp"
#include "control/redfish/names.hpp"
#include "control/service/access/principal.hpp"

namespace weft::control {

/// Whether it is JOB.memory, JOB.scratch or a stripe of that.
inline bool is_jobs_region(const std::string& job, const std::string& name) {
  return name == memory_of_job(job) || name == scratch_of_job(job) ||
         name.starts_with(scratch_of_job(job) + '#');
}

/// What the caller means by a region's name. A job may leave out its own. Throws if it is not the job's.
inline std::string region_name_for(const Principal& who, const std::string& name) {
  if (who.job.empty() || is_jobs_region(who.job, name)) return name;
  if (std::string whole = who.job + '.' + name; is_jobs_region(who.job, whole)) return whole;
  base::fail(Errc::denied, "a job's token does not reach {}; attach to `memory` or `scratch`",
             base::cited(name));
}

}  // namespace weft::control
