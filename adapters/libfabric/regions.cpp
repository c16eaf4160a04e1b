#include "adapters/libfabric/regions.hpp"

#include <weft/fi_ext.h>

#include "adapters/libfabric/datatypes.hpp"
#include "runtime/queue.hpp"

namespace weft::provider {
namespace {

using courier::Operation;

constexpr std::uint32_t depth = 4096;

/// What an operation needs until it ends.
struct Holdings {
  std::shared_ptr<runtime::Region> region;
  std::optional<program::RowLayout> layout{};
};

std::optional<weft_type> type_of(unsigned datatype) noexcept {
  switch (datatype) {
    case FI_UINT64: return WEFT_U64;
    case FI_INT64: return WEFT_I64;
    case FI_DOUBLE: return WEFT_F64;
    case FI_UINT32: return WEFT_U32;
    case FI_INT32: return WEFT_I32;
    case FI_FLOAT: return WEFT_F32;
    default: return std::nullopt;
  }
}

std::optional<weft_atomic> atomic_of(unsigned op) noexcept {
  switch (op) {
    case FI_ATOMIC_READ: return WEFT_ATOMIC_LOAD;
    case FI_ATOMIC_WRITE: return WEFT_ATOMIC_EXCHANGE;
    case FI_CSWAP: return WEFT_ATOMIC_COMPARE_SWAP;
    case FI_SUM: return WEFT_ATOMIC_ADD;
    case FI_BAND: return WEFT_ATOMIC_AND;
    case FI_BOR: return WEFT_ATOMIC_OR;
    case FI_BXOR: return WEFT_ATOMIC_XOR;
    case FI_MIN: return WEFT_ATOMIC_MIN;
    case FI_MAX: return WEFT_ATOMIC_MAX;
    default: return std::nullopt;
  }
}

void describe_atomic(const Operation& operation, weft_op& op) {
  const std::size_t width = operation.access.block;
  op.kind = WEFT_OP_ATOMIC;
  op.flags = WEFT_FENCED;
  op.atomic = atomic_of(operation.combine).value();
  op.type = type_of(operation.element).value();
  if (operation.copy.size() >= width) std::memcpy(&op.operand, operation.copy.data(), width);
  if (operation.copy.size() > width) std::memcpy(&op.expected, operation.copy.data() + width, width);
}

}  // namespace

Regions::Regions(Domain& domain, courier::Courier& courier)
    : domain_(domain),
      courier_(courier),
      queue_(std::make_unique<runtime::Queue>(domain.runtime(), weft_queue_options{.depth = depth})) {}

Regions::~Regions() {
  domain_.unwatch(wait_fd_);
  queue_.reset();
  running_.clear_and_dispose([this](Operation* operation) {
    operation->loan.reset();
    courier_.drop(*operation);
  });
}

int Regions::admit(const Request& request) const noexcept {
  if (request.verb == Verb::send || (request.flags & FI_REMOTE_CQ_DATA) != 0) return -FI_EOPNOTSUPP;
  if (const Request::Atomic* atomic = request.atomic) {
    if (!type_of(atomic->datatype) || !atomic_of(atomic->op)) return -FI_EOPNOTSUPP;
    if (request.access.block != program::width_of(element_of(atomic->datatype))) return -FI_EMSGSIZE;
  }
  return running_count_ + FI_WEFT_MAX_CHAIN < depth ? 0 : -FI_EAGAIN;
}

void Regions::prepare(Operation& operation, std::shared_ptr<runtime::Region> region) {
  const auto holdings = std::make_shared<Holdings>();
  holdings->region = std::move(region);
  const courier::Access& access = operation.access;
  if (!operation.buffer.is_flat())
    operation.verb == Verb::read ? operation.copy.resize(operation.buffer.size()) : operation.keep_copy();
  weft_op op{.struct_size = sizeof op,
             .kind = operation.verb == Verb::read ? WEFT_OP_GET : WEFT_OP_PUT,
             .flags = operation.has(Operation::fenced | unsigned{courier::Record::linked})
                          ? unsigned{WEFT_FENCED}
                          : 0,
             .region = holdings->region.get(),
             .offset = access.offset,
             .buffer = operation.buffer.is_flat() ? operation.buffer.data() : operation.copy.data(),
             .size = operation.buffer.size(),
             .tag = reinterpret_cast<std::uintptr_t>(&operation)};
  if (operation.verb == Verb::atomic) {
    describe_atomic(operation, op);
  } else if (access.count > 1 && op.size != 0) {
    op.region_layout = &holdings->layout.emplace(access.block, access.count, access.stride);
  }
  operation.loan = holdings;
  running_.push_back(operation);
  ++running_count_;
  queue_->prepare(op);
}

void Regions::submit() noexcept { queue_->submit(); }

bool Regions::progress() {
  if (running_count_ == 0) return false;
  submit();
  std::array<weft_completion, 64> room;
  const std::size_t count = queue_->reap(room, 0);
  for (const weft_completion& completion : std::span(room).first(count)) {
    Operation& operation = *reinterpret_cast<Operation*>(completion.tag);
    operation.unlink();
    --running_count_;
    operation.status = completion.status;
    if (operation.status == WEFT_OK && !operation.buffer.is_flat())
      operation.buffer.scatter(0, operation.copy.data(), operation.buffer.size());
    operation.owner->on_end(operation);
    operation.loan.reset();
    courier_.drop(operation);
  }
  return count != 0;
}

bool Regions::may_sleep() {
  if (!domain_.is_waitable()) return true;
  if (wait_fd_ = queue_->arm(); wait_fd_ >= 0) domain_.watch(wait_fd_);
  return wait_fd_ >= 0;
}

}  // namespace weft::provider
