// A completion queue. It grows as it has to, and so is never overrun.
#pragma once

#include <deque>

#include "adapters/libfabric/domain.hpp"
#include "transports/courier/name.hpp"

namespace weft::provider {

struct Completion {
  fi_cq_tagged_entry entry;
  fi_addr_t source = FI_ADDR_NOTAVAIL;
  int error = 0;  ///< libfabric's
  base::Status status = WEFT_OK;
};

class CompletionQueue final : public Member<CompletionQueue, fid_cq>, public Waitable {
 public:
  CompletionQueue(Domain& domain, const fi_cq_attr& attributes, void* context);
  ~CompletionQueue();

  int control(int command, void* argument) { return control_wait(command, argument); }

  void add(const Completion& completion) {
    if (added_ - taken_ > mask_) [[unlikely]]
      grow();
    slots_[added_++ & mask_] = completion;
  }
  /// What else an error says. `sender` may be null.
  void add_error(const Completion& completion, std::size_t lost_bytes, const courier::Name* sender);

 private:
  struct Details {
    std::size_t lost_bytes;
    std::optional<courier::Name> sender;
  };

  bool advance() override;
  bool may_sleep() override;
  void grow();
  ssize_t take(void* entries, std::size_t count, fi_addr_t* sources) noexcept;
  ssize_t take_error(fi_cq_err_entry& entry) noexcept;

  static ssize_t read(fid_cq* queue, void* entries, std::size_t count, fi_addr_t* sources) noexcept;
  static ssize_t wait(fid_cq* queue, void* entries, std::size_t count, fi_addr_t* sources,
                      const void* condition, int timeout_ms) noexcept;
  static fi_ops_cq calls;

  std::vector<Completion> slots_;
  std::size_t mask_;
  std::uint64_t added_ = 0;
  std::uint64_t taken_ = 0;
  const fi_cq_format format_;
  const bool may_block_;
  bool signalled_ = false;
  std::deque<Details> details_;
  courier::Name last_sender_;
};

}  // namespace weft::provider
