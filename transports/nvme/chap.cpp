#include "transports/nvme/chap.hpp"

#include <openssl/core_names.h>
#include <openssl/crypto.h>
#include <openssl/dh.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>

#include <boost/crc.hpp>
#include <memory>

#include "base/error.hpp"
#include "base/shared_library.hpp"
#include "base/text.hpp"

namespace weft::nvme::chap {
namespace {

struct Crypto : base::SharedLibrary {
  Crypto() : SharedLibrary("libcrypto.so.3", "libssl3", Errc::unsupported) {}

  WEFT_IMPORT(CRYPTO_memcmp);
  WEFT_IMPORT(EVP_DecodeBlock);
  WEFT_IMPORT(EVP_Digest);
  WEFT_IMPORT(EVP_EncodeBlock);
  WEFT_IMPORT(EVP_PKEY_CTX_free);
  WEFT_IMPORT(EVP_PKEY_CTX_new_from_name);
  WEFT_IMPORT(EVP_PKEY_CTX_new_from_pkey);
  WEFT_IMPORT(EVP_PKEY_CTX_set_dh_pad);
  WEFT_IMPORT(EVP_PKEY_CTX_set_group_name);
  WEFT_IMPORT(EVP_PKEY_copy_parameters);
  WEFT_IMPORT(EVP_PKEY_derive);
  WEFT_IMPORT(EVP_PKEY_derive_init);
  WEFT_IMPORT(EVP_PKEY_derive_set_peer_ex);
  WEFT_IMPORT(EVP_PKEY_free);
  WEFT_IMPORT(EVP_PKEY_generate);
  WEFT_IMPORT(EVP_PKEY_get_octet_string_param);
  WEFT_IMPORT(EVP_PKEY_keygen_init);
  WEFT_IMPORT(EVP_PKEY_new);
  WEFT_IMPORT(EVP_PKEY_set1_encoded_public_key);
  WEFT_IMPORT(EVP_sha256);
  WEFT_IMPORT(EVP_sha384);
  WEFT_IMPORT(EVP_sha512);
  WEFT_IMPORT(HMAC);
  WEFT_IMPORT(RAND_bytes);
};

const Crypto& crypto() {
  static const Crypto loaded;
  return loaded;
}

struct Deleter {
  void operator()(EVP_PKEY* key) const noexcept { crypto().EVP_PKEY_free(key); }
  void operator()(EVP_PKEY_CTX* context) const noexcept { crypto().EVP_PKEY_CTX_free(context); }
};
template <class T>
using Owned = std::unique_ptr<T, Deleter>;

void check(bool succeeded) {
  if (!succeeded)
    base::fail(Errc::system, "libcrypto has failed in DH-HMAC-CHAP; check OpenSSL's configuration");
}

unsigned char* raw(std::span<const std::byte> bytes) noexcept {
  return reinterpret_cast<unsigned char*>(const_cast<std::byte*>(bytes.data()));
}

std::span<const std::byte> letters(std::string_view text) noexcept { return std::as_bytes(std::span(text)); }

const EVP_MD* algorithm(Hash hash) {
  return hash == Hash::sha256   ? crypto().EVP_sha256()
         : hash == Hash::sha384 ? crypto().EVP_sha384()
                                : crypto().EVP_sha512();
}

Bytes digest(Hash hash, std::span<const std::byte> data) {
  Bytes result(size_of(hash));
  check(crypto().EVP_Digest(data.data(), data.size(), raw(result), nullptr, algorithm(hash), nullptr) == 1);
  return result;
}

Bytes hmac(Hash hash, std::span<const std::byte> key, std::span<const std::byte> data) {
  Bytes result(size_of(hash));
  check(crypto().HMAC(algorithm(hash), key.data(), static_cast<int>(key.size()), raw(data), data.size(),
                      raw(result), nullptr) != nullptr);
  return result;
}

std::uint32_t checksum(std::span<const std::byte> secret) {
  boost::crc_32_type crc;
  crc.process_bytes(secret.data(), secret.size());
  return crc.checksum();
}

[[noreturn]] void refuse_key(std::string_view fault) {
  base::fail(Errc::invalid_argument,
             "the DH-HMAC-CHAP key {}; give all of the DHHC-1:00:...: that `nvme gen-dhchap-key` prints",
             fault);
}

}  // namespace

Bytes join(std::initializer_list<std::span<const std::byte>> parts) {
  Bytes whole;
  for (const auto part : parts) whole.insert(whole.end(), part.begin(), part.end());
  return whole;
}

Bytes random_bytes(std::size_t size) {
  Bytes bytes(size);
  check(crypto().RAND_bytes(raw(bytes), static_cast<int>(size)) == 1);
  return bytes;
}

bool equal(std::span<const std::byte> left, std::span<const std::byte> right) {
  return left.size() == right.size() && crypto().CRYPTO_memcmp(left.data(), right.data(), left.size()) == 0;
}

Key::Key(std::string_view text) {
  constexpr std::string_view prefix = "DHHC-1:0";
  text = base::trimmed(text);
  if (text.ends_with(':')) text.remove_suffix(1);
  const std::string_view rest = text.starts_with(prefix) ? text.substr(prefix.size()) : "";
  if (rest.size() < 2 || rest[0] < '0' || rest[0] > '3' || rest[1] != ':') refuse_key("has an unknown form");
  transformation_ = static_cast<Hash>(rest[0] - '0');

  const std::string_view encoded = rest.substr(2);
  Bytes decoded(128);
  const int size =
      encoded.size() > decoded.size()
          ? -1
          : crypto().EVP_DecodeBlock(raw(decoded), raw(letters(encoded)), static_cast<int>(encoded.size()));
  // The padding is decoded too, so a secret and its checksum are followed by up to two zeros.
  if (size != 36 && size != 54 && size != 69) refuse_key("has the wrong length");
  secret_.assign(decoded.begin(), decoded.begin() + size / 16 * 16);
  if (read_as<std::uint32_t>(std::span(decoded).subspan(secret_.size())) != checksum(secret_))
    refuse_key("has a wrong checksum");
}

std::string Key::derived_from(std::string_view secret) {
  const Bytes key = digest(Hash::sha256, letters(secret));
  const Bytes whole = join({key, bytes_of(checksum(key))});
  std::array<char, 64> encoded{};
  crypto().EVP_EncodeBlock(raw(bytes_of(encoded)), raw(whole), static_cast<int>(whole.size()));
  return fmt::format("DHHC-1:00:{}:", encoded.data());
}

Bytes Key::answer(const Question& question) const {
  const bool of_host = question.asked == Question::Asked::host;
  const auto own = letters(of_host ? question.host : question.subsystem);
  const auto other = letters(of_host ? question.subsystem : question.host);
  const Bytes key = transformation_ == Hash::none
                        ? secret_
                        : hmac(transformation_, secret_, join({own, letters("NVMe-over-Fabrics")}));
  const Bytes challenge =
      question.shared_secret.empty()
          ? join({question.challenge})
          : hmac(question.hash, digest(question.hash, question.shared_secret), question.challenge);
  constexpr std::array<std::byte, 1> zero{};
  return hmac(question.hash, key,
              join({challenge, bytes_of(question.sequence), bytes_of(question.transaction), zero,
                    letters(of_host ? "HostHost" : "Controller"), own, zero, other}));
}

Agreement agree(std::uint8_t group, std::span<const std::byte> peer_public) {
  const Crypto& library = crypto();
  const std::size_t bits = std::array{2048, 3072, 4096, 6144, 8192}.at(group - 1);
  const Owned<EVP_PKEY_CTX> making(library.EVP_PKEY_CTX_new_from_name(nullptr, "DH", nullptr));
  EVP_PKEY* made = nullptr;
  check(making && library.EVP_PKEY_keygen_init(making.get()) == 1 &&
        library.EVP_PKEY_CTX_set_group_name(making.get(), fmt::format("ffdhe{}", bits).c_str()) == 1 &&
        library.EVP_PKEY_generate(making.get(), &made) == 1);
  const Owned<EVP_PKEY> own(made);

  // Setting the peer's key checks its length and its range, which is enough in these groups.
  const Owned<EVP_PKEY> peer(library.EVP_PKEY_new());
  check(peer && library.EVP_PKEY_copy_parameters(peer.get(), own.get()) == 1);
  if (library.EVP_PKEY_set1_encoded_public_key(peer.get(), raw(peer_public), peer_public.size()) != 1)
    base::fail(Errc::malformed, "its Diffie-Hellman value is not of ffdhe{}", bits);

  Agreement agreement{Bytes(bits / 8), Bytes(bits / 8)};
  std::size_t size = bits / 8;
  const Owned<EVP_PKEY_CTX> deriving(library.EVP_PKEY_CTX_new_from_pkey(nullptr, own.get(), nullptr));
  check(deriving && library.EVP_PKEY_derive_init(deriving.get()) == 1 &&
        library.EVP_PKEY_CTX_set_dh_pad(deriving.get(), 1) == 1 &&
        library.EVP_PKEY_derive_set_peer_ex(deriving.get(), peer.get(), 0) == 1 &&
        library.EVP_PKEY_derive(deriving.get(), raw(agreement.shared_secret), &size) == 1 &&
        library.EVP_PKEY_get_octet_string_param(own.get(), OSSL_PKEY_PARAM_ENCODED_PUBLIC_KEY,
                                                raw(agreement.own_public), size, &size) == 1);
  return agreement;
}

}  // namespace weft::nvme::chap
