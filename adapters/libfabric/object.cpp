#include "adapters/libfabric/object.hpp"

#include <weft/c/status.h>

#include <cstdio>
#include <new>

#include "base/log.hpp"

namespace weft::provider {

int errno_of(base::Status status) noexcept {
  switch (status) {
    case WEFT_OK: return 0;
    case WEFT_ERROR_BUSY: return FI_EAGAIN;
    case WEFT_ERROR_CANCELLED: return FI_ECANCELED;
    case WEFT_ERROR_TIMED_OUT: return FI_ETIMEDOUT;
    case WEFT_ERROR_PEER_LOST: return FI_ECONNRESET;
    case WEFT_ERROR_NO_PATH:
    case WEFT_ERROR_SERVICE_UNAVAILABLE: return FI_EHOSTUNREACH;
    case WEFT_ERROR_NOT_FOUND:
    case WEFT_ERROR_LEASE_ENDED: return FI_EKEYREJECTED;
    case WEFT_ERROR_READ_ONLY:
    case WEFT_ERROR_DENIED:
    case WEFT_ERROR_OUT_OF_RANGE: return FI_EACCES;
    case WEFT_ERROR_UNSUPPORTED: return FI_EOPNOTSUPP;
    case WEFT_ERROR_OUT_OF_MEMORY: return FI_ENOMEM;
    case WEFT_ERROR_INVALID_ARGUMENT:
    case WEFT_ERROR_BAD_CONFIGURATION:
    case WEFT_ERROR_LIMIT_EXCEEDED:
    case WEFT_ERROR_OVERFLOW:
    case WEFT_ERROR_MISALIGNED: return FI_EINVAL;
    default: return FI_EIO;
  }
}

int report_exception() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    base::log_line(base::LogLevel::error, error.what());
    return -errno_of(base::status_of(base::code_of(error)));
  } catch (const std::bad_alloc&) {
    return -FI_ENOMEM;
  } catch (const std::exception& error) {
    base::log_line(base::LogLevel::error, error.what());
    return -FI_EOTHER;
  }
}

const char* describe(int prov_errno, char* buffer, std::size_t size) noexcept {
  const char* const text = prov_errno == WEFT_OK ? "see fi_strerror"
                           : prov_errno == WEFT_ERROR_NOT_FOUND
                               ? "the peer has registered no memory under that key"
                               : weft_status_text(static_cast<weft_status>(prov_errno));
  if (buffer == nullptr || size == 0) return text;
  std::snprintf(buffer, size, "%s", text);
  return buffer;
}

}  // namespace weft::provider
