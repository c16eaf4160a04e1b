// Who may call the service.
#pragma once

#include "control/redfish/tls.hpp"
#include "control/service/store.hpp"

namespace weft::control {

/// Only digests of tokens are kept, so neither the store nor the time of a look-up gives one away.
class Accounts {
 public:
  Accounts(Store& store, Journal& journal);

  /// Makes the account if there is none. Its earlier token stops working.
  void set_token(const std::string& account, const std::string& token);

  /// Nothing, if the token is nobody's.
  std::optional<std::string> account_of(const std::string& token) const;

 private:
  Journal& journal_;
  std::map<std::string, std::string> by_digest_;
};

}  // namespace weft::control
