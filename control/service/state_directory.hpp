// The service's --dir.
#pragma once

#include "base/fd.hpp"
#include "control/redfish/tls.hpp"

namespace weft::control {

/// What all replicas of a service share.
struct Secrets {
  Identity authority;
  std::string admin_token;

  friend bool operator==(const Secrets&, const Secrets&) = default;
};

/// Its calls throw weft::Error.
class StateDirectory {
 public:
  /// For its `own` use it is made if there is none, and locked against other services while this object
  /// lives.
  enum class Use { own, read };

  explicit StateDirectory(std::string path, Use use = Use::own);

  std::string store_file() const { return path_ + "/weft.db"; }
  bool has_store() const;

  /// A new identity for these hosts, from the authority in ca.key and ca.pem, which the first call makes.
  Identity identity_for(const std::vector<std::string>& hosts) const;

  /// The contents of admin.token, which is made if it is missing.
  std::string admin_token() const;

  bool has_secrets() const;
  /// Makes those that are missing.
  Secrets secrets() const;
  /// Writes those that are missing, and refuses if one differs.
  void adopt(const Secrets& secrets) const;

  /// Whether its service's store is a database.
  bool is_replica() const;
  void refuse_if_replica() const;
  /// Sets aside its SQLite store, if it has one.
  void make_replica() const;

  void rename(const std::string& path);

 private:
  std::string certificate_file() const { return path_ + "/ca.pem"; }
  std::string key_file() const { return path_ + "/ca.key"; }
  std::string token_file() const { return path_ + "/admin.token"; }
  std::string replica_file() const { return path_ + "/replica"; }

  Identity authority() const;

  std::string path_;
  base::Fd directory_;
};

}  // namespace weft::control
