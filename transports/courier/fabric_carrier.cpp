// A courier's frames on another libfabric provider.
#include <rdma/fi_rma.h>

#include "transports/courier/carrier.hpp"
#include "transports/fabric/endpoint.hpp"
#include "transports/fabric/provider.hpp"
#include "transports/fabric/socket.hpp"

namespace weft::courier {
namespace {

using fabric::Context;

// In software a round trip costs as much as copying this. An adapter's frames are locked memory.
constexpr std::size_t software_frame_bytes = (64 << 10) + 128;
constexpr std::size_t hardware_frame_bytes = 16 << 10;
// Below this, registering costs more than copying.
constexpr std::size_t hardware_min_loan_bytes = 128 << 10;

class FabricCarrier final : public Carrier {
 public:
  FabricCarrier(const std::string& provider, const std::string& address, const base::FabricConfig& config,
                bool waitable)
      : Carrier(Way::fabric, fabric::is_software(provider) ? software_frame_bytes : hardware_frame_bytes),
        min_loan_bytes_(!config.one_sided               ? SIZE_MAX
                        : fabric::is_software(provider) ? 0
                                                        : hardware_min_loan_bytes),
        endpoint_(provider, address, config.strict_registration,
                  waitable ? fabric::Waiting::on_descriptor : fabric::Waiting::by_polling),
        registration_(endpoint_.register_buffers(memory())) {
    for (std::size_t index = 0; index < contexts_.size(); ++index) {
      contexts_[index].role = index < frames_each_way ? Context::Role::send : Context::Role::receive;
      if (index >= frames_each_way) unposted_.push_back(index);
    }
    post_receives();
  }

  ~FabricCarrier() override {
    endpoint_.halt();
    unregister_fetches();
  }

  std::string name() const override { return endpoint_.name(); }

  std::unique_ptr<Route> open(std::string_view peer_name, std::uint64_t /*session*/) override {
    return std::make_unique<FabricRoute>(*this, peer_name);
  }

  std::shared_ptr<void> lend(std::span<std::byte> bytes, Offer& offer) override {
    if (bytes.size() < min_loan_bytes_ || bytes.size() > endpoint_.info().ep_attr->max_msg_size)
      return nullptr;
    try {
      const auto loan = std::make_shared<fabric::Registration>(endpoint_.register_target(bytes, false));
      offer.address = loan->address();
      offer.key = loan->key();
      return loan;
    } catch (const Error&) {
      return nullptr;
    }
  }

  bool poll(Listener& listener) override {
    // Left from the last call, whose caller had messages to answer first.
    post_receives();
    std::array<fabric::Completion, fabric::Endpoint::max_completions> completions;
    const std::size_t count = endpoint_.poll(completions);
    for (const auto& [context, size_bytes, failed] : std::span(completions).first(count)) {
      if (context == nullptr) continue;
      if (context->role == Context::Role::one_sided) {
        on_fetched(*reinterpret_cast<Fetch*>(context), !failed, listener);
      } else if (const std::size_t index = context - contexts_.data(); index < frames_each_way) {
        on_sent(index, !failed);
      } else {
        if (!failed) listener.on_frame(frame(index).first(std::min(size_bytes, frame_bytes)));
        unposted_.push_back(index);
      }
    }
    return count != 0;
  }

  std::vector<int> wait_fds() const override {
    return endpoint_.wait_fd() < 0 ? std::vector<int>() : std::vector{endpoint_.wait_fd()};
  }

  bool may_sleep() override {
    post_receives();
    return endpoint_.may_sleep();
  }

 private:
  class FabricRoute final : public Route {
   public:
    FabricRoute(FabricCarrier& carrier, std::string_view peer_name)
        : Route(carrier),
          own_(carrier),
          peer_(own_.endpoint_.insert(peer_name)),
          socket_(own_.endpoint_, peer_, peer_name) {}
    ~FabricRoute() override {
      if (is_fetching()) socket_.cut();
      if (own_.endpoint_.has_connections()) own_.endpoint_.remove(peer_);
    }

    // The search greets too, but only with some providers, and reports no failure.
    bool is_connected() override {
      const ssize_t result = own_.endpoint_.greet(peer_, 1);
      if (result != -FI_EAGAIN) fabric::check(result, "reach the peer through libfabric");
      return result == 0 && socket_.is_ready();
    }

   private:
    Attempt attempt_of(ssize_t result) noexcept {
      if (result == 0) return Attempt::taken;
      socket_.review();
      return result == -FI_EAGAIN ? Attempt::later : Attempt::failed;
    }

    Attempt post(std::size_t index, std::size_t size_bytes) noexcept override {
      bool completes = false;
      const ssize_t result =
          own_.endpoint_.send(own_.frame(index).first(size_bytes), own_.registration_.descriptor(), peer_,
                              own_.contexts_[index], completes);
      if (result == 0 && !completes) own_.on_sent(index, true);
      return attempt_of(result);
    }

    Attempt post(Fetch& fetch, std::span<std::byte> into, const Offer& offer) override {
      static_assert(sizeof fetch.scratch >= sizeof(Context));
      if (!socket_.is_ready()) return Attempt::later;
      void* descriptor = nullptr;
      try {
        if (own_.endpoint_.needs_registered_buffers()) {
          const auto made = std::make_shared<fabric::Registration>(own_.endpoint_.register_buffers(into));
          descriptor = made->descriptor();
          fetch.registration = made;
        }
      } catch (const Error&) {
        return Attempt::failed;
      }
      auto* const context = new (&fetch.scratch) Context{.role = Context::Role::one_sided};
      return attempt_of(fi_read(own_.endpoint_.raw(), into.data(), into.size(), descriptor, peer_,
                                offer.address, offer.key, context));
    }

    FabricCarrier& own_;
    const fi_addr_t peer_;
    fabric::PeerSocket socket_;
  };

  void post_receives() noexcept {
    while (!unposted_.empty() && endpoint_.receive(frame(unposted_.back()), registration_.descriptor(),
                                                   contexts_[unposted_.back()]) == 0) {
      unposted_.pop_back();
    }
  }

  const std::size_t min_loan_bytes_;
  std::array<Context, 2 * frames_each_way> contexts_;
  std::vector<std::size_t> unposted_;
  fabric::Endpoint endpoint_;
  const fabric::Registration registration_;
};

}  // namespace

std::unique_ptr<Carrier> open_fabric_carrier(const std::string& provider, const std::string& address,
                                             const base::FabricConfig& config, bool waitable) {
  return std::make_unique<FabricCarrier>(provider, address, config, waitable);
}

}  // namespace weft::courier
