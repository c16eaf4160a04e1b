// What all of the provider's objects share at the boundary to C.
#pragma once

#include <rdma/fabric.h>
#include <rdma/fi_errno.h>

#include <atomic>
#include <cstddef>
#include <type_traits>

#include "base/error.hpp"

namespace weft::provider {

/// libfabric's number for a status, which is positive.
int errno_of(base::Status status) noexcept;
/// The negative one for the exception in flight, whose sentence is logged.
int report_exception() noexcept;
/// What `strerror` does for a queue.
const char* describe(int prov_errno, char* buffer, std::size_t size) noexcept;

template <class Call>
[[gnu::always_inline]] inline auto guarded(Call call) noexcept -> decltype(call()) {
  try {
    return call();
  } catch (...) {
    return report_exception();
  }
}

/// Stands for any function in a table.
inline constexpr struct {
  template <class Result, class... Arguments>
  using Function = Result (*)(Arguments...);

  template <class Result, class... Arguments>
  constexpr operator Function<Result, Arguments...>() const noexcept {
    return [](Arguments...) -> Result { return -FI_ENOSYS; };
  }
} unsupported;

/// `Self` is the object behind a `Handle`. It may hide `bind`, `control` and `open_ops`.
template <class Self, class Handle>
class Object : public Handle {
 public:
  Object(const Object&) = delete;
  Object& operator=(const Object&) = delete;

  static Self& of(Handle* handle) noexcept { return static_cast<Self&>(*handle); }
  static Self& of(::fid* handle) noexcept { return of(reinterpret_cast<Handle*>(handle)); }
  /// Null unless it is one of these.
  static Self* checked(::fid* handle) noexcept {
    return handle != nullptr && handle->ops == &basics ? &of(handle) : nullptr;
  }

  int prepare_to_close() { return 0; }
  int bind(::fid& /*other*/, std::uint64_t /*flags*/) { return -FI_ENOSYS; }
  int control(int /*command*/, void* /*argument*/) { return -FI_ENOSYS; }
  int open_ops(const char* /*name*/, void** /*table*/) { return -FI_ENOSYS; }

  /// It cannot be closed while any object has a Use of it.
  std::atomic<std::size_t> users = 0;

 protected:
  Object(std::size_t kind, void* context) noexcept : Handle{} { this->fid = {kind, context, &basics}; }
  ~Object() = default;

 private:
  static int close(::fid* handle) noexcept {
    return guarded([&] {
      Self& self = of(handle);
      const int refusal = self.users != 0 ? -FI_EBUSY : self.prepare_to_close();
      if (refusal == 0) delete &self;
      return refusal;
    });
  }

  static inline constinit fi_ops basics{
      .size = sizeof(fi_ops),
      .close = close,
      .bind =
          [](::fid* self, ::fid* other, std::uint64_t flags) noexcept {
            return other == nullptr ? -FI_EINVAL : guarded([&] { return of(self).bind(*other, flags); });
          },
      .control =
          [](::fid* self, int command, void* argument) noexcept {
            return guarded([&] { return of(self).control(command, argument); });
          },
      .ops_open = [](::fid* self, const char* name, std::uint64_t, void** table,
                     void*) noexcept { return of(self).open_ops(name, table); },
      .tostr = unsupported,
      .ops_set = unsupported};
};

/// One object's hold on another. It may be empty.
template <class T>
class Use {
 public:
  Use() noexcept = default;
  explicit Use(T& object) noexcept : object_(&object) { ++object.users; }
  Use(Use&& other) noexcept : object_(std::exchange(other.object_, nullptr)) {}
  Use& operator=(Use&& other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~Use() {
    if (object_ != nullptr) --object_->users;
  }

  explicit operator bool() const noexcept { return object_ != nullptr; }
  T& operator*() const noexcept { return *object_; }
  T* operator->() const noexcept { return object_; }

 private:
  T* object_ = nullptr;
};

/// Makes an object for one of libfabric's `open` calls.
template <class T, class Handle, class... Arguments>
int open_object(Handle** handle, Arguments&&... arguments) noexcept {
  return guarded([&] {
    // NOLINTNEXTLINE(bugprone-unhandled-exception-at-new): `guarded` catches it
    *handle = new T(std::forward<Arguments>(arguments)...);
    return 0;
  });
}

}  // namespace weft::provider
