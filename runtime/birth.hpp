// Telling a forked child's copy of an object from the parent's own.
#pragma once

namespace weft::runtime {

/// Remembers the process that made it, and answers without a system call.
class Birth {
 public:
  Birth() noexcept;

  /// In a child, the object's threads are gone and its sockets and leases are the parent's. So nothing
  /// but its mappings may be used there, and it is never destroyed.
  bool inherited() const noexcept { return forks_ != forks; }

 private:
  // Written only in a new child, which has one thread.
  static inline unsigned forks = 0;

  unsigned forks_;
};

/// Ends an object that has a `birth()`, unless it is the parent's.
template <class T>
void destroy_unless_inherited(T* object) noexcept {
  if (object != nullptr && !object->birth().inherited()) delete object;
}

}  // namespace weft::runtime
