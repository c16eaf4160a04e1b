#include "runtime/api/boundary.hpp"

#include <array>
#include <new>
#include <span>

namespace weft::runtime::api {
namespace {

// Fixed in size, so that running out of memory can be reported too.
thread_local std::array<char, 1024> last_error{};

weft_status report(weft_status status, std::string_view sentence) noexcept {
  last_error[sentence.copy(last_error.data(), last_error.size() - 1)] = '\0';
  return status;
}

}  // namespace

weft_status report_exception() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return report(base::status_of(base::code_of(error)), error.what());
  } catch (const std::bad_alloc&) {
    return report(WEFT_ERROR_OUT_OF_MEMORY, "the process is out of memory");
  } catch (const std::exception& error) {
    return report(WEFT_ERROR_SYSTEM, error.what());
  }
}

void check_struct(const void* given, std::size_t size, std::size_t known) {
  constexpr std::size_t largest = 4096;
  if (size < sizeof(std::size_t) || size > largest) {
    base::fail(Errc::invalid_argument, "struct_size is {}; set it to the sizeof the struct", size);
  }
  const auto unknown = std::span(static_cast<const std::byte*>(given), size).subspan(std::min(size, known));
  if (std::any_of(unknown.begin(), unknown.end(), [](std::byte byte) { return byte != std::byte{0}; })) {
    base::fail(Errc::unsupported, "an option is set that this libweft does not know; use a newer one");
  }
}

}  // namespace weft::runtime::api

const char* weft_last_error() { return weft::runtime::api::last_error.data(); }
