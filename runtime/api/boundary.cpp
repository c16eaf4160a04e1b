#include "runtime/api/boundary.hpp"

#include <pthread.h>

#include <array>
#include <cstdlib>
#include <new>
#include <span>

namespace weft::runtime::api {
namespace {

// The library's thread-local data must stay tiny: a heap's part is in the static block, where a library that
// is loaded late gets little room, and that draws all the rest in with it.
using Sentence = std::array<char, 1024>;
thread_local weft_status last_status = WEFT_OK;

// A key, since a thread_local's destructor would run before those of other objects that may still fail.
pthread_key_t sentence_key() noexcept {
  static const pthread_key_t key = [] {
    pthread_key_t made{};
    return ::pthread_key_create(&made, std::free) == 0 ? made : static_cast<pthread_key_t>(-1);
  }();
  return key;
}

Sentence* last_sentence() noexcept { return static_cast<Sentence*>(::pthread_getspecific(sentence_key())); }

}  // namespace

weft_status report(weft_status status, std::string_view sentence) noexcept {
  if (last_sentence() == nullptr) {
    void* memory = std::malloc(sizeof(Sentence));
    if (::pthread_setspecific(sentence_key(), memory) != 0) std::free(memory);
  }
  if (Sentence* last = last_sentence()) (*last)[sentence.copy(last->data(), last->size() - 1)] = '\0';
  return last_status = status;
}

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

weft_status weft_last_status() { return weft::runtime::api::last_status; }

const char* weft_last_error() {
  if (const auto* sentence = weft::runtime::api::last_sentence()) return sentence->data();
  return weft_last_status() == WEFT_OK ? "" : weft_status_text(weft_last_status());
}
