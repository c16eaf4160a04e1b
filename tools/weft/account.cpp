#include "tools/weft/account.hpp"

#include "base/parcel.hpp"
#include "runtime/lease_memory.hpp"
#include "runtime/region.hpp"

namespace weft::cli {

using allocator::run::Reply;
using allocator::run::Request;

Account::Account(std::shared_ptr<runtime::Runtime> runtime, control::LeaseRequest terms)
    : runtime_(std::move(runtime)), terms_(std::move(terms)) {}

Account::~Account() = default;

void Account::prepare(std::uint64_t size_bytes) {
  if (ready_ && ready_->info().size == size_bytes) return;
  ready_.reset();
  if (size_bytes != 0) ready_ = lease(size_bytes);
}

void Account::serve(Order order) noexcept {
  try {
    carry_out(order);
  } catch (const std::exception& error) {
    const auto* known = dynamic_cast<const Error*>(&error);
    Reply reply{.status = base::status_of(known != nullptr ? base::code_of(*known) : Errc::system)};
    std::string_view(error.what()).copy(reply.sentence.data(), reply.sentence.size() - 1);
    base::send_record(order.connection, reply);
  }
}

void Account::carry_out(Order& order) {
  const Request& request = order.request;
  switch (request.kind) {
    case Request::Kind::take: {
      const std::uint64_t ready_bytes = ready_ ? ready_->info().size : 0;
      if (ready_bytes < request.needed_bytes || ready_bytes > request.wanted_bytes) ready_.reset();
      return hand_out(ready_ ? std::move(ready_) : lease_most(request), order);
    }
    case Request::Kind::expect: return prepare(request.wanted_bytes);
    case Request::Kind::give: leases_.erase(request.lease); return;
    case Request::Kind::settle:
      prepare(0);
      base::send_record(order.connection, Reply{});
      return;
    default: base::fail(Errc::unsupported, "this `weft run` has no far memory");
  }
}

void Account::close() noexcept {
  ready_.reset();
  leases_.clear();
}

std::unique_ptr<runtime::Region> Account::lease(std::uint64_t size_bytes) {
  control::LeaseRequest request = terms_;
  request.size_bytes = size_bytes;
  return runtime::Region::of_lease(runtime_, runtime_->leases().acquire(request),
                                   {.mappable = request.mappable, .keep_file = request.mappable});
}

std::unique_ptr<runtime::Region> Account::lease_most(const Request& request) {
  const allocator::Growth growth{request.needed_bytes, request.wanted_bytes};
  for (std::size_t size = growth.wanted_bytes;; size = runtime::halved(size, growth)) {
    try {
      return lease(size);
    } catch (const Error& error) {
      if (!runtime::is_shortage(error) || size <= growth.needed_bytes) throw;
    }
  }
}

base::Fd Account::file_for(runtime::Region& region) {
  base::Fd file = region.take_file();
  if (!file) {
    base::fail(Errc::unsupported,
               "the pool {} is a device, which cannot hold a program's heap; name another with --pool",
               region.info().pool);
  }
  return file;
}

void Account::hand_out(std::unique_ptr<runtime::Region> region, const Order& order) {
  const weft_region_info info = region->info();
  const base::Fd file = file_for(*region);
  leases_.emplace(info.id, std::move(region));
  base::send_record(order.connection,
                    Reply{.lease = info.id, .size_bytes = info.size, .page_bytes = info.page_size}, file);
}

}  // namespace weft::cli
