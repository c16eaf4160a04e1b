// A counter of completions and of errors.
#pragma once

#include "adapters/libfabric/domain.hpp"

namespace weft::provider {

class Counter final : public Member<Counter, fid_cntr>, public Waitable {
 public:
  Counter(Domain& domain, const fi_cntr_attr& attributes, void* context);
  ~Counter();

  int control(int command, void* argument) { return control_wait(command, argument); }

  void count(bool succeeded) noexcept { ++(succeeded ? counts_.successes : counts_.errors); }

 private:
  struct Counts {
    std::uint64_t successes = 0;
    std::uint64_t errors = 0;

    friend bool operator==(const Counts&, const Counts&) = default;
  };

  bool advance() override;
  bool may_sleep() override;

  template <auto which>
  static std::uint64_t read(fid_cntr* counter) noexcept;
  template <auto which, bool adds>
  static int change(fid_cntr* counter, std::uint64_t value) noexcept;
  static int wait(fid_cntr* counter, std::uint64_t threshold, int timeout_ms) noexcept;
  static fi_ops_cntr calls;

  Counts counts_;
  Counts read_;  // as the application last read them
  Counts seen_;  // when it was last asked whether to sleep
};

}  // namespace weft::provider
