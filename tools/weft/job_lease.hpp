// A job's system at the service, from its composition to its end.
#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "control/redfish/names.hpp"
#include "tools/weft/redfish.hpp"

namespace weft::cli {

struct JobIdentity {
  std::string name;
  std::string token;

  std::string memory() const { return control::memory_of_job(name); }
  std::string scratch() const { return control::scratch_of_job(name); }
};

/// A thread renews it. Its calls throw weft::Error.
class JobLease {
 public:
  /// `owner` has the user's credentials, which only this call needs. `pause` passes the time between two
  /// tries.
  JobLease(const base::Config& owner, const JobIdentity& job, const JobOptions& options,
           const std::function<void(std::chrono::milliseconds)>& pause);
  JobLease(const JobLease&) = delete;
  JobLease& operator=(const JobLease&) = delete;
  /// Ends the job or, if the service cannot be told, leaves it to expire.
  ~JobLease();

  /// Whether the scratch is to outlast the job, however that ends.
  void keep_scratch(bool keep);

 private:
  /// For a call that is safe to repeat.
  Json insist(const std::string& method, const std::string& path, const Json& body = {});
  void renew();

  Redfish service_;
  std::string system_;
  std::mutex mutex_;
  std::condition_variable ended_;
  bool ending_ = false;
  std::thread renewer_;
};

}  // namespace weft::cli
