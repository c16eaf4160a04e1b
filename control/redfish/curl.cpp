#include "control/redfish/curl.hpp"

#include <openssl/crypto.h>

#include "base/error.hpp"

namespace weft::control {

Curl::Curl() : SharedLibrary("libcurl.so.4", "libcurl4", Errc::system) {
  // A process may exit with a runtime open, and OpenSSL must not be torn down under its thread.
  auto* start_openssl =
      reinterpret_cast<decltype(&OPENSSL_init_crypto)>(find_if_there("OPENSSL_init_crypto"));
  if ((start_openssl != nullptr && start_openssl(OPENSSL_INIT_NO_ATEXIT, nullptr) != 1) ||
      curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK) {
    base::fail(Errc::system, "cannot start libcurl");
  }
}

const Curl& Curl::get() {
  static const Curl curl;
  return curl;
}

}  // namespace weft::control
