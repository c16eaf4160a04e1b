#include "control/service/accounts.hpp"

#include <nlohmann/json.hpp>

#include "control/redfish/json.hpp"

namespace weft::control {

Accounts::Accounts(Store& store, Journal& journal) : journal_(journal) {
  for (const auto& [account, document] : store.load(Store::Kind::account)) {
    by_digest_.emplace(Fields(parse_object(document)).text("TokenDigest"), account);
  }
}

void Accounts::set_token(const std::string& account, const std::string& token) {
  const std::string digest = digest_of(token);
  std::erase_if(by_digest_, [&](const auto& entry) { return entry.second == account; });
  by_digest_.emplace(digest, account);
  journal_.put(Store::Kind::account, account, to_text(Json{{"TokenDigest", digest}}));
}

std::optional<std::string> Accounts::account_of(const std::string& token) const {
  const auto found = by_digest_.find(digest_of(token));
  return found == by_digest_.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace weft::control
