// The service's --dir.
#pragma once

#include "base/fd.hpp"
#include "control/redfish/tls.hpp"

namespace weft::control {

/// Its calls throw weft::Error.
class StateDirectory {
 public:
  /// Makes it if there is none, and locks it against other services for as long as this object lives.
  explicit StateDirectory(std::string path);

  std::string store_file() const { return path_ + "/weft.db"; }

  /// A new identity for these hosts, from the authority in ca.key and ca.pem, which the first call makes.
  Identity identity_for(const std::vector<std::string>& hosts) const;

  /// The contents of admin.token, which is made if it is missing.
  std::string admin_token() const;

 private:
  /// Stores the text beside `file`, for `publish` to put in its place.
  void draft(const std::string& file, const std::string& text, mode_t mode) const;
  void publish(const std::string& file) const;

  std::string path_;
  base::Fd directory_;
};

}  // namespace weft::control
