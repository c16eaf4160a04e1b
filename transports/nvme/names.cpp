#include "transports/nvme/names.hpp"

#include <unistd.h>

#include "base/error.hpp"
#include "base/host.hpp"
#include "base/secret.hpp"
#include "base/text.hpp"

namespace weft::nvme {
namespace {

constexpr std::string_view uuid_prefix = "nqn.2014-08.org.nvmexpress:uuid:";

}  // namespace

Uuid uuid_from(std::string_view text) {
  Uuid uuid = base::Token::derived_from(text).bytes;
  // Marks it as random.
  uuid[6] = (uuid[6] & 0x0f) | 0x40;
  uuid[8] = (uuid[8] & 0x3f) | 0x80;
  return uuid;
}

std::string to_text(const Uuid& uuid) {
  std::string text = base::Token{uuid}.hex();
  for (const std::size_t at : {20, 16, 12, 8}) text.insert(at, "-");
  return text;
}

std::string nqn_of(const Uuid& uuid) { return std::string(uuid_prefix) + to_text(uuid); }

Uuid host_id_of(std::string_view nqn) {
  if (nqn.starts_with(uuid_prefix)) {
    std::string digits(nqn.substr(uuid_prefix.size()));
    std::erase(digits, '-');
    if (digits.size() == 32 && digits.find_first_not_of("0123456789abcdefABCDEF") == std::string::npos)
      return base::Token::from_hex(digits).bytes;
  }
  return uuid_from(nqn);
}

std::string own_host_nqn() {
  const char* const file = "/etc/nvme/hostnqn";
  std::string nqn(access(file, R_OK) == 0 ? base::trimmed(base::read_text_file(file, 4096)) : "");
  return nqn.empty() ? nqn_of(uuid_from(base::host_name())) : nqn;
}

void check_nqn(std::string_view nqn, std::string_view what) {
  if (!nqn.empty() && nqn.size() <= max_nqn_bytes && base::printable(nqn) == nqn) return;
  base::fail(
      Errc::invalid_argument,
      "{} cannot be the NQN of a {}; it has 1 to {} printable bytes, as in nqn.2014-08.org.example:disk",
      base::cited(nqn), what, max_nqn_bytes);
}

}  // namespace weft::nvme
