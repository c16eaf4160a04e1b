#include "control/redfish/tls.hpp"

#include <arpa/inet.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <weft/types.hpp>

#include "base/error.hpp"
#include "base/secret.hpp"

namespace weft::control {
namespace {

using detail::Handle;
using Bio = Handle<BIO, BIO_free_all>;
using Certificate = Handle<X509, X509_free>;
using Key = Handle<EVP_PKEY, EVP_PKEY_free>;

constexpr int valid_days = 30 * 365;

void check(bool succeeded, const char* action) {
  if (succeeded) return;
  const char* reason = ERR_reason_error_string(ERR_get_error());
  ERR_clear_error();
  base::fail(Errc::system, "cannot {}: {}", action, reason != nullptr ? reason : "OpenSSL gives no reason");
}

Bio reader(const std::string& text) {
  return Bio(BIO_new_mem_buf(text.data(), static_cast<int>(text.size())));
}

Key read_key(const Identity& identity) {
  Key key(PEM_read_bio_PrivateKey(reader(identity.key).get(), nullptr, nullptr, nullptr));
  check(key != nullptr, "read the key");
  return key;
}

std::string contents(const Bio& bio) {
  char* data = nullptr;
  const long size = BIO_get_mem_data(bio.get(), &data);
  return {data, static_cast<std::size_t>(size)};
}

/// A new key, and a certificate for it that is being filled in.
class Draft {
 public:
  /// With no issuer it is its own.
  Draft(const std::string& name, X509* issuer)
      : key_(EVP_EC_gen("P-256")),
        certificate_(X509_new()),
        issuer_(issuer != nullptr ? issuer : certificate_.get()) {
    X509* x = certificate_.get();
    // It starts a day early, for hosts whose clocks are behind.
    check(key_ && x != nullptr && X509_set_version(x, X509_VERSION_3) == 1 &&
              ASN1_INTEGER_set_uint64(X509_get_serialNumber(x), base::random_u64() | 1) == 1 &&
              X509_time_adj_ex(X509_getm_notBefore(x), -1, 0, nullptr) != nullptr &&
              X509_time_adj_ex(X509_getm_notAfter(x), valid_days, 0, nullptr) != nullptr &&
              X509_NAME_add_entry_by_txt(X509_get_subject_name(x), "CN", MBSTRING_ASC,
                                         reinterpret_cast<const unsigned char*>(name.c_str()), -1, -1,
                                         0) == 1 &&
              X509_set_issuer_name(x, X509_get_subject_name(issuer_)) == 1 &&
              X509_set_pubkey(x, key_.get()) == 1,
          "make a certificate");
    extend(NID_subject_key_identifier, "hash");
  }

  void extend(int nid, const char* value) {
    X509V3_CTX context{};
    X509V3_set_ctx(&context, issuer_, certificate_.get(), nullptr, nullptr, 0);
    const Handle<X509_EXTENSION, X509_EXTENSION_free> extension(
        X509V3_EXT_conf_nid(nullptr, &context, nid, value));
    check(extension && X509_add_ext(certificate_.get(), extension.get(), -1) == 1, "extend a certificate");
  }

  void name_hosts(const std::vector<std::string>& hosts) {
    const Handle<GENERAL_NAMES, GENERAL_NAMES_free> names(GENERAL_NAMES_new());
    for (const std::string& host : hosts) {
      in6_addr address{};
      const bool numeric =
          inet_pton(AF_INET, host.c_str(), &address) == 1 || inet_pton(AF_INET6, host.c_str(), &address) == 1;
      GENERAL_NAME* name =
          a2i_GENERAL_NAME(nullptr, nullptr, nullptr, numeric ? GEN_IPADD : GEN_DNS, host.c_str(), 0);
      check(name != nullptr && sk_GENERAL_NAME_push(names.get(), name) > 0, "name a host in a certificate");
    }
    check(
        X509_add1_ext_i2d(certificate_.get(), NID_subject_alt_name, names.get(), 0, X509V3_ADD_DEFAULT) == 1,
        "name the hosts in a certificate");
  }

  /// With no signer it signs itself.
  Identity sign(EVP_PKEY* signer) {
    const Bio certificate(BIO_new(BIO_s_mem()));
    const Bio key(BIO_new(BIO_s_mem()));
    check(X509_sign(certificate_.get(), signer != nullptr ? signer : key_.get(), EVP_sha256()) > 0 &&
              PEM_write_bio_X509(certificate.get(), certificate_.get()) == 1 &&
              PEM_write_bio_PrivateKey(key.get(), key_.get(), nullptr, nullptr, 0, nullptr, nullptr) == 1,
          "sign a certificate");
    return {contents(certificate), contents(key)};
  }

 private:
  Key key_;
  Certificate certificate_;
  X509* issuer_;
};

}  // namespace

Identity make_authority() {
  Draft draft("weft authority " + base::random_hex(8), nullptr);
  draft.extend(NID_basic_constraints, "critical,CA:TRUE,pathlen:0");
  draft.extend(NID_key_usage, "critical,keyCertSign");
  return draft.sign(nullptr);
}

Identity issue(const Identity& authority, const std::vector<std::string>& hosts) {
  const Key signer = read_key(authority);
  const Certificate issuer(PEM_read_bio_X509(reader(authority.certificate).get(), nullptr, nullptr, nullptr));
  check(issuer && X509_check_private_key(issuer.get(), signer.get()) == 1,
        "read the authority's certificate");
  Draft draft("weftd", issuer.get());
  draft.extend(NID_basic_constraints, "critical,CA:FALSE");
  draft.extend(NID_key_usage, "critical,digitalSignature");
  draft.extend(NID_ext_key_usage, "serverAuth");
  draft.extend(NID_authority_key_identifier, "keyid");
  draft.name_hosts(hosts);
  return draft.sign(signer.get());
}

std::string public_key_of(const Identity& identity) {
  const Bio der(BIO_new(BIO_s_mem()));
  check(i2d_PUBKEY_bio(der.get(), read_key(identity).get()) == 1, "write a public key");
  return digest_of(contents(der));
}

std::string digest_of(std::string_view bytes) {
  unsigned char digest[SHA256_DIGEST_LENGTH];
  unsigned char text[2 * SHA256_DIGEST_LENGTH];
  check(EVP_Digest(bytes.data(), bytes.size(), digest, nullptr, EVP_sha256(), nullptr) == 1, "hash");
  const int length = EVP_EncodeBlock(text, digest, sizeof digest);
  return {text, text + length};
}

}  // namespace weft::control
